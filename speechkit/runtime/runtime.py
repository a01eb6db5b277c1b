"""The pipelines, over engines that load on demand. Everything here runs on the kit's loop."""

import logging
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress

import numpy as np

from speechkit.converse.conversation import Conversation
from speechkit.converse.response import Observer
from speechkit.core.errors import NoAudioError, describe
from speechkit.core.protocols import Recognizer, Synthesizer, VoiceEncoder
from speechkit.core.settings import Settings
from speechkit.core.speech import Samples, Sampling, SpeechOptions
from speechkit.core.transcript import RECOGNITION_RATE, Segment, TranscribeOptions, Transcript
from speechkit.models.resemblyzer.loader import load_speaker_encoder
from speechkit.runtime.backends import check_engines, load, model_name
from speechkit.runtime.lazy import Lazy
from speechkit.speak.result import Speech, SpeechReport, SpokenPart
from speechkit.speak.speaker import Speaker
from speechkit.transcribe.transcriber import Transcriber
from speechkit.transcribe.window_reader import Recording
from speechkit.voices import StoredVoice
from speechkit.voices.enroll import Enroller
from speechkit.voices.library import VoiceLibrary

logger = logging.getLogger(__name__)

WARM_UP_TOKENS = 35


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = check_engines(settings)
        self.synthesizer: Lazy[Synthesizer] = Lazy(lambda: load("tts", settings))
        self.recognizer: Lazy[Recognizer] = Lazy(lambda: load("asr", settings))
        self.speaker_encoder = Lazy(lambda: load_speaker_encoder(settings))
        self.library = VoiceLibrary(settings, self.enroller)
        self._is_warm = False

    @property
    def is_ready(self) -> bool:
        return self._is_warm and not (self.synthesizer.is_dead or self.recognizer.is_dead)

    @property
    def model_names(self) -> dict[str, str]:
        """The loaded models, by task."""
        names = {}
        if self.synthesizer.loaded:
            names["speech"] = model_name("tts", self.settings)
        if self.recognizer.loaded:
            names["transcription"] = model_name("asr", self.settings)
        return names

    async def speaker(self) -> Speaker:
        return Speaker(await self.synthesizer.get(), self.settings, self.transcriber)

    async def voice(self, options: SpeechOptions) -> tuple[Speaker, SpeechOptions]:
        """The speaker, and the options with a stored voice in place of its name."""
        speaker = await self.speaker()
        return speaker, await self.library.resolve(options, speaker.synthesizer)

    async def enroller(self) -> Enroller:
        return Enroller(await self.synthesizer.get(), self.settings, self.transcriber)

    async def speak(self, text: str, options: SpeechOptions) -> Speech:
        speaker, options = await self.voice(options)
        return await speaker.speak(text, options)

    async def create_voice(
        self, name: str, recordings: Sequence[tuple[str | None, bytes]], consent: str | None
    ) -> tuple[StoredVoice, tuple[str, ...]]:
        built_in = (await self.synthesizer.get()).voices
        return await self.library.create(name, recordings, consent, built_in)

    async def stream(
        self, text: str, options: SpeechOptions, report: SpeechReport, *, live: bool
    ) -> AsyncGenerator[Samples | SpokenPart, None]:
        speaker, options = await self.voice(options)
        async with aclosing(speaker.stream(text, options, report, live=live)) as items:
            async for item in items:
                yield item

    async def transcriber(self) -> Transcriber:
        return Transcriber(await self.recognizer.get(), self.settings, self.speaker_encoder.get)

    async def transcribe(self, source: Recording, options: TranscribeOptions) -> Transcript:
        return await (await self.transcriber()).transcribe(source, options)

    async def stream_transcript(
        self, source: Recording, options: TranscribeOptions, transcript: Transcript
    ) -> AsyncGenerator[Segment, None]:
        transcriber = await self.transcriber()
        async with aclosing(transcriber.stream(source, options, transcript)) as segments:
            async for segment in segments:
                yield segment

    def conversation(self, observer: Observer) -> Conversation:
        from speechkit.models.chat import ChatClient

        url = self.settings.chat_url
        chat = ChatClient(url, self.settings) if url else None
        return Conversation(self.transcriber, self.voice, chat, observer, self.settings)

    async def warm_up(self) -> None:
        """Load the engines in turn. With `auto`, speech goes on without a recognizer that fails."""
        self._is_warm = False
        speaks = self.settings.tts_engine != "none"
        if speaks:
            await self._warm_up_speech()
        try:
            if self.settings.asr_engine != "none":
                await self._warm_up_recognition()
        except Exception as error:
            if self.settings.asr_engine != "auto" or not speaks:
                raise
            if self.recognizer.refusal is None:
                self.recognizer.close()
                self.recognizer.refusal = f"Transcription is unavailable. {describe(error)}"
                logger.warning("%s", self.recognizer.refusal)
        self._is_warm = True

    def close(self) -> None:
        self.synthesizer.close()
        self.recognizer.close()
        self.speaker_encoder.close()

    async def _warm_up_speech(self) -> None:
        speaker = await self.speaker()
        with suppress(NoAudioError):  # So few tokens need not hold a frame, on the stock path.
            sampling = Sampling(max_new_tokens=WARM_UP_TOKENS)
            await speaker.speak("Hello.", SpeechOptions(sampling=sampling))
        if isinstance(encoder := speaker.synthesizer, VoiceEncoder):
            await encoder.encode_voice([("", np.zeros(encoder.sample_rate // 4, np.float32))], "m1")

    async def _warm_up_recognition(self) -> None:
        transcriber = await self.transcriber()
        silence = np.zeros(RECOGNITION_RATE, np.float32)
        await transcriber.transcribe(silence, TranscribeOptions())  # This stops at the VAD.
        await transcriber.recognizer.recognize(silence, TranscribeOptions(), priority=0)
