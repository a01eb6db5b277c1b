"""The pipelines, over engines that load on demand. Everything here runs on the kit's loop."""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import numpy as np

from speechkit.core.errors import NoAudioError, describe
from speechkit.core.protocols import VoiceEncoder
from speechkit.core.settings import Settings
from speechkit.core.speech import Samples, Sampling, SpeechOptions
from speechkit.core.transcript import RECOGNITION_RATE, Segment, TranscribeOptions, Transcript
from speechkit.loading.lazy import Lazy
from speechkit.loading.recognition import load_recognizer
from speechkit.loading.speech import load_synthesizer
from speechkit.pipelines.enroll import Enroller
from speechkit.pipelines.listening import Recording
from speechkit.pipelines.speak import Speaker
from speechkit.pipelines.speech import Speech, SpeechReport, SpokenPart
from speechkit.pipelines.transcribe import Transcriber

logger = logging.getLogger(__name__)

WARM_UP_TOKENS = 35


class Pipelines:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.synthesizer = Lazy(lambda: load_synthesizer(settings))
        self.recognizer = Lazy(lambda: load_recognizer(settings))

    async def speaker(self) -> Speaker:
        return Speaker(await self.synthesizer.get(), self.settings)

    async def enroller(self) -> Enroller:
        return Enroller(await self.synthesizer.get(), self.settings, self.transcriber)

    async def speak(self, text: str, options: SpeechOptions) -> Speech:
        return await (await self.speaker()).speak(text, options)

    async def stream(
        self, text: str, options: SpeechOptions, report: SpeechReport, *, live: bool
    ) -> AsyncGenerator[Samples | SpokenPart, None]:
        speaker = await self.speaker()
        async with aclosing(speaker.stream(text, options, report, live=live)) as items:
            async for item in items:
                yield item

    async def transcriber(self) -> Transcriber:
        return Transcriber(await self.recognizer.get(), self.settings)

    async def transcribe(self, source: Recording, options: TranscribeOptions) -> Transcript:
        return await (await self.transcriber()).transcribe(source, options)

    async def stream_transcript(
        self, source: Recording, options: TranscribeOptions, transcript: Transcript
    ) -> AsyncGenerator[Segment, None]:
        transcriber = await self.transcriber()
        async with aclosing(transcriber.stream(source, options, transcript)) as segments:
            async for segment in segments:
                yield segment

    async def warm_up(self) -> None:
        """Load the engines in turn. With `auto`, speech goes on without a recognizer that fails."""
        speaks = self.settings.tts_engine != "none"
        if speaks:
            await self._warm_up_speech()
        if self.settings.asr_engine == "none":
            return
        try:
            await self._warm_up_recognition()
        except Exception as error:
            if self.settings.asr_engine != "auto" or not speaks:
                raise
            if self.recognizer.refusal is None:
                self.recognizer.close()
                self.recognizer.refusal = f"Transcription is unavailable. {describe(error)}"
                logger.warning("%s", self.recognizer.refusal)

    def close(self) -> None:
        self.synthesizer.close()
        self.recognizer.close()

    async def _warm_up_speech(self) -> None:
        speaker = await self.speaker()
        with suppress(NoAudioError):  # So few tokens need not hold a frame, without the grammar.
            sampling = Sampling(max_new_tokens=WARM_UP_TOKENS)
            await speaker.speak("Hello.", SpeechOptions(sampling=sampling))
        if isinstance(encoder := speaker.synthesizer, VoiceEncoder):
            await encoder.encode_voice([("", np.zeros(encoder.sample_rate // 4, np.float32))], "m1")

    async def _warm_up_recognition(self) -> None:
        transcriber = await self.transcriber()
        silence = np.zeros(RECOGNITION_RATE, np.float32)
        await transcriber.transcribe(silence, TranscribeOptions())  # This stops at the VAD.
        await transcriber.recognizer.recognize(silence, TranscribeOptions(), priority=0)
