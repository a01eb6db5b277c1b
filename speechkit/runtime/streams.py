"""Streamed speech and transcripts, as callers outside the loop see it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import numpy as np

from speechkit.core.bridge import Bridge, Stream
from speechkit.core.speech import Samples
from speechkit.core.transcript import Segment, Transcript
from speechkit.runtime.text_feed import TextFeed
from speechkit.speak.result import SpeechReport, SpokenPart
from speechkit.speak.script import Mark


class SpeechStream(Stream[Samples]):
    """Chunks of samples. `report` has the sample rate from the first chunk on."""

    def __init__(
        self,
        bridge: Bridge,
        source: AsyncGenerator[Samples | SpokenPart | Mark, None],
        report: SpeechReport,
        feed: TextFeed | None = None,
    ) -> None:
        super().__init__(bridge, _audio_only(source))
        self.report = report
        self._feed = feed

    async def __anext__(self) -> Samples:
        if self._feed is not None:
            self._feed.loop = asyncio.get_running_loop()
        return await super().__anext__()


class TranscriptStream(Stream[Segment]):
    """Segments in order. Their texts are the deltas of `transcript.text`."""

    def __init__(
        self, bridge: Bridge, source: AsyncGenerator[Segment, None], transcript: Transcript
    ) -> None:
        super().__init__(bridge, source)
        self.transcript = transcript


async def _audio_only(
    source: AsyncGenerator[Samples | SpokenPart | Mark, None],
) -> AsyncGenerator[Samples, None]:
    async with aclosing(source):
        async for item in source:
            if isinstance(item, np.ndarray):
                yield item
