"""Finds and loads Whisper, on vLLM or on CTranslate2."""

from itertools import product
from pathlib import Path
from typing import Any

from speechkit.core.errors import SetupError
from speechkit.core.protocols import Recognizer
from speechkit.core.settings import Settings
from speechkit.models.backend import Backend, LoadRequest
from speechkit.models.checkpoints.cache import view_of
from speechkit.models.checkpoints.files import SMALL_FILES, find_folder, read_config
from speechkit.models.checkpoints.source import Model
from speechkit.models.checkpoints.tensor_file import WeightIndex
from speechkit.models.device import GIB, brief_spinning, find_device, has_gpu, vllm_runs_here
from speechkit.models.lora.adapter import Adapter
from speechkit.models.memory import ENGINE_GIB, GpuNeed
from speechkit.models.whisper.checkpoint import Checkpoint
from speechkit.models.whisper.profile import configured_profile

GPU_MODEL, CPU_MODEL = "openai/whisper-large-v3", "openai/whisper-base"
EMBEDDING, HEAD = "model.decoder.embed_tokens.weight", "proj_out.weight"
CPU_WINDOWS = 2
"""The windows in one step of vLLM's encoder. On a CPU more would only keep the first waiting."""
SHORT_WINDOW_LANGUAGES = {"openai/whisper-base": ("en",)}
"""The languages in which scripts/accuracy/wer.py found that shorter windows cost no accuracy."""


def default_model(settings: Settings) -> str:
    return GPU_MODEL if settings.asr_engine in ("auto", "vllm") and _vllm_has_gpu() else CPU_MODEL


def whisper_view(folder: Path) -> Path:
    """Returns the folder as vLLM should see it. CTranslate2's conversion reads the original."""
    weights = WeightIndex(folder)
    if weights.differ(EMBEDDING, HEAD):
        raise SetupError(
            f"{folder} has a {HEAD} of its own, which vLLM would drop. "
            "Set SPEECHKIT_ASR_ENGINE=ctranslate2."
        )
    rewritten = {}
    tokenizer = read_config(folder, "tokenizer_config.json")
    if isinstance(tokenizer.get("extra_special_tokens"), list):  # transformers 4 expects a dict.
        tokenizer["additional_special_tokens"] = tokenizer.pop("extra_special_tokens")
        rewritten["tokenizer_config.json"] = tokenizer
    return view_of(folder, weights.files, rewritten)


def whisper_need(config: dict[str, Any]) -> GpuNeed:
    squares = 12 * config["encoder_layers"] + 16 * config["decoder_layers"]
    weights = (squares * config["d_model"] + config["vocab_size"]) * config["d_model"]
    return GpuNeed(pool=weights * 2 / GIB + ENGINE_GIB)


def windows_per_step(pool_gib: float) -> int:
    """The pool has to hold their activations and their cache."""
    return 8 if pool_gib >= 10 else 4


def _vllm_has_gpu() -> bool:
    return has_gpu() and vllm_runs_here()


def _is_whisper(model: Model) -> bool:
    return model.config.get("model_type") == "whisper"


def _languages(model: Model, adapter: Adapter | None = None) -> tuple[str, ...]:
    checkpoint = Checkpoint(model.name, find_folder(model.name, SMALL_FILES))
    return (checkpoint.with_adapter(adapter) if adapter else checkpoint).own_languages


def _checkpoint(request: LoadRequest, folder: Path) -> Checkpoint:
    """SPEECHKIT_PROFILE is for the default model. An adapter that is the default inherits it."""
    settings, name = request.settings, request.model.name
    is_default = settings.asr_model in (name, *(adapter.source for adapter in request.adapters))
    return Checkpoint(name, folder, configured_profile(settings) if is_default else None)


def _check_adapter(adapter: Adapter, base: Model, _: Settings) -> None:
    adapter.check_shapes(base.name, _matrices(base.config))


def _matrices(config: dict[str, Any]) -> dict[str, tuple[int, int]]:
    width, shapes = config["d_model"], {}
    for side, attentions in (("encoder", ["self"]), ("decoder", ["self", "encoder"])):
        inner = config[f"{side}_ffn_dim"]
        layer = {"fc1": (inner, width), "fc2": (width, inner)}
        for attention, part in product(attentions, ("q", "k", "v", "out")):
            layer[f"{attention}_attn.{part}_proj"] = (width, width)
        for number, name in product(range(config[f"{side}_layers"]), layer):
            shapes[f"{side}.layers.{number}.{name}"] = layer[name]
    return shapes


def _on_ctranslate2(request: LoadRequest) -> Recognizer:
    with brief_spinning():
        from speechkit.models.whisper.on_ctranslate2.recognizer import CTranslate2Whisper

    name = request.model.name
    checkpoint = _checkpoint(request, request.checkpoint_folder())
    if request.adapters:
        (adapter,) = request.adapters
        return CTranslate2Whisper(checkpoint.with_adapter(adapter), short_languages=())
    return CTranslate2Whisper(checkpoint, SHORT_WINDOW_LANGUAGES.get(name, ()))


def _on_vllm(request: LoadRequest) -> Recognizer:
    share = request.gpu_share()
    from speechkit.models.whisper.on_vllm.recognizer import VllmWhisper

    name = request.model.name
    checkpoint = _checkpoint(request, whisper_view(request.checkpoint_folder()))
    windows = windows_per_step(share * find_device().memory_gib) if share else CPU_WINDOWS
    extra, short_languages = request.settings.asr_vllm_args, SHORT_WINDOW_LANGUAGES.get(name, ())
    return VllmWhisper(checkpoint, share, extra, windows, short_languages, request.adapters)


ON_CTRANSLATE2 = Backend(
    "whisper",
    "ctranslate2",
    "asr",
    _is_whisper,
    _on_ctranslate2,
    device=lambda *_: "CPU",
    languages=_languages,
    adapter_languages=_languages,
    adapters="merged",
    check_adapter=_check_adapter,
)
ON_VLLM = Backend(
    "whisper",
    "vllm",
    "asr",
    _is_whisper,
    _on_vllm,
    modules=("vllm",),
    extra="vllm",
    suits_this_machine=_vllm_has_gpu,
    gpu_need=lambda model, _: whisper_need(model.config),
    languages=_languages,
    adapter_languages=_languages,
    adapters="batched",
    check_adapter=_check_adapter,
)
