"""Finds and loads a recognizer that vLLM serves."""

from dataclasses import replace
from importlib.util import find_spec

from speechkit.core.errors import SetupError
from speechkit.core.protocols import Recognizer
from speechkit.models.backend import Backend, LoadRequest
from speechkit.models.checkpoints.files import card_languages, find_folder
from speechkit.models.checkpoints.source import Model
from speechkit.models.device import vllm_runs_here
from speechkit.models.vllm_asr.architectures import NAMES, architectures
from speechkit.models.vllm_asr.sizes import gpu_need


def _is_listed(model: Model) -> bool:
    return any(name in NAMES for name in architectures(model.config, model.params))


def _is_registered(model: Model) -> bool:
    if not (names := architectures(model.config, model.params)) or find_spec("vllm") is None:
        return False
    from speechkit.models.vllm_asr.on_vllm.classes import transcribing_class

    return transcribing_class(names) is not None


def _languages(model: Model) -> tuple[str, ...]:
    return card_languages(find_folder(model.name, ["README.md"]))


def _load(request: LoadRequest) -> Recognizer:
    model = request.model
    if not vllm_runs_here():
        raise SetupError(
            f"{model.name} runs only on vLLM, and the vLLM that is installed needs a GPU. "
            "Whisper and NeMo's models run on a CPU."
        )
    share = request.gpu_share()
    from speechkit.models.vllm_asr.on_vllm.recognizer import VllmRecognizer

    return VllmRecognizer(model, _languages(model), share, request.settings.asr_vllm_args)


ON_VLLM = Backend(
    "speech-llm",
    "vllm",
    "asr",
    _is_listed,
    _load,
    modules=("vllm",),
    extra="vllm",
    gpu_need=lambda model, settings: gpu_need(model, settings.asr_vllm_args),
    languages=_languages,
)
UNLISTED_ON_VLLM = replace(ON_VLLM, recognises=_is_registered)
"""A plugin's model. Asking imports vLLM, so every other back end must be tried first."""
