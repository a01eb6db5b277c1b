"""The pipelines, over engines that load on demand. Everything here runs on the kit's loop."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import numpy as np

from speechkit.core.errors import NoAudioError
from speechkit.core.protocols import VoiceEncoder
from speechkit.core.settings import Settings
from speechkit.core.speech import Samples, Sampling, SpeechOptions
from speechkit.loading.lazy import Lazy
from speechkit.loading.speech import load_synthesizer
from speechkit.pipelines.enroll import Enroller
from speechkit.pipelines.speak import Speaker
from speechkit.pipelines.speech import Speech, SpeechReport, SpokenPart

WARM_UP_TOKENS = 35


class Pipelines:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.synthesizer = Lazy(lambda: load_synthesizer(settings))

    async def speaker(self) -> Speaker:
        return Speaker(await self.synthesizer.get(), self.settings)

    async def enroller(self) -> Enroller:
        return Enroller(await self.synthesizer.get(), self.settings)

    async def speak(self, text: str, options: SpeechOptions) -> Speech:
        return await (await self.speaker()).speak(text, options)

    async def stream(
        self, text: str, options: SpeechOptions, report: SpeechReport, *, live: bool
    ) -> AsyncGenerator[Samples | SpokenPart, None]:
        speaker = await self.speaker()
        async with aclosing(speaker.stream(text, options, report, live=live)) as items:
            async for item in items:
                yield item

    async def warm_up(self) -> None:
        if self.settings.tts_engine == "none":
            return
        speaker = await self.speaker()
        with suppress(NoAudioError):  # So few tokens need not hold a frame, without the grammar.
            sampling = Sampling(max_new_tokens=WARM_UP_TOKENS)
            await speaker.speak("Hello.", SpeechOptions(sampling=sampling))
        if isinstance(encoder := speaker.synthesizer, VoiceEncoder):
            await encoder.encode_voice([("", np.zeros(encoder.sample_rate // 4, np.float32))], "m1")

    def close(self) -> None:
        self.synthesizer.close()
