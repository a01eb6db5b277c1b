"""The table of back ends, and which of them the settings come to on this machine."""

from dataclasses import dataclass

from speechkit.core.errors import SetupError, UnsupportedError
from speechkit.core.settings import Settings, variable
from speechkit.models.backend import Backend, Task
from speechkit.models.checkpoints.files import MERGE_ADVICE, find_folder
from speechkit.models.checkpoints.source import Model
from speechkit.models.ctc import loader as ctc
from speechkit.models.lora.adapter import NAME_THE_BASE, Adapter, named_base, read_adapter
from speechkit.models.nemo import loader as nemo
from speechkit.models.orpheus import loader as orpheus
from speechkit.models.piper import loader as piper
from speechkit.models.vllm_asr import loader as vllm_asr
from speechkit.models.whisper import loader as whisper

BACKENDS = [
    piper.ON_ONNX,
    orpheus.ON_VLLM,
    orpheus.ON_TRANSFORMERS,
    orpheus.ON_LLAMA_CPP,
    whisper.ON_VLLM,
    whisper.ON_CTRANSLATE2,
    ctc.CTC,
    vllm_asr.ON_VLLM,
    nemo.ON_NEMO,
    vllm_asr.UNLISTED_ON_VLLM,
]

TASKS: tuple[Task, ...] = ("tts", "asr")
ONLY_AS_DEFAULT = ("orpheus",)
"""Admission control, the codec and the cloned voices are those of one such model."""
SWITCHED_OFF = {
    "tts": "This service does not speak. Set SPEECHKIT_TTS_MODEL to an Orpheus model or a Piper "
    "voice, and SPEECHKIT_TTS_ENGINE to auto.",
    "asr": "This service does not transcribe: SPEECHKIT_ASR_ENGINE is none.",
}


@dataclass(frozen=True)
class Choice:
    model: Model
    backend: Backend
    adapter: Adapter | None = None
    """With an adapter, `model` is its base."""

    @property
    def engine_key(self) -> tuple[str, str | None]:
        """Choices with the same key share an engine."""
        adapter = self.adapter if self.backend.adapters == "merged" else None
        return self.model.identity, adapter.source if adapter else None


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
    """The back ends of the first family that recognises it, for the formats that it is in."""
    if first := next((row for row in BACKENDS if row.recognises(model)), None):
        family = (row for row in BACKENDS if row.family == first.family)
        return [r for r in family if r.file_format == first.file_format or r.recognises(model)]
    if not model.path.is_file():
        find_folder(model.name, ["config.json"])  # It says why, if there is no such thing.
    families = ", ".join(dict.fromkeys(row.family for row in BACKENDS))
    raise SetupError(f"{model.name} is not a model that speechkit knows: {families}.")


def task_of(source: str) -> Task:
    """The task of a model, or of an adapter's family."""
    if adapter := read_adapter(source, source):
        return adapter_task(adapter)
    return backends_for(Model(source))[0].task


def adapter_task(adapter: Adapter) -> Task:
    return next(row.task for row in BACKENDS if row.family == adapter.family)


def choose(task: Task, settings: Settings) -> Choice:
    """The default model."""
    if (engine := getattr(settings, f"{task}_engine")) == "none":
        raise UnsupportedError(SWITCHED_OFF[task])
    name = model_name(task, settings)
    adapter = read_adapter(name, name) if getattr(settings, f"{task}_model") else None
    model, rows = base_of(adapter) if adapter else (model := Model(name), backends_for(model))
    if row := _pick([row for row in rows if row.task == task], engine):
        return checked(Choice(model, row, adapter), settings)
    kind = f"{rows[0].family} model"
    if rows[0].file_format:
        kind = f"{rows[0].file_format}: only {rows[0].family} on {rows[0].engine} reads those"
    wanted = next((r.file_format for r in BACKENDS if r.engine == engine), "")
    raise SetupError(
        f"{variable(f'{task}_engine')}={engine} cannot use {model.name}, which is a {kind}. "
        f"Set {variable(f'{task}_model')} to {f'a {wanted}' if wanted else 'one that it can'}."
    )


def listed_backend(rows: list[Backend], settings: Settings) -> Backend:
    """One of SPEECHKIT_MODELS takes its task's engine if that can run it, and else `auto`."""
    asked = getattr(settings, f"{rows[0].task}_engine")
    return _pick(rows, asked) or _pick(rows, "auto") or rows[0]


def base_of(adapter: Adapter) -> tuple[Model, list[Backend]]:
    base = named_base(adapter)
    try:
        return (model := Model(base)), backends_for(model)
    except SetupError as error:
        fault = f"The LoRA adapter {adapter.source} needs its base model. {error} {NAME_THE_BASE}"
        raise SetupError(fault) from None


def checked(choice: Choice, settings: Settings) -> Choice:
    if (adapter := choice.adapter) is None:
        return choice
    backend = choice.backend
    if backend.family != adapter.family:
        raise SetupError(
            f"The LoRA adapter {adapter.source} is for {adapter.family}, and its base model "
            f"{choice.model.name} is a {backend.family} model."
        )
    if backend.adapters == "none":
        raise SetupError(
            f"{adapter.source} is a LoRA adapter, which {backend.engine} does not apply. Install "
            f"vLLM and set {variable(f'{backend.task}_engine')}=vllm, or merge it. {MERGE_ADVICE}"
        )
    backend.check_adapter(adapter, choice.model, settings)
    return choice


def _pick(rows: list[Backend], engine: str) -> Backend | None:
    fitting = (
        r for r in rows if (r.suits_this_machine() if engine == "auto" else r.engine == engine)
    )
    return next(fitting, None)
