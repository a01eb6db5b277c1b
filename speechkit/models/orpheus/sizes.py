"""What an Orpheus model takes of a GPU, from its config."""

import json
import math
from typing import Any

from speechkit.core.errors import SetupError
from speechkit.core.settings import Settings
from speechkit.models.device import GIB, Device
from speechkit.models.memory import CONTEXT_GIB, ENGINE_GIB, GpuNeed
from speechkit.models.orpheus.capacity import ORPHEUS_3B, Traffic
from speechkit.models.orpheus.vocabulary import SPEECH_IDS

CODEC_GIB = 1.5
"""Our own process's CUDA context, and SNAC at work."""
LLAMA_CACHE_TOKENS = 8192
"""Eight parts of usual length and a few voices. For Orpheus 3B it is 0.9 GiB."""
LLAMA_WORK_GIB = 0.25
"""An estimate of llama.cpp's buffers for one step."""
QUANTIZING = {"quantization", "quantization_config"}
SPLITTING = {"tensor_parallel_size", "cpu_offload_gb"}
LLAMA_SIZES = (
    "vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads",
)  # fmt: skip
OPTIONAL_INTEGERS = ("num_key_value_heads", "head_dim", "pad_token_id")
MEMORY_ADVICE = (
    "Without native bfloat16 (a T4) Orpheus runs in float32, at twice the size. Use an L4, an A10G "
    "or larger, or risk artefacts with SPEECHKIT_DTYPE=float16."
)


def check_sizes(model: str, config: dict[str, Any]) -> None:
    given = [key for key in OPTIONAL_INTEGERS if config.get(key) is not None]
    for key in (*LLAMA_SIZES, *given):
        if type(value := config.get(key)) is not int:
            found = "none" if value is None else json.dumps(value)
            raise SetupError(f"{model}'s config.json needs an integer {key}, and has {found}.")


def with_fp8(config: dict[str, Any], settings: Settings, device: Device) -> Settings:
    """The settings, with what SPEECHKIT_FP8 means on this card among vLLM's arguments."""
    if not (settings.fp8 and device.has_fp8):
        return settings
    arguments = {"kv_cache_dtype": "fp8"}
    if not config.get("quantization_config"):  # A quantized checkpoint keeps its own weights.
        arguments["quantization"] = "fp8"
    return settings.model_copy(update={"vllm_args": arguments | settings.vllm_args})


def orpheus_need(config: dict[str, Any], settings: Settings, device: Device) -> GpuNeed:
    weights = llama_gib(config, dtype := orpheus_dtype(settings, device))
    if settings.vllm_args.get("quantization") == "fp8":  # The embedding keeps its type.
        weights -= llama_layer_weights(config) * (3 if dtype == "float32" else 1) / GIB
        weights /= 2 if SPLITTING & settings.vllm_args.keys() else 1
    elif (QUANTIZING | SPLITTING) & {*config, *settings.vllm_args}:
        weights /= 2
    return GpuNeed(CODEC_GIB, weights + ENGINE_GIB, MEMORY_ADVICE)


def vllm_need(config: dict[str, Any], settings: Settings, device: Device) -> GpuNeed:
    """What Orpheus needs on vLLM, where each engine process has its own weights and CUDA
    context."""
    one = orpheus_need(config, with_fp8(config, settings, device), device)
    if (count := settings.vllm_processes) == 1:
        return one
    advice = f"SPEECHKIT_VLLM_PROCESSES={count} holds that many copies of it."
    return GpuNeed(one.fixed + (count - 1) * CONTEXT_GIB, count * one.pool, advice)


def gguf_need(file_bytes: int, settings: Settings) -> GpuNeed:
    """What a GGUF model needs with every layer on the GPU."""
    cache_bytes = llama_cache_tokens(settings) * ORPHEUS_3B.cache_bytes_per_token
    fixed = CODEC_GIB + LLAMA_WORK_GIB + (file_bytes + cache_bytes) / GIB
    return GpuNeed(fixed, advice="Choose a smaller quantization.")


def llama_cache_tokens(settings: Settings) -> int:
    tokens = settings.llama_cache_tokens or max(LLAMA_CACHE_TOKENS, settings.max_model_len)
    if tokens < settings.max_model_len:
        raise SetupError(
            f"SPEECHKIT_LLAMA_CACHE_TOKENS={tokens} cannot hold one generation. Raise it, or lower "
            f"SPEECHKIT_MAX_MODEL_LEN, which is {settings.max_model_len}."
        )
    return tokens


def orpheus_dtype(settings: Settings, device: Device) -> str:
    return str(settings.vllm_args.get("dtype") or device.dtype(settings.dtype))


def orpheus_traffic(config: dict[str, Any], settings: Settings, device: Device) -> Traffic:
    arguments = settings.vllm_args
    size = 4 if orpheus_dtype(settings, device) == "float32" else 2
    # Quantized layers are taken to have 8 bits. Quantizing leaves the head as it is.
    is_quantized = config.get("quantization_config") or arguments.get("quantization")
    layers = llama_layer_weights(config) * (1 if is_quantized else size)
    head_rows = len(SPEECH_IDS) if settings.tuned else config["vocab_size"]
    cache_size = 1 if str(arguments.get("kv_cache_dtype")).startswith("fp8") else size
    keys, _ = layer_matrices(config)["self_attn.k_proj"]  # A token leaves as many values.
    cards = arguments.get("tensor_parallel_size", 1)
    return Traffic(
        weight_bytes=(layers + head_rows * config["hidden_size"] * size) / cards,
        cache_bytes_per_token=config["num_hidden_layers"] * 2 * keys * cache_size / cards,
    )


def llama_gib(config: dict[str, Any], dtype: str) -> float:
    """The size of a Llama model's weights in this type."""
    tables = 1 if config.get("tie_word_embeddings") else 2
    count: int = llama_layer_weights(config) + tables * config["vocab_size"] * config["hidden_size"]
    return count * (4 if dtype == "float32" else 2) / GIB


def llama_layer_weights(config: dict[str, Any]) -> int:
    """How many weights lie between the embedding and the head."""
    return int(config["num_hidden_layers"] * sum(map(math.prod, layer_matrices(config).values())))


def layer_matrices(config: dict[str, Any]) -> dict[str, tuple[int, int]]:
    """The shape of each matrix in one Llama layer."""
    width, inner = config["hidden_size"], config["intermediate_size"]
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or width // heads
    queries, keys = heads * head_size, (config.get("num_key_value_heads") or heads) * head_size
    return {
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
