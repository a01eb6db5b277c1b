"""The table of back ends, and which of them the settings come to on this machine."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from speechkit.core.errors import SetupError, SpeechKitError, UnsupportedError
from speechkit.core.settings import Settings, variable
from speechkit.models.backend import Backend, LoadRequest, Model, Task
from speechkit.models.device import find_device, has_gpu, require, share_cores
from speechkit.models.files import find_folder
from speechkit.models.memory import GpuNeed, plan_memory
from speechkit.models.nemo import loader as nemo
from speechkit.models.orpheus import loader as orpheus
from speechkit.models.piper import loader as piper
from speechkit.models.whisper import loader as whisper

BACKENDS = [
    piper.ON_ONNX,
    orpheus.ON_VLLM,
    orpheus.ON_TRANSFORMERS,
    whisper.ON_VLLM,
    whisper.ON_CTRANSLATE2,
    nemo.ON_NEMO,
]

TASKS: tuple[Task, ...] = ("tts", "asr")
SWITCHED_OFF = {
    "tts": "This service does not speak. Set SPEECHKIT_TTS_MODEL to an Orpheus model or a Piper "
    "voice, and SPEECHKIT_TTS_ENGINE to auto.",
    "asr": "This service does not transcribe: SPEECHKIT_ASR_ENGINE is none.",
}


@dataclass(frozen=True)
class Choice:
    model: Model
    backend: Backend


def engine_names(task: Task) -> list[str]:
    return ["auto", *dict.fromkeys(row.engine for row in BACKENDS if row.task == task), "none"]


def check_engines(settings: Settings) -> Settings:
    for task in TASKS:
        if getattr(settings, name := f"{task}_engine") not in engine_names(task):
            choices = ", ".join(engine_names(task))
            raise SetupError(f"Bad setting. {variable(name)}: it must be one of {choices}.")
    return settings


def model_name(task: Task, settings: Settings) -> str:
    if task == "tts":
        return settings.tts_model or piper.DEFAULT_PIPER_VOICE
    return settings.asr_model or whisper.default_model(settings)


def backends_for(model: Model) -> list[Backend]:
    """Those of the first family that recognises it."""
    if first := next((row for row in BACKENDS if row.recognises(model)), None):
        return [row for row in BACKENDS if row.family == first.family]
    if not model.path.is_file():
        folder = find_folder(model.name, ["adapter_config.json"])
        if not model.config and (folder / "adapter_config.json").is_file():
            raise SetupError(
                f"{model.name} holds only a LoRA adapter. Merge it into its base model first."
            )
    families = ", ".join(dict.fromkeys(row.family for row in BACKENDS))
    raise SetupError(f"{model.name} is not a model that speechkit knows: {families}.")


def choose(task: Task, settings: Settings) -> Choice:
    if (engine := getattr(settings, f"{task}_engine")) == "none":
        raise UnsupportedError(SWITCHED_OFF[task])
    rows = backends_for(model := Model(model_name(task, settings)))
    for row in rows:
        if row.task == task and (
            row.suits_this_machine() if engine == "auto" else row.engine == engine
        ):
            return Choice(model, row)
    raise SetupError(
        f"{variable(f'{task}_engine')}={engine} cannot use {model.name}, which is a "
        f"{rows[0].family} model. Set {variable(f'{task}_model')} to one that it can."
    )


def load(task: Task, settings: Settings) -> Any:
    """The synthesizer or the recognizer."""
    share_cores()
    choice = choose(task, settings)
    for module in choice.backend.modules:
        require(module, choice.backend.extra)
    return choice.backend.load(
        LoadRequest(choice.model, settings, partial(_gpu_share, task, settings))
    )


def _gpu_share(task: Task, settings: Settings) -> float | None:
    """From the same plan, whichever model asks and whichever loads first."""
    if not has_gpu():
        return None
    plan = plan_memory(find_device().memory_gib, *(_gpu_need(each, settings) for each in TASKS))
    if task == "asr" and plan.recognizer_refusal:
        raise SetupError(plan.recognizer_refusal)
    return plan.speech_share if task == "tts" else plan.recognizer_share


def _gpu_need(task: Task, settings: Settings) -> GpuNeed:
    with suppress(SpeechKitError):  # A model that cannot be chosen will take no memory.
        choice = choose(task, settings)
        return choice.backend.gpu_need(choice.model, settings)
    return GpuNeed()
