"""A back end: one way to run one family of models. Each is a row of `runtime.registry`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from speechkit.core.protocols import Recognizer, Synthesizer
from speechkit.core.settings import Settings
from speechkit.core.speech_abilities import SpeechAbilities
from speechkit.models.checkpoints.files import find_checkpoint
from speechkit.models.checkpoints.source import Model
from speechkit.models.device import device_name, require
from speechkit.models.lora.adapter import Adapter
from speechkit.models.memory import GpuNeed

Task: TypeAlias = Literal["tts", "asr"]


@dataclass(frozen=True)
class LoadRequest:
    model: Model
    settings: Settings
    gpu_share: Callable[[], float | None]
    """The share of the card for its pool, or None on a CPU. Raises if it does not fit."""
    adapters: tuple[Adapter, ...] = ()
    """All that it must apply if its back end batches them, or the one to merge."""

    def checkpoint_folder(self) -> Path:
        """Fetches the weights, and refuses an adapter that has changed their embedding or head."""
        folder = find_checkpoint(self.model.name)
        for adapter in self.adapters:
            adapter.check_copies(folder)
        return folder


@dataclass(frozen=True)
class Backend:
    family: str
    engine: str
    """The value of SPEECHKIT_TTS_ENGINE or SPEECHKIT_ASR_ENGINE that chooses it."""
    task: Task
    recognises: Callable[[Model], bool]
    load: Callable[[LoadRequest], Synthesizer | Recognizer]
    """It imports its library itself, so that `import speechkit` loads none."""
    modules: tuple[str, ...] = ()
    extra: str = ""
    """The extra that installs those modules."""
    file_format: str = ""
    """The format that messages name, if its family's other back ends do not read it."""
    suits_this_machine: Callable[[], bool] = lambda: True
    """`auto` takes the first of the model's back ends that suits the machine."""
    device: Callable[[Model, Settings], str] = lambda *_: device_name()
    """Where it runs, for the log."""
    gpu_need: Callable[[Model, Settings], GpuNeed] = lambda *_: GpuNeed()
    abilities: Callable[[Model, Settings, Adapter | None], SpeechAbilities] = lambda *_: (
        SpeechAbilities()
    )
    """Reads what a speech model, or an adapter on it, can do, without loading it."""
    hidden_models: Mapping[str, SpeechAbilities] = field(default_factory=dict, compare=False)
    """Published models that stand by for a second and a third speaker beside its default."""
    languages: Callable[[Model], tuple[str, ...]] = lambda _: ()
    """Reads which languages a recognizer was made for, if it says, without loading it."""
    adapter_languages: Callable[[Model, Adapter], tuple[str, ...]] = lambda _, own: own.languages
    """Reads the same of an adapter on this model."""
    adapters: Literal["none", "batched", "merged"] = "none"
    """With `batched`, one engine applies them all, and is `Adaptable`. `merged` loads one each."""
    check_adapter: Callable[[Adapter, Model, Settings], None] = lambda *_: None
    """Refuses an adapter that does not fit this base model."""

    def require_modules(self) -> None:
        for module in self.modules:
            require(module, self.extra)
