"""Speaks a script for any of these routes, as encoded audio with its characters' times."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from speechkit.core.bridge import pulled
from speechkit.core.speech import OUTPUT_RATE
from speechkit.kit import SpeechKit
from speechkit.server.chunk_encoder import ChunkEncoder
from speechkit.server.elevenlabs.tags import with_tags_read
from speechkit.server.replies import require_all_words
from speechkit.speak.result import SpeechReport
from speechkit.speak.script import Script
from speechkit.speak.timed_speech import TimedChunk, Times, with_times
from speechkit.wire.elevenlabs.output_format import OutputFormat

PACKET_SAMPLES = OUTPUT_RATE // 2
"""Clients limit the size of a message, and of a line."""


@dataclass(frozen=True)
class Packet:
    audio: bytes
    times: Times | None = None


def speak(
    kit: SpeechKit,
    script: Script,
    speed: float,
    report: SpeechReport,
    *,
    is_timed: bool = True,
    is_whole: bool = False,
) -> AsyncGenerator[TimedChunk, None]:
    script = with_tags_read(script, report, is_timed)
    if is_whole:
        source = kit.runtime.stream_whole(script, report, resolved=True)
    else:
        source = kit.runtime.stream(script, report, live=True, resolved=True)
    return pulled(kit.bridge, with_times(source, speed))


def text_limit(is_whole: bool) -> str:
    return "max_text_characters" if is_whole else "max_stream_characters"


async def packets(
    chunks: AsyncGenerator[TimedChunk, None], format: OutputFormat, report: SpeechReport
) -> AsyncGenerator[Packet, None]:
    """Clients read no warnings, so a stream that lost words ends with an error."""
    encoder = ChunkEncoder(format.codec, format.sample_rate, format.bit_rate)
    async with aclosing(chunks):
        async for chunk in chunks:
            times = chunk.times
            for start in range(0, len(chunk.samples), PACKET_SAMPLES):
                if audio := await encoder.push(chunk.samples[start : start + PACKET_SAMPLES]):
                    yield Packet(audio, times)
                    times = None
            if (audio := encoder.catch_up() if chunk.ends_part else b"") or times:
                yield Packet(audio, times)
    if audio := encoder.finish():
        yield Packet(audio)
    require_all_words(report)
