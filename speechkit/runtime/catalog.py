"""Every model, which of them a name means, and their engines, which load and unload on demand."""

import asyncio
import logging
import re
import time
from collections import Counter, OrderedDict
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import cast

from speechkit.core import openai_models
from speechkit.core.declaration import show
from speechkit.core.errors import NotFoundError, SetupError, SpeechKitError
from speechkit.core.protocols import Engine, Recognizer, Synthesizer, TurnModel
from speechkit.core.settings import Settings, variable
from speechkit.core.speech_abilities import LONGEST_NAME, SpeechAbilities, is_same_name
from speechkit.core.suggest import near_miss
from speechkit.models.backend import Task
from speechkit.models.speakers.loader import load_speaker_encoder
from speechkit.runtime.entries import ConfiguredModels, EngineSpec, ModelEntry
from speechkit.runtime.lazy import Lazy
from speechkit.runtime.registry import TASKS

logger = logging.getLogger(__name__)

ANY_MODEL = "speechkit"
OPENAI_NAMES = {"tts": openai_models.SPEECH, "asr": openai_models.TRANSCRIPTION}
SNAPSHOT = re.compile(r"-(\d{4}-\d\d-\d\d|\d{4})$")
"""The date with which OpenAI names one version of a model."""
KINDS = {"tts": "speech model", "asr": "recognizer"}
TASK_NAMES = {"tts": "speech", "asr": "transcription"}
TURN_MODEL_WAIT_SECONDS = 3
"""Clients give up on a session's update that takes much longer."""
TURN_MODEL_RETRY_SECONDS = 300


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
    """It runs on the kit's loop. The defaults' engines stay loaded, and count towards no limit."""

    def __init__(self, settings: Settings) -> None:
        self.configured = ConfiguredModels(settings)
        self.speaker_encoder = Lazy(partial(load_speaker_encoder, settings))
        self._turn_model = Lazy(self._load_turn_model)
        self._turn_model_retry_at = 0.0
        self._settings = settings
        self._entries: dict[Task, list[ModelEntry]] = {}
        self._engines = OrderedDict(
            (spec, Lazy(partial(self._load, spec, [])))
            for spec in self.configured.defaults.values()
        )
        self.users = Counter[EngineSpec]()
        """How many leases hold each engine."""

    def default_engine(self, task: Task) -> Lazy[Engine]:
        return self._engines[self.configured.defaults[task]]

    @property
    def loaded_synthesizer(self) -> Synthesizer | None:
        """The default speech model, if it has loaded."""
        return cast(Synthesizer | None, self.default_engine("tts").loaded)

    @property
    def loaded_recognizer(self) -> Recognizer | None:
        """The default recognizer, if it has loaded."""
        return cast(Recognizer | None, self.default_engine("asr").loaded)

    def is_off(self, entry: ModelEntry) -> bool:
        return entry.is_default and getattr(self._settings, f"{entry.spec.task}_engine") == "none"

    async def entries(self, task: Task) -> list[ModelEntry]:
        """The default, even if it is off, then the listed models, and then the hidden ones."""
        if task not in self._entries:
            self._entries.setdefault(task, await asyncio.to_thread(self.configured.entries, task))
        return self._entries[task]

    async def speech_models(self, with_hidden: bool = False) -> list[ModelEntry]:
        """A default that is off is among them only if it is alone, so that using it says why."""
        entries = [e for e in await self.entries("tts") if with_hidden or not e.is_hidden]
        return [entry for entry in entries if not self.is_off(entry)] or entries

    async def abilities(self, entry: ModelEntry) -> SpeechAbilities:
        """What a speech model can do. It is not loaded for this."""
        if entry.abilities is None:
            if loaded := self._engines[entry.spec].loaded:
                return cast(Synthesizer, loaded).abilities
            read = self.configured.abilities
            entry.abilities = await asyncio.to_thread(lambda: read(entry.spec.choice()))
        return entry.abilities

    async def describe(self) -> list[ModelInfo]:
        models: dict[str, ModelInfo] = {}
        for entry in [entry for task in TASKS for entry in await self.entries(task)]:
            task, languages = entry.spec.task, entry.languages
            is_refused = entry.is_default and self.default_engine(task).refusal
            if entry.is_hidden or is_refused or self.is_off(entry):
                continue
            if entry.is_default and task == "tts" and self.loaded_synthesizer:
                languages = self.loaded_synthesizer.abilities.languages
            base = entry.spec.choice().model.name if entry.adapter else None
            about = (entry.source, TASK_NAMES[task], entry.is_default, base, entry.voices)
            models.setdefault(entry.name, ModelInfo(entry.name, *about, languages))
        return [*models.values()]

    async def named(self, task: Task, name: str | None) -> tuple[ModelEntry, list[str]]:
        """The entry, and any warning. An unknown name is refused, unless the settings allow it."""
        default, *others = await self.entries(task)
        if not name:
            return default, []
        listed = [entry for entry in others if not entry.is_hidden]
        by_name = dict.fromkeys((ANY_MODEL, *OPENAI_NAMES[task]), default)
        by_name |= {entry.source: entry for entry in listed} | {e.name: e for e in listed}
        if name in by_name:
            return by_name[name], []
        for known, entry in [
            *reversed(by_name.items()),
            *((e.name, e) for e in (default, *others)),
        ]:
            if is_same_name(name, known):
                return entry, []
        if await self._also_means(default, name):
            return default, []
        close = near_miss(name[:LONGEST_NAME], [entry.name for entry in (default, *listed)])
        hint = f" Did you mean {close!r}?" if close else ""
        fault = f"There is no {KINDS[task]} {show(name)}"
        if self._settings.strict_models:
            listing = f" GET /v1/models lists them, and {variable('models')} adds more."
            raise NotFoundError(f"{fault}.{hint or listing}", param="model")
        return default, [f"{fault}, so the default was used.{hint}"]

    async def engine(self, entry: ModelEntry, is_under_way: bool) -> Engine:
        """Load it, for a lease. A request that is under way is not stopped by the limit."""
        if (spec := entry.spec) not in self._engines:
            self._engines[spec] = Lazy(partial(self._load, spec, self._make_room(is_under_way)))
        self._engines.move_to_end(spec)
        engine = await self._engines[spec].get()
        return engine if entry.is_default else spec.with_adapter(engine, entry.adapter)

    async def turn_model(self) -> TurnModel:
        """Raises SetupError if it cannot be had now, since conversations can do without it."""
        if time.monotonic() >= self._turn_model_retry_at:
            try:
                return await asyncio.wait_for(self._turn_model.get(), TURN_MODEL_WAIT_SECONDS)
            except TimeoutError:
                raise SetupError("Its model is still loading, for later sessions.") from None
            except SpeechKitError as error:
                self._turn_model_retry_at = time.monotonic() + TURN_MODEL_RETRY_SECONDS
                logger.warning("%s cannot be used. %s", variable("turn_model"), error)
        raise SetupError(f"{variable('turn_model')} cannot be loaded; the server's log says why.")

    def close(self) -> None:
        self.speaker_encoder.close()
        self._turn_model.close()
        for engine in self._engines.values():
            engine.close()

    async def _also_means(self, default: ModelEntry, name: str) -> bool:
        if SNAPSHOT.sub("", name[:LONGEST_NAME]) in OPENAI_NAMES[default.spec.task]:
            return True
        # An endpoint knows its model as /repository, and its callers know it by its Hub id.
        hub_id = self._settings.served_model_name
        if hub_id and is_same_name(name, hub_id) and PurePath(default.name).is_absolute():
            return True
        if default.spec.task != "tts" or self.is_off(default):
            return False
        return any(is_same_name(name, each) for each in (await self.abilities(default)).models)

    def _load(self, spec: EngineSpec, unloaded: list[Lazy[Engine]]) -> Engine:
        while unloaded:
            unloaded.pop().close()
        return self.configured.load(spec)

    def _load_turn_model(self) -> TurnModel:
        from speechkit.models.smart_turn import SmartTurn

        model = SmartTurn(name := self._settings.turn_model)
        logger.info("Loaded %s. Engine: onnxruntime. Device: CPU.", name)
        return model

    def _make_room(self, may_exceed: bool) -> list[Lazy[Engine]]:
        """The idle engines that were used longest ago, if any have to go."""
        counted = [spec for spec in self._engines if not spec.is_default]
        excess = max(0, len(counted) + 1 - (limit := self._settings.max_loaded_models))
        idle = [spec for spec in counted if not self.users[spec]][:excess]
        if len(idle) < excess and not may_exceed:
            raise SpeechKitError(
                f"{limit} additional models are loaded and in use "
                f"({variable('max_loaded_models')}). Try again shortly.",
                code="overloaded",
            )
        return [self._engines.pop(spec) for spec in idle]
