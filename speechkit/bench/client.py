"""One request, recorded as a timeline."""

import asyncio
import errno
import struct
from time import perf_counter

import aiohttp

from speechkit.bench.report import OUT_OF_FILES
from speechkit.bench.statistics import StreamRecord
from speechkit.bench.target import Target
from speechkit.core.errors import EngineError, describe

NOT_SAMPLES = ("json", "html", "event-stream", "mpeg", "mp3", "aac", "ogg", "opus", "flac")
"""Content types whose bytes would pass for PCM and give figures that mean nothing."""
MAX_HEADER_BYTES = 1 << 20
COMPRESSED_MARKS = (b"ID3", b"OggS", b"fLaC")


def open_session(target: Target) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # A limit would queue requests here. Idle connections go before the server drops them,
        # since a request sent into that race would count as its error.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=1),
        headers={"Authorization": f"Bearer {target.api_key}"} if target.api_key else None,
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),  # A sticky cookie would pin all to one replica.
    )


async def record_reply(
    session: aiohttp.ClientSession,
    target: Target,
    text: str,
    *,
    origin: float,
    due: float,
    limit: float,
) -> StreamRecord:
    """Whatever goes wrong with the request is recorded in the stream, not raised."""
    stream = StreamRecord(due)
    try:
        async with (
            asyncio.timeout(limit),
            session.post(target.speech_url, json=target.body(text), allow_redirects=False) as reply,
        ):
            if reply.status != 200:
                said = (await reply.content.read(500)).decode(errors="replace")
                return StreamRecord(due, error=f"HTTP {reply.status}", detail=said)
            _check_headers(reply, target)
            meter = AudioMeter(target.sample_rate if target.format == "pcm" else None)
            async for data in reply.content.iter_any():
                if seconds := meter.push(data):
                    stream.chunks.append((perf_counter() - origin, seconds))
        if not stream.chunks:
            stream.error, stream.detail = "no audio", "The reply ended without a sample."
    except TimeoutError:
        stream.error, stream.detail = "timeout", f"The reply took over --timeout, {limit:g} s."
    except EngineError as error:
        stream.error, stream.detail = "wrong format", describe(error)
    except aiohttp.ClientConnectorError as error:
        stream.error = OUT_OF_FILES if error.errno == errno.EMFILE else "no connection"
        stream.detail = describe(error)
    except (aiohttp.ClientError, OSError) as error:
        stream.error, stream.detail = "broken stream", describe(error)
    return stream


def _check_headers(reply: aiohttp.ClientResponse, target: Target) -> None:
    if any(mark in reply.content_type for mark in NOT_SAMPLES):
        raise EngineError(f"The reply is {reply.content_type}, not {target.format}.")
    stated = reply.headers.get("x-sample-rate")
    if target.format == "pcm" and stated not in (None, str(target.sample_rate)):
        raise EngineError(f"The reply is at {stated} Hz. Give --sample-rate {stated}.")


class AudioMeter:
    """A reply that starts as WAV is WAV, whatever was asked for. Others are 16-bit mono PCM."""

    def __init__(self, pcm_rate: int | None) -> None:
        self._pcm_rate = pcm_rate
        self._head = b""
        self._bytes_a_second = 0

    def push(self, data: bytes) -> float:
        if self._bytes_a_second:
            return len(data) / self._bytes_a_second
        self._head += data
        if len(self._head) < 4:
            return 0
        if self._head.startswith(b"RIFF"):
            return self._skip_header()
        if self._pcm_rate is None:
            raise EngineError("The reply is not WAV.")
        if self._head.startswith(COMPRESSED_MARKS):
            raise EngineError("The reply is compressed audio, not PCM.")
        self._bytes_a_second = 2 * self._pcm_rate
        return len(self._head) / self._bytes_a_second

    def _skip_header(self) -> float:
        """The declared length of the audio is not read, since a stream cannot know it."""
        head, offset, byte_rate = self._head, 12, 0
        while offset + 8 <= len(head):
            name, size = struct.unpack_from("<4sI", head, offset)
            offset += 8
            if name == b"data":
                if not byte_rate:
                    raise EngineError("The WAV header gives no data rate.")
                self._bytes_a_second = byte_rate
                return (len(head) - offset) / byte_rate
            if name == b"fmt ":
                byte_rate = int.from_bytes(head[offset + 8 : offset + 12], "little")
            offset += size + size % 2
        if offset > MAX_HEADER_BYTES:
            raise EngineError("The WAV header does not end.")
        return 0
