"""How one GPU's memory is shared. Sizes are in GiB."""

from dataclasses import dataclass
from typing import Any

from speechkit.core.errors import SetupError
from speechkit.models.device import GIB

USABLE_SHARE = 0.95
CODEC_GIB = 1.5
"""Our own process's CUDA context, and SNAC at work."""
NEMO_GIB = 4.0
"""A Parakeet of 0.6 to 1.1 billion parameters, and a batch of windows."""
ENGINE_GIB = 2.5
"""What a vLLM engine needs beside its weights: activations, CUDA graphs and the least cache."""
CONTEXT_GIB = 0.5
"""A vLLM engine's CUDA context. It measures memory after making that, so no share covers it."""
WHISPER_WINDOWS_PER_STEP = ((10.0, 8), (0.0, 4))
"""By the size of Whisper's share, which has to hold their activations and their cache."""
WHISPER_SHARE_OF_SPARE = 0.25
"""Speech holds its cache for as long as it talks, so it gets most of what is left over."""


@dataclass(frozen=True)
class MemoryPlan:
    """Each vLLM engine's share of the card."""

    speech_share: float | None
    whisper_share: float | None
    recognizer_refusal: str | None = None
    whisper_windows: int = 1
    """How many the encoder takes in one step."""


def plan_memory(
    total: float, speech_weights: float | None, whisper_weights: float | None, nemo: bool = False
) -> MemoryPlan:
    """Speech comes first: a recognizer that does not fit beside it is refused."""
    spare = total * USABLE_SHARE
    speech = whisper = 0.0
    if speech_weights is not None:
        speech = speech_weights + ENGINE_GIB
        spare -= speech + CODEC_GIB
        if spare < 0:
            raise SetupError(
                f"Orpheus needs {(speech + CODEC_GIB) / USABLE_SHARE:.1f} GiB of GPU memory and "
                f"this card has {total:.1f}. Without native bfloat16 (a T4) it runs in float32, "
                "at twice the size. Use an L4, an A10G or larger, or risk artefacts with "
                "SPEECHKIT_DTYPE=float16."
            )
    needed = NEMO_GIB if nemo else 0 if whisper_weights is None else whisper_weights + ENGINE_GIB
    refusal = None
    if needed > spare:
        refusal = (
            f"The recognizer needs {needed:.1f} GiB of GPU memory, and {spare:.1f} of this card's "
            f"{total:.1f} is left. Choose a smaller SPEECHKIT_ASR_MODEL, a larger card, or "
            "SPEECHKIT_ASR_ENGINE=ctranslate2, which runs on the CPU."
        )
    else:
        spare -= needed
        whisper = 0.0 if whisper_weights is None else needed
    # A card that is only just large enough has them in what USABLE_SHARE leaves.
    spare = max(0.0, spare - CONTEXT_GIB * (bool(speech) + bool(whisper)))
    if whisper:
        extra = spare * (WHISPER_SHARE_OF_SPARE if speech else 0.9)
        whisper, spare = whisper + extra, spare - extra
    return MemoryPlan(
        speech_share=(speech + spare) / total if speech else None,
        whisper_share=whisper / total if whisper else None,
        recognizer_refusal=refusal,
        whisper_windows=next(n for least, n in WHISPER_WINDOWS_PER_STEP if whisper >= least),
    )


def llama_gib(config: dict[str, Any], dtype: str) -> float:
    """The size of a Llama model's weights in this type."""
    tables = 1 if config.get("tie_word_embeddings") else 2
    count: int = llama_layer_weights(config) + tables * config["vocab_size"] * config["hidden_size"]
    return count * (4 if dtype == "float32" else 2) / GIB


def llama_layer_weights(config: dict[str, Any]) -> int:
    """How many weights lie between the embedding and the head."""
    queries, keys = attention_widths(config)
    layer = 2 * (queries + keys) + 3 * config["intermediate_size"]
    return int(config["num_hidden_layers"] * config["hidden_size"] * layer)


def llama_cache_values(config: dict[str, Any]) -> int:
    """How many keys and values a token leaves in the cache."""
    return int(config["num_hidden_layers"] * 2 * attention_widths(config)[1])


def attention_widths(config: dict[str, Any]) -> tuple[int, int]:
    """Of a Llama layer's queries, and of its keys."""
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    return heads * head_size, (config.get("num_key_value_heads") or heads) * head_size


def whisper_gib(config: dict[str, Any]) -> float:
    """The size of a Whisper model's weights in float16."""
    squares = 12 * config["encoder_layers"] + 16 * config["decoder_layers"]
    count: int = (squares * config["d_model"] + config["vocab_size"]) * config["d_model"]
    return count * 2 / GIB
