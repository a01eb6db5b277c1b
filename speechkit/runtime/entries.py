"""The models that the settings name, and the engines that run them. Every call may block."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import cast

from speechkit.core.errors import SetupError, SpeechKitError, UnsupportedError
from speechkit.core.protocols import Adaptable, Engine
from speechkit.core.settings import Settings, variable
from speechkit.core.speech_abilities import SpeechAbilities
from speechkit.models.backend import LoadRequest, Task
from speechkit.models.checkpoints.source import Model
from speechkit.models.device import find_device, has_gpu, share_cores
from speechkit.models.lora.adapter import Adapter, adapters_gib, read_adapter
from speechkit.models.memory import GpuNeed, plan_memory
from speechkit.runtime import registry
from speechkit.runtime.registry import TASKS, Choice

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class EngineSpec:
    """One engine: a model on a back end, and the adapters that are loaded with it."""

    task: Task
    choice: Callable[[], Choice]
    """A default is looked at only when it is needed, so that a task that is not used costs
    nothing, and a fault in its settings does not stop the other."""
    is_default: bool = False
    listed_adapters: dict[str, Adapter] = field(default_factory=dict)

    @property
    def adapters(self) -> list[Adapter]:
        own = self.choice().adapter
        return [*(({own.name: own} if own else {}) | self.listed_adapters).values()]

    def with_adapter(self, engine: Engine, adapter: Adapter | None) -> Engine:
        if self.choice().backend.adapters == "batched" and self.adapters:
            return cast(Adaptable, engine).adapted(adapter.name if adapter else None)
        return engine


@dataclass(eq=False)
class ModelEntry:
    """A model that callers can name."""

    name: str
    source: str
    spec: EngineSpec
    is_default: bool = False
    is_hidden: bool = False
    """It is not listed, and speaks only when its voice is named or a dub needs one more."""
    adapter: Adapter | None = None
    """The adapter of a listed model. It may be one person's voice, so it is lent to nobody."""
    voices: tuple[str, ...] = ()
    """The values of `voice` that choose it over the default."""
    languages: tuple[str, ...] = ()
    """The values of `language` that may choose it over the default."""
    abilities: SpeechAbilities | None = None
    """What a speech model can do, once that has been read."""


class ConfiguredModels:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.RLock()
        self.defaults = {
            task: EngineSpec(task, cache(partial(registry.choose, task, settings)), True)
            for task in TASKS
        }
        self._specs: dict[tuple[str, str | None], EngineSpec] = {}
        self._listed: list[ModelEntry] | None = None

    def entries(self, task: Task) -> list[ModelEntry]:
        """The default, the listed ones and the hidden ones. Only adapters' weights are fetched."""
        with self._lock:
            name = registry.model_name(task, self._settings)
            return [
                ModelEntry(name, name, self.defaults[task], is_default=True),
                *(entry for entry in self.listed() if entry.spec.task == task),
                *self._hidden(task),
            ]

    def listed(self) -> list[ModelEntry]:
        """The entries of SPEECHKIT_MODELS."""
        with self._lock:
            if self._listed is None:
                try:
                    self._listed = [self._entry(*each) for each in self._settings.models]
                except SetupError as error:
                    raise SetupError(f"{variable('models')}: {error}") from None
            return self._listed

    def abilities(self, choice: Choice) -> SpeechAbilities:
        return choice.backend.abilities(choice.model, self._settings, choice.adapter)

    def load(self, spec: EngineSpec) -> Engine:
        choice, started = spec.choice(), time.perf_counter()
        self.listed()  # Any of them may be an adapter of this one.
        share_cores()
        (backend := choice.backend).require_modules()
        share = partial(self.gpu_share, spec)
        engine = backend.load(LoadRequest(choice.model, self._settings, share, (*spec.adapters,)))
        logger.info(
            "Loaded %s in %.1f s. Engine: %s. Device: %s.",
            " + ".join([choice.model.name, *(adapter.source for adapter in spec.adapters)]),
            *(time.perf_counter() - started, backend.engine),
            backend.device(choice.model, self._settings),
        )
        return spec.with_adapter(engine, choice.adapter)

    def gpu_share(self, spec: EngineSpec) -> float | None:
        """Its share of the card by one plan, whichever model asks and whichever loads first."""
        if not has_gpu():
            return None
        listed = (entry.spec for entry in self.listed() if entry.spec.task == "asr")
        recognizers = list(dict.fromkeys([self.defaults["asr"], *listed]))
        needs = map(self._gpu_need, [self.defaults["tts"], *recognizers])
        plan = plan_memory(find_device().memory_gib, *needs)
        if spec.task == "tts":
            return plan.speech_share
        if isinstance(share := plan.recognizer_shares[recognizers.index(spec)], str):
            raise (SetupError if spec.is_default else UnsupportedError)(share)
        return share

    def _entry(self, name: str, source: str) -> ModelEntry:
        choice = self._choose(name, source)
        entry = ModelEntry(name, source, self._spec(choice), adapter=(adapter := choice.adapter))
        if choice.backend.task == "asr":
            backend, model = choice.backend, choice.model
            entry.languages = (
                backend.adapter_languages(model, adapter) if adapter else backend.languages(model)
            )
        else:
            entry.abilities = abilities = self.abilities(choice)
            own_name = [] if name == source else [name]
            entry.voices = tuple(dict.fromkeys([*own_name, *abilities.by_name]))
            entry.languages = abilities.languages
        return entry

    def _hidden(self, task: Task) -> list[ModelEntry]:
        """There are none beside a speech model that the operator has named."""
        if task != "tts" or self._settings.tts_model or not (default := self._usable(task)):
            return []
        return [
            ModelEntry(
                name,
                name,
                self._spec(Choice(Model(name), default.backend)),
                is_hidden=True,
                voices=(name,),
                abilities=abilities,
            )
            for name, abilities in default.backend.hidden_models.items()
        ]

    def _choose(self, name: str, source: str) -> Choice:
        if adapter := read_adapter(name, source):
            default = self._usable(registry.adapter_task(adapter))
            if default and _is_base(default, adapter):
                return registry.checked(replace(default, adapter=adapter), self._settings)
            model, rows = registry.base_of(adapter)
        else:
            rows = registry.backends_for(model := Model(source))
            default = self._usable(rows[0].task)
        if default and default.model.identity == model.identity:
            return registry.checked(replace(default, adapter=adapter), self._settings)
        if rows[0].family in registry.ONLY_AS_DEFAULT:
            with suppress(UnsupportedError):
                self.defaults[rows[0].task].choice()  # A fault of its own is the likelier cause.
            raise SetupError(
                f"{source} needs the {rows[0].family} model {model.name}, which can only be the "
                f"default. Set {variable('tts_model')} to that, and list the other voices here."
            )
        backend = registry.listed_backend(rows, self._settings)
        return registry.checked(Choice(model, backend, adapter), self._settings)

    def _usable(self, task: Task) -> Choice | None:
        """The default, unless it is off or has a fault, which loading it will report."""
        with suppress(SpeechKitError):
            return self.defaults[task].choice()
        return None

    def _spec(self, choice: Choice) -> EngineSpec:
        """The engine for this choice, which other entries may share."""
        task, adapter = choice.backend.task, choice.adapter
        if default := self._usable(task):
            self._specs.setdefault(default.engine_key, self.defaults[task])
        spec = self._specs.setdefault(choice.engine_key, EngineSpec(task, lambda: choice))
        if adapter and choice.backend.adapters == "batched":
            spec.listed_adapters[adapter.name] = adapter
        return spec

    def _gpu_need(self, spec: EngineSpec) -> GpuNeed:
        settings = self._settings
        if not (choice := self._usable(spec.task) if spec.is_default else spec.choice()):
            return GpuNeed()
        need = choice.backend.gpu_need(choice.model, settings)
        if not (need.pool and spec.adapters):
            return need
        arguments = settings.vllm_args if spec.task == "tts" else settings.asr_vllm_args
        return GpuNeed(need.fixed, need.pool + adapters_gib(spec.adapters, arguments), need.advice)


def _is_base(default: Choice, adapter: Adapter) -> bool:
    """The default is taken where no other model could be, unless its back end then refuses."""
    if default.backend.family != adapter.family:
        return False
    if adapter.family in registry.ONLY_AS_DEFAULT:
        return True
    return adapter.base is not None and Model(adapter.base).identity == default.model.identity
