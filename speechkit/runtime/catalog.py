"""Which model a request means, and the further engines, which load and unload on demand."""

import asyncio
import logging
import re
from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any, Self, cast

from speechkit.core import openai_models
from speechkit.core.declaration import show
from speechkit.core.errors import NotFoundError, SpeechKitError
from speechkit.core.settings import Settings, variable
from speechkit.core.speech_abilities import LONGEST_NAME, SpeechAbilities, is_same_name
from speechkit.core.suggest import near_miss
from speechkit.models.backend import Task
from speechkit.models.piper.loader import SPARE_PIPER_VOICES
from speechkit.runtime.entries import EngineSpec, Lineup, ModelEntry
from speechkit.runtime.lazy import Lazy
from speechkit.runtime.registry import TASKS, model_name
from speechkit.transcribe.abilities import find_language

logger = logging.getLogger(__name__)

ANY_MODEL = "speechkit"
OPENAI_NAMES = {"tts": openai_models.SPEECH, "asr": openai_models.TRANSCRIPTION}
SNAPSHOT = re.compile(r"-(\d{4}-\d\d-\d\d|\d{4})$")
"""The date with which OpenAI names one version of a model."""
KINDS = {"tts": "speech model", "asr": "recognizer"}
TASK_NAMES = {"tts": "speech", "asr": "transcription"}


@dataclass(frozen=True)
class ModelInfo:
    name: str
    """What `model` takes."""
    source: str
    task: str
    """`speech` or `transcription`."""
    is_default: bool = False
    base: str | None = None
    """A LoRA adapter's model."""
    voices: tuple[str, ...] = ()
    """The values of `voice` that choose it."""
    languages: tuple[str, ...] = ()
    """The values of `language` that may choose it."""


class Catalog:
    """An entry of None is the task's default. It runs on the kit's loop."""

    def __init__(self, settings: Settings, default: Callable[[Task], Lazy[Any]]) -> None:
        self.lineup = Lineup(settings)
        self._settings = settings
        self._default = default
        self._default_names: dict[Task, str] = {}
        self._listed: dict[str, ModelEntry] | None = None if settings.models else {}
        self._spare_voices: list[ModelEntry] | None = None
        self._default_abilities: SpeechAbilities | None = None
        self._engines: OrderedDict[EngineSpec, Lazy[Any]] = OrderedDict()
        self._users: Counter[EngineSpec] = Counter()

    async def listed(self, task: Task) -> list[ModelEntry]:
        if self._listed is None:
            self._listed = await asyncio.to_thread(self.lineup.listed)
        return [entry for entry in self._listed.values() if entry.task == task]

    async def spare_voices(self) -> list[ModelEntry]:
        if self._spare_voices is None:
            self._spare_voices = await asyncio.to_thread(self.lineup.spare_voices)
        return self._spare_voices

    async def spare(self, name: str) -> ModelEntry | None:
        if name not in SPARE_PIPER_VOICES:
            return None
        return next((entry for entry in await self.spare_voices() if entry.name == name), None)

    async def default_name(self, task: Task) -> str:
        if task not in self._default_names:  # Looking for a GPU imports torch.
            self._default_names[task] = await asyncio.to_thread(model_name, task, self._settings)
        return self._default_names[task]

    async def speech_models(self) -> list[ModelEntry | None]:
        """The default, unless it is off, and then the listed ones."""
        listed = await self.listed("tts")
        return [*[None] * (self._settings.tts_engine != "none" or not listed), *listed]

    async def speech_abilities(self, entry: ModelEntry | None) -> SpeechAbilities:
        """No model is loaded for this."""
        if entry is not None:
            return entry.abilities
        if loaded := self._default("tts").loaded:
            return cast(SpeechAbilities, loaded.abilities)
        if self._default_abilities is None:
            self._default_abilities = await asyncio.to_thread(self.lineup.default_abilities)
        return self._default_abilities

    async def describe(self) -> list[ModelInfo]:
        models = []
        for task in TASKS:
            is_on = getattr(self._settings, f"{task}_engine") != "none"
            if is_on and self._default(task).refusal is None:
                name = await self.default_name(task)
                loaded = self._default(task).loaded if task == "tts" else None
                codes = loaded.abilities.languages if loaded else ()
                models.append(ModelInfo(name, name, TASK_NAMES[task], True, languages=codes))
            for entry in await self.listed(task):
                base = entry.host.model.name if entry.adapter else None
                about = (entry.name, entry.source, TASK_NAMES[task], False, base)
                if all(model.name != entry.name for model in models):
                    models.append(ModelInfo(*about, entry.voices, entry.languages))
        return models

    async def named(self, task: Task, name: str | None) -> tuple[ModelEntry | None, list[str]]:
        """An unknown name is refused, or if the settings allow it draws a warning."""
        if not name:
            return None, []
        listed = await self.listed(task)
        by_name: dict[str, ModelEntry | None] = dict.fromkeys((ANY_MODEL, *OPENAI_NAMES[task]))
        by_name |= {entry.source: entry for entry in listed} | {e.name: e for e in listed}
        if name in by_name:
            return by_name[name], []
        default = await self.default_name(task)
        for known, entry in [*reversed(by_name.items()), (default, None)]:
            if is_same_name(name, known):
                return entry, []
        if task == "tts" and (spare := await self.spare(name)):
            return spare, []
        if SNAPSHOT.sub("", name[:LONGEST_NAME]) in OPENAI_NAMES[task]:
            return None, []
        # An endpoint knows its model as /repository, and its callers know it by its Hub id.
        served = self._settings.served_model_name
        if served and is_same_name(name, served) and PurePath(default).is_absolute():
            return None, []
        if task == "tts" and self._settings.tts_engine != "none":
            known_as = (await self.speech_abilities(None)).models
            if any(is_same_name(name, each) for each in known_as):
                return None, []
        names = [default, *(entry.name for entry in listed)]
        hint = (
            f" Did you mean {close!r}?" if (close := near_miss(name[:LONGEST_NAME], names)) else ""
        )
        if self._settings.strict_models:
            fault = f"There is no {KINDS[task]} {show(name)}."
            listing = f" GET /v1/models lists them, and {variable('models')} adds more."
            raise NotFoundError(fault + (hint or listing), param="model")
        return None, [f"There is no {KINDS[task]} {show(name)}, so the default was used.{hint}"]

    async def for_language(self, language: str) -> ModelEntry | None:
        """The first recognizer that was made for this language, unless the default does as well."""
        made = [e for e in await self.listed("asr") if find_language(language, e.languages)]
        if not made:
            return None
        if alone := [entry for entry in made if len(entry.languages) == 1]:
            return alone[0]
        # A model for Igbo may list English too, without being the better at it.
        try:
            trusted = (await self._default("asr").get()).abilities.trusted_languages
        except SpeechKitError:
            trusted = ()
        return None if find_language(language, trusted) else made[0]

    async def by_language(self) -> dict[str, ModelEntry]:
        """`for_language`, for every language that has one."""
        codes = dict.fromkeys(
            code for entry in await self.listed("asr") for code in entry.languages
        )
        return {code: entry for code in codes if (entry := await self.for_language(code))}

    def lease(self) -> "Lease":
        return Lease(self)

    async def engine(self, task: Task, entry: ModelEntry | None, is_under_way: bool) -> Any:
        """Only through a lease. A request that is under way is not stopped by the limit."""
        if entry is None:
            return await self._default(task).get()
        if entry.host.is_default:
            return entry.view(await self._default(task).get())
        host = entry.host
        if host not in self._engines:
            unloaded = self._make_room(is_under_way)
            self._engines[host] = Lazy(partial(self._load, host, unloaded))
        self._engines.move_to_end(host)
        return entry.view(await self._engines[host].get())

    def hold(self, host: EngineSpec, count: int) -> None:
        self._users[host] += count

    def close(self) -> None:
        while self._engines:
            self._engines.popitem()[1].close()

    def _load(self, host: EngineSpec, unloaded: list[Lazy[Any]]) -> Any:
        while unloaded:
            unloaded.pop().close()
        logger.info("Loading %s.", host.model.name)
        return self.lineup.load(host)

    def _make_room(self, may_exceed: bool) -> list[Lazy[Any]]:
        """The idle engines that were used longest ago, if any have to go."""
        excess = max(0, len(self._engines) + 1 - (limit := self._settings.max_loaded_models))
        idle = [host for host in self._engines if not self._users[host]][:excess]
        if len(idle) < excess and not may_exceed:
            raise SpeechKitError(
                f"{limit} further models are loaded and busy ({variable('max_loaded_models')}). "
                "Try again shortly.",
                code="overloaded",
            )
        return [self._engines.pop(host) for host in idle]


class Lease:
    """The engines of one request. None is unloaded until the `with` ends."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._held: set[EngineSpec] = set()

    async def engine(self, task: Task, entry: ModelEntry | None) -> Any:
        if entry is not None and not entry.host.is_default and entry.host not in self._held:
            self._held.add(entry.host)
            self._catalog.hold(entry.host, 1)
        return await self._catalog.engine(task, entry, is_under_way=len(self._held) > 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._held:
            self._catalog.hold(self._held.pop(), -1)
