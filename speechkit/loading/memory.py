"""How one GPU's memory is shared."""

from typing import Any

from speechkit.core.errors import SetupError
from speechkit.loading.device import GIB

USABLE_SHARE = 0.95
CODEC_GIB = 1.5
"""Our own process's CUDA context, and SNAC at work."""
ENGINE_GIB = 2.5
"""What a vLLM engine needs beside its weights: activations, CUDA graphs and the least cache."""


def llama_gib(config: dict[str, Any], dtype: str) -> float:
    """The size of a Llama model's weights in this type."""
    width, heads = config["hidden_size"], config["num_attention_heads"]
    head_size = config.get("head_dim") or width // heads
    attention = 2 * width * head_size * (heads + config.get("num_key_value_heads", heads))
    layer = attention + 3 * width * config["intermediate_size"]
    tables = 1 if config.get("tie_word_embeddings") else 2
    count: int = config["num_hidden_layers"] * layer + tables * config["vocab_size"] * width
    return count * (4 if dtype == "float32" else 2) / GIB


def speech_share(total_gib: float, weights_gib: float) -> float:
    """The share of the card for Orpheus's engine."""
    available = total_gib * USABLE_SHARE - CODEC_GIB
    if available < weights_gib + ENGINE_GIB:
        raise SetupError(
            f"Orpheus needs {weights_gib + ENGINE_GIB + CODEC_GIB:.1f} GiB of GPU memory and this "
            f"card has {total_gib:.1f}. Without native bfloat16 (a T4) it runs in float32, at "
            "twice the size. Use an L4, an A10G or larger, or risk artefacts with "
            "SPEECHKIT_DTYPE=float16."
        )
    return available / total_gib
