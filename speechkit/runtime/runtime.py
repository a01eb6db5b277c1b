"""Joins the tasks to the models, and starts and ends them. It runs on the kit's loop."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from pathlib import Path

import numpy as np

from speechkit.audio.read.source import AudioSource
from speechkit.converse.conversation import Conversation
from speechkit.converse.response import Observer
from speechkit.core.chat import ChatModelTraits
from speechkit.core.collector import freeze_loaded
from speechkit.core.errors import describe
from speechkit.core.metrics import TaskMetrics
from speechkit.core.options import DubOptions, SamplingOptions, SpeechOptions, TranscribeOptions
from speechkit.core.priority import NEXT, Priority
from speechkit.core.protocols import ChatModel, VoiceEncoder
from speechkit.core.settings import Settings
from speechkit.core.speech import Samples
from speechkit.core.speech_abilities import Voice
from speechkit.core.tracing import span
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.dub.dubber import Dubber
from speechkit.dub.fitting import read_at_times
from speechkit.dub.plan import dub_languages
from speechkit.dub.result import Dub, DubProgress
from speechkit.formats.subtitle_reader import Subtitles
from speechkit.models.speakers.loader import has_speaker_encoder
from speechkit.runtime.catalog import Catalog
from speechkit.runtime.lease import LeasedModels
from speechkit.runtime.registry import TASKS, check_engines
from speechkit.runtime.voice_list import built_in_voices
from speechkit.runtime.voice_routing import VoiceRouter
from speechkit.speak.journal import Journal
from speechkit.speak.result import SpeechReport
from speechkit.speak.task import SpeechTask
from speechkit.transcribe.task import TranscriptionTask
from speechkit.transcribe.transcriber import load_transcriber
from speechkit.voices.enroll import Enroller, OnMismatch
from speechkit.voices.library import VoiceLibrary
from speechkit.voices.store import StoredVoice

logger = logging.getLogger(__name__)

WARM_UP_TOKENS = 35


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = check_engines(settings)
        self.catalog = Catalog(settings)
        self.metrics = TaskMetrics(self._real_time_streams)
        self.transcription = TranscriptionTask(settings, self.lease, self.metrics, self._batch_room)
        self.enroller = Enroller(settings, self.lease)
        self.library = VoiceLibrary(settings, self.enroller)
        self.voices = VoiceRouter(settings, self.catalog, self.library)
        self.speech = SpeechTask(settings, self.lease, self.metrics, self.library)
        self._chat_traits = ChatModelTraits()
        self._is_warm = False

    def lease(self) -> LeasedModels:
        return LeasedModels(self.catalog, self.voices, self._chat_client)

    @property
    def is_ready(self) -> bool:
        engines = map(self.catalog.default_engine, TASKS)
        return self._is_warm and not any(engine.is_dead for engine in engines)

    @property
    def can_clone(self) -> bool:
        return bool((model := self.catalog.loaded_synthesizer) and model.abilities.clones)

    @property
    def has_speaker_encoder(self) -> bool:
        return has_speaker_encoder(self.settings)

    def open_streams(self) -> int:
        """How many texts are being spoken, and recordings transcribed."""
        return self.speech.running + self.transcription.running

    async def built_in_voices(self) -> dict[str, Voice]:
        return await built_in_voices(self.catalog)

    async def create_voice(
        self,
        name: str,
        recordings: Sequence[tuple[str | None, bytes]],
        consent: str | None,
        on_mismatch: OnMismatch = "refuse",
        language: str | None = None,
    ) -> tuple[StoredVoice, tuple[str, ...]]:
        """Store a voice. Gives it, and any warnings."""
        with span("enroll") as traced:
            traced.set(recordings=len(recordings))
            reserved = [*await self.built_in_voices(), *dict(self.settings.voice_aliases)]
            return await self.library.create(
                name, recordings, consent, reserved, on_mismatch, language
            )

    async def dub(
        self,
        source: AudioSource,
        output: Path | None,
        script: Subtitles | None,
        options: DubOptions,
        dub: Dub,
        journal: Journal | None = None,
    ) -> AsyncGenerator[DubProgress, None]:
        """Dub `source` into `output`, or with none only make its script. `dub` gets the result."""
        tasks = (self.speech, self.transcription, self.enroller)
        with self.lease() as models, span("dub") as traced:
            dubber = Dubber(models, *tasks, self.settings, options, dub, journal)
            async with aclosing(dubber.run(source, output, script)) as steps:
                async for step in steps:
                    yield step
            traced.set(language=dub.language, audio_seconds=dub.duration)

    async def dub_languages(self) -> list[str]:
        with self.lease() as models:
            abilities = await self.transcription.abilities(TranscribeOptions())
            return dub_languages(await models.voices(None), abilities, self.settings)

    def read_at_times(
        self, dub: Dub, options: SpeechOptions, report: SpeechReport, journal: Journal | None
    ) -> AsyncGenerator[Samples, None]:
        """Speak the lines of `dub` at their times."""
        return read_at_times(dub, options, self.lease, self.speech, report, journal)

    def conversation(self, observer: Observer) -> Conversation:
        recognizer, chat = self.transcription.live_recognizer(), self._chat_client()
        return Conversation(recognizer, self.speech, chat, observer, self.settings)

    async def warm_up(self) -> None:
        """Load the defaults in turn, and give each a small job, so that no caller waits for it.

        With `auto`, speech goes on without a recognizer that fails.
        """
        self._is_warm = False
        # A wrong entry is refused now, though it loads later.
        await asyncio.to_thread(self.catalog.configured.listed)
        if speaks := self.settings.tts_engine != "none":
            await self._warm_up_speech()
        try:
            if self.settings.asr_engine != "none":
                await self._warm_up_recognition()
        except Exception as error:
            if self.settings.asr_engine != "auto" or not speaks:
                raise
            if (recognizer := self.catalog.default_engine("asr")).refusal is None:
                recognizer.close()
                recognizer.refusal = f"Transcription is unavailable. {describe(error)}"
                logger.warning("%s", recognizer.refusal)
        freeze_loaded()  # First calls import more.
        self._is_warm = True

    async def _warm_up_speech(self) -> None:
        options = SpeechOptions(sampling=SamplingOptions(max_new_tokens=WARM_UP_TOKENS))
        with self.lease() as models:
            model = (await models.synthesizer(options)).engine
            async for _ in model.synthesize("Hello.", options, Priority(NEXT)):
                pass
            if model.abilities.clones and isinstance(model, VoiceEncoder):
                await model.encode_voice([("", np.zeros(model.sample_rate // 4, np.float32))], "m1")

    async def _warm_up_recognition(self) -> None:
        silence, plain = np.zeros(RECOGNITION_RATE, np.float32), TranscribeOptions()
        with self.lease() as models:
            transcriber = await load_transcriber(models, self.settings, plain)
            await transcriber.transcribe(silence, plain)  # This stops at the VAD.
            await transcriber.recognizer.recognize(silence, plain, Priority())

    def _real_time_streams(self) -> int:
        model = self.catalog.loaded_synthesizer
        return model.real_time_streams if model else 0

    def _batch_room(self) -> int:
        recognizer = self.catalog.loaded_recognizer
        return recognizer.free_windows if recognizer else 1

    def _chat_client(self) -> ChatModel | None:
        from speechkit.models.chat.client import ChatClient

        url = self.settings.chat_url
        return ChatClient(url, self.settings, self._chat_traits) if url else None
