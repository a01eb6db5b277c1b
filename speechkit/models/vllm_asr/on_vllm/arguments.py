"""The arguments of a recognizer's engine."""

import math
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from speechkit.core.errors import SetupError, describe
from speechkit.models.checkpoints.files import ADAPTER_FILES, find_folder, read_config
from speechkit.models.checkpoints.source import Model
from speechkit.models.device import GIB, find_device
from speechkit.models.lora.updates import RANKS
from speechkit.models.vllm.engine import CPU_CACHE_GIB, VllmStartError, device_arguments
from speechkit.models.vllm_asr.architectures import architectures
from speechkit.models.vllm_asr.on_vllm.classes import transcribing_class
from speechkit.models.vllm_asr.sizes import CONTEXT_TOKENS, cached_values


def engine_arguments(
    model: Model, gpu_share: float | None, sequences: int, extra: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns vLLM's arguments. Refuses what this vLLM cannot run, before any weights download."""
    names = architectures(model.config, model.params)
    if transcribing_class(names) is None:
        raise SetupError(
            f"{model.name} is a {names[0]}, which vLLM {import_module('vllm').__version__} does "
            "not have. Install vLLM 0.32.0; on an endpoint, use speechkit's own image."
        )
    arguments = {
        "model": model.name if model.is_on_hub else str(model.path),
        "trust_remote_code": False,
        "dtype": find_device().dtype("auto") if gpu_share is None else "auto",
        "max_num_seqs": sequences,
        "limit_mm_per_prompt": {"audio": 1, "image": 0, "video": 0},
        "mm_processor_cache_gb": 0,  # Recordings do not recur, and it would only grow.
        **device_arguments(gpu_share),
        **_own_adapter(model),
        **extra,
    }
    context = _context_tokens(model, arguments)
    # This is also the encoder's budget, which a whole window must fit.
    sizes = {"max_model_len": context, "max_num_batched_tokens": max(context, CONTEXT_TOKENS)}
    if gpu_share is None:
        float32_gib = math.ceil(4 * (context + 1) * cached_values(model) / GIB)
        sizes["kv_cache_memory_bytes"] = max(CPU_CACHE_GIB, float32_gib) * GIB
    return {**arguments, **sizes, **extra}


def audio_adapter(arguments: Mapping[str, Any]) -> Any:
    """The LoRA that every request needs, if any. Only vLLM's server would apply it unasked."""
    from vllm.lora.request import LoRARequest

    path = (arguments.get("default_mm_loras") or {}).get("audio")
    return LoRARequest("audio", 1, path) if path else None


def _own_adapter(model: Model) -> dict[str, Any]:
    """Granite Speech 3 reads audio only through an adapter that lies beside its weights."""
    if not model.config.get("has_lora_adapter"):
        return {}
    folder = find_folder(model.name, [ADAPTER_FILES])
    if not (rank := read_config(folder, "adapter_config.json").get("r")):
        raise SetupError(f"{model.name} sets has_lora_adapter, and has no adapter_config.json.")
    return {
        "enable_lora": True,
        "max_lora_rank": next((each for each in RANKS if each >= rank), rank),
        "default_mm_loras": {"audio": str(folder)},
    }


def _context_tokens(model: Model, arguments: Mapping[str, Any]) -> int:
    from vllm import AsyncEngineArgs

    try:
        tokens = int(AsyncEngineArgs(**arguments).create_model_config().max_model_len)
    except Exception as error:
        advice = ""
        if "auto_map" in model.config and not arguments["trust_remote_code"]:
            advice = (
                " The repository has code of its own. If you trust it, set "
                """SPEECHKIT_ASR_VLLM_ARGS='{"trust_remote_code": true}'."""
            )
        fault = f"vLLM could not read {model.name}: {describe(error)}{advice}"
        raise VllmStartError(fault) from error
    return tokens if "max_model_len" in arguments else min(tokens, CONTEXT_TOKENS)
