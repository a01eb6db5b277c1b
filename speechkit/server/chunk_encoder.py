"""Encodes speech as it streams, without holding up the server's loop."""

import asyncio

from speechkit.audio.resample import Resampler
from speechkit.audio.write.encode import StreamEncoder
from speechkit.core.speech import OUTPUT_RATE, Samples

PLAIN_FORMATS = ("pcm", "wav", "mulaw", "alaw")
"""These take less time to encode than to hand to a thread."""


class ChunkEncoder:
    """One stream's encoder. A hang-up does not close it, since a thread may still be inside it."""

    def __init__(self, format: str, sample_rate: int, bit_rate: int | None = None) -> None:
        self._is_plain = format in PLAIN_FORMATS
        self._encoder = StreamEncoder(format, sample_rate, bit_rate)
        self._resampler = Resampler(OUTPUT_RATE, sample_rate)

    async def push(self, samples: Samples) -> bytes:
        if self._is_plain:
            return self._convert(samples)
        return await asyncio.to_thread(self._convert, samples)

    def catch_up(self) -> bytes:
        """Encode what the resampler holds. Call it in a silence, after which more may come late."""
        return self._encoder.push(self._resampler.flush())

    def finish(self) -> bytes:
        return self.catch_up() + self._encoder.finish()

    def _convert(self, samples: Samples) -> bytes:
        return self._encoder.push(self._resampler.push(samples))
