"""Encodes speech for a reply: as it streams, or as a whole file on disk, so memory stays flat."""

import asyncio
import base64
import io
import tempfile
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import ExitStack, closing
from typing import IO, Any, BinaryIO, cast

import orjson
from starlette.responses import Response

from speechkit.audio.resample import Resampler
from speechkit.audio.write.encode import BLOCK_SAMPLES, StreamEncoder
from speechkit.audio.write.sinks import open_sink
from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.core.threads import on_thread
from speechkit.server.replies import Streamed

PLAIN_FORMATS = ("pcm", "wav", "mulaw", "alaw")
"""These take less time to encode than to hand to a thread."""
CHUNK_BYTES = 3 * 2**18
"""A multiple of three, so that the pieces of base64 can be joined."""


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


def spooled_file() -> IO[bytes]:
    """A temporary file, which stays in memory while it is short."""
    return tempfile.SpooledTemporaryFile(8 * CHUNK_BYTES)


async def encoded_file(
    chunks: AsyncIterable[Samples], format: str, sample_rate: int, bit_rate: int | None = None
) -> IO[bytes]:
    """Encode speech at OUTPUT_RATE into a temporary file, which its reply will close."""
    resampler = Resampler(OUTPUT_RATE, sample_rate)
    with ExitStack() as on_failure:
        file = on_failure.enter_context(spooled_file())
        sink = open_sink(
            cast(BinaryIO, file), format, sample_rate, seekable=True, bit_rate=bit_rate
        )
        with closing(sink):
            async for chunk in chunks:
                for start in range(0, len(chunk), BLOCK_SAMPLES):
                    block = chunk[start : start + BLOCK_SAMPLES]
                    await on_thread(lambda block: sink.write(resampler.push(block)), block)
            sink.write(resampler.flush())
        on_failure.pop_all()
    return file


def file_reply(file: IO[bytes], media_type: str, headers: dict[str, str]) -> Response:
    size = {"content-length": str(file.seek(0, io.SEEK_END))}
    return Streamed(b"", file_chunks(file), media_type, headers | size)


async def json_reply(
    file: IO[bytes], field: str, others: dict[str, Any], headers: dict[str, str]
) -> Response:
    """An object with the file in base64 as its `field`, and at least one other."""
    start = b'{%b:"' % orjson.dumps(field)
    end = b'",' + (await on_thread(orjson.dumps, others))[1:]
    size = len(start) + (file.seek(0, io.SEEK_END) + 2) // 3 * 4 + len(end)

    async def rest() -> AsyncGenerator[bytes, None]:
        with file:
            async for chunk in file_chunks(file):
                yield base64.b64encode(chunk)
        yield end

    return Streamed(start, rest(), "application/json", headers | {"content-length": str(size)})


async def file_chunks(file: IO[bytes]) -> AsyncGenerator[bytes, None]:
    """The file's bytes from its start, after which it is closed."""
    with file:
        file.seek(0)
        while chunk := await on_thread(file.read, CHUNK_BYTES):
            yield chunk
