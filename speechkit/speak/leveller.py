"""Brings each part to one loudness, so that voices and models match."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import numpy as np

from speechkit.audio.loudness import levelled
from speechkit.core.options import SpeechOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import PartSpeaker
from speechkit.core.speech import PartResult, Samples


class Leveller:
    """Stands in front of a synthesizer. A part's audio leaves only once it is whole."""

    def __init__(self, speaker: PartSpeaker, target: float) -> None:
        self.sample_rate = speaker.sample_rate
        self._speaker = speaker
        self._target = target

    async def synthesize(
        self, text: str, options: SpeechOptions, priority: Priority
    ) -> AsyncGenerator[Samples | PartResult, None]:
        chunks = []
        async with aclosing(self._speaker.synthesize(text, options, priority)) as source:
            async for item in source:
                if not isinstance(item, PartResult):
                    chunks.append(item)
                    continue
                if chunks:
                    whole = np.concatenate(chunks)
                    yield await asyncio.to_thread(levelled, whole, self.sample_rate, self._target)
                yield item
