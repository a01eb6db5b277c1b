"""The memory that such a model needs, told before its weights are fetched."""

from collections.abc import Mapping
from fnmatch import fnmatch
from typing import Any

from speechkit.models.checkpoints.files import file_sizes
from speechkit.models.checkpoints.source import Model
from speechkit.models.device import GIB
from speechkit.models.memory import ENGINE_GIB, GpuNeed
from speechkit.models.vllm_asr.architectures import section

CONTEXT_TOKENS = 8192
"""This holds minutes of audio and their text. A whole context would need gigabytes of cache."""
WEIGHT_FORMATS = ("consolidated*.safetensors", "*.safetensors", "pytorch_model*.bin", "*.pt")
"""The formats, in vLLM's order of preference. A repository may hold the weights in several."""
ADVICE = "Choose a smaller SPEECHKIT_ASR_MODEL, fewer SPEECHKIT_MODELS, or a larger card."


def gpu_need(model: Model, arguments: Mapping[str, Any]) -> GpuNeed:
    bytes_each = 4 if arguments.get("dtype") in ("float32", "float") else 2
    stored = model.config.get("dtype") or model.config.get("torch_dtype")
    weights = _weight_bytes(model) * bytes_each / (4 if stored == "float32" else 2)
    asked = arguments.get("max_model_len")
    tokens = asked if isinstance(asked, int) and asked > 0 else CONTEXT_TOKENS
    cache = tokens * cached_values(model) * bytes_each
    return GpuNeed(pool=(weights + cache) / GIB + ENGINE_GIB, advice=ADVICE)


def cached_values(model: Model) -> int:
    """The keys and values of one token. 0 for a decoder of another shape, which is small."""
    if params := model.params:
        shape = [params.get(name, 0) for name in ("n_layers", "n_kv_heads", "head_dim")]
        return int(2 * shape[0] * shape[1] * shape[2])
    outer = section(model.config, "thinker_config") or model.config
    text = section(outer, "text_config") or outer
    heads = text.get("num_attention_heads") or 1
    head_size = text.get("head_dim") or text.get("hidden_size", 0) // heads
    width = (text.get("num_key_value_heads") or heads) * head_size
    return int(2 * text.get("num_hidden_layers", 0) * width)


def _weight_bytes(model: Model) -> int:
    sizes = file_sizes(model.name)
    totals = (sum(sizes[name] for name in sizes if fnmatch(name, f)) for f in WEIGHT_FORMATS)
    return next(filter(None, totals), 0)
