"""The models that the settings name, and the engines that run them. Every call may block."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from speechkit.core.errors import SetupError, SpeechKitError, UnsupportedError
from speechkit.core.settings import Settings, variable
from speechkit.core.speech_abilities import SpeechAbilities
from speechkit.models.backend import Backend, LoadRequest, Task
from speechkit.models.checkpoints.source import Model
from speechkit.models.device import find_device, has_gpu, share_cores
from speechkit.models.lora.adapter import Adapter, adapters_gib, read_adapter
from speechkit.models.memory import GpuNeed, plan_memory
from speechkit.models.piper.loader import SPARE_PIPER_VOICES, named_abilities
from speechkit.runtime import registry
from speechkit.runtime.registry import Choice


@dataclass(eq=False)
class EngineSpec:
    """One engine: a model, and the adapters that are loaded with it."""

    model: Model
    backend: Backend
    adapters: dict[str, Adapter] = field(default_factory=dict)
    is_default: bool = False


@dataclass(frozen=True)
class ModelEntry:
    """A model that callers can name."""

    name: str
    source: str
    host: EngineSpec
    adapter: Adapter | None = None
    voices: tuple[str, ...] = ()
    """The values of `voice` that choose it."""
    languages: tuple[str, ...] = ()
    """Those that it was made for."""
    abilities: SpeechAbilities = field(default=SpeechAbilities(), compare=False)
    """Those of a listed speech model."""

    @property
    def task(self) -> Task:
        return self.host.backend.task

    def view(self, engine: Any) -> Any:
        """This model, on its host's engine."""
        if self.host.adapters and self.host.backend.adapters == "batched":
            return engine.adapted(self.adapter.name if self.adapter else None)
        return engine


class Lineup:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.RLock()
        self._defaults: dict[Task, ModelEntry] = {}
        self._listed: dict[str, ModelEntry] | None = None
        self._hosts: dict[tuple[str, str | None], EngineSpec] = {}

    def default(self, task: Task) -> ModelEntry:
        with self._lock:
            if task not in self._defaults:
                choice = registry.choose(task, self._settings)
                name = registry.model_name(task, self._settings)
                (host := self._host(choice)).is_default = True
                self._defaults[task] = ModelEntry(name, name, host, choice.adapter)
            return self._defaults[task]

    def default_abilities(self) -> SpeechAbilities:
        entry = self.default("tts")
        return entry.host.backend.abilities(entry.host.model, self._settings, entry.adapter)

    def listed(self) -> dict[str, ModelEntry]:
        """SPEECHKIT_MODELS, by name. Their weights are not fetched, except for adapters'."""
        with self._lock:
            if self._listed is None:
                self._listed = {name: self._entry(name, s) for name, s in self._settings.models}
            return self._listed

    def spare_voices(self) -> list[ModelEntry]:
        """Only beside the CPU default: an operator who names a speech model chooses the voices."""
        settings = self._settings
        if settings.tts_model or settings.tts_engine not in ("auto", "piper"):
            return []
        with self._lock:
            hosts = {name: self._host(self._choose(name, name)) for name in SPARE_PIPER_VOICES}
        return [
            ModelEntry(name, name, host, voices=(name,), abilities=named_abilities(name))
            for name, host in hosts.items()
        ]

    def load_default(self, task: Task) -> Any:
        entry = self.default(task)
        return entry.view(self.load(entry.host))

    def load(self, host: EngineSpec) -> Any:
        """The synthesizer or the recognizer."""
        self.listed()  # Any of them may be an adapter of this one.
        share_cores()
        host.backend.require_modules()
        share, adapters = partial(self._gpu_share, host), tuple(host.adapters.values())
        return host.backend.load(LoadRequest(host.model, self._settings, share, adapters))

    def _entry(self, name: str, source: str) -> ModelEntry:
        try:
            choice = self._choose(name, source)
            model, backend, adapter = choice.model, choice.backend, choice.adapter
            if backend.task == "asr":
                languages = adapter.languages if adapter else backend.languages(model)
                return ModelEntry(name, source, self._host(choice), adapter, languages=languages)
            abilities = backend.abilities(model, self._settings, adapter)
            voices = tuple(dict.fromkeys([*[name] * (name != source), *abilities.by_name]))
            host = self._host(choice)
            return ModelEntry(name, source, host, adapter, voices, abilities.languages, abilities)
        except SetupError as error:
            raise SetupError(f"{variable('models')}: {error}") from None

    def _choose(self, name: str, source: str) -> Choice:
        if adapter := read_adapter(name, source):
            default = self._default_host(registry.adapter_task(adapter))
            if default and _is_base(default, adapter):
                return registry.checked(
                    Choice(default.model, default.backend, adapter), self._settings
                )
            model, rows = registry.base_of(adapter)
        else:
            rows = registry.backends_for(model := Model(source))
            default = self._default_host(rows[0].task)
        if default and default.model.identity == model.identity:
            return registry.checked(Choice(default.model, default.backend, adapter), self._settings)
        if rows[0].family in registry.ONLY_AS_DEFAULT:
            with suppress(UnsupportedError):
                self.default(rows[0].task)  # A fault of its own is the likelier cause.
            raise SetupError(
                f"{source} needs the {rows[0].family} model {model.name}, which can only be the "
                f"default. Set {variable('tts_model')} to that, and list the other voices here."
            )
        backend = registry.further_backend(rows, self._settings)
        return registry.checked(Choice(model, backend, adapter), self._settings)

    def _default_host(self, task: Task) -> EngineSpec | None:
        with suppress(SpeechKitError):  # It is off, or loading it will say what is wrong.
            return self.default(task).host
        return None

    def _host(self, choice: Choice) -> EngineSpec:
        adapter = choice.adapter
        merged = adapter.source if adapter and choice.backend.adapters == "merged" else None
        key = (choice.model.identity, merged)
        host = self._hosts.setdefault(key, EngineSpec(choice.model, choice.backend))
        if adapter and not (merged and host.adapters):
            host.adapters[adapter.name] = adapter
        return host

    def _gpu_share(self, host: EngineSpec) -> float | None:
        """From the same plan, whichever model asks and whichever loads first."""
        if not has_gpu():
            return None
        further = (entry.host for entry in self.listed().values() if entry.task == "asr")
        recognizers = list(dict.fromkeys([self._default_host("asr"), *further]))
        needs = map(self._gpu_need, [self._default_host("tts"), *recognizers])
        plan = plan_memory(find_device().memory_gib, *needs)
        if host.backend.task == "tts":
            return plan.speech_share
        if isinstance(share := plan.recognizer_shares[recognizers.index(host)], str):
            raise (SetupError if host.is_default else UnsupportedError)(share)
        return share

    def _gpu_need(self, host: EngineSpec | None) -> GpuNeed:
        if host is None:
            return GpuNeed()
        settings = self._settings
        need = host.backend.gpu_need(host.model, settings)
        if not (need.pool and host.adapters):
            return need
        arguments = settings.vllm_args if host.backend.task == "tts" else settings.asr_vllm_args
        added = adapters_gib(list(host.adapters.values()), arguments)
        return GpuNeed(need.fixed, need.pool + added, need.advice)


def _is_base(default: EngineSpec, adapter: Adapter) -> bool:
    """The default serves where no other model could, unless its back end then refuses."""
    if default.backend.family != adapter.family:
        return False
    if adapter.family in registry.ONLY_AS_DEFAULT:
        return True
    return adapter.base is not None and Model(adapter.base).identity == default.model.identity
