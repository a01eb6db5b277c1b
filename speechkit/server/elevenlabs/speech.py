"""Speaks a script for any of these routes, as encoded audio with its characters' times."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass, replace

import regex

from speechkit.core.bridge import pulled
from speechkit.core.speech import OUTPUT_RATE
from speechkit.formats.ssml import Break, is_ssml, read_ssml
from speechkit.kit import SpeechKit
from speechkit.server.audio_reply import ChunkEncoder
from speechkit.server.replies import require_all_words
from speechkit.speak.mode import STREAMED, SpeakMode
from speechkit.speak.result import SpeechReport
from speechkit.speak.script import Pause, Say, Script
from speechkit.speak.timed_speech import TimedChunk, Times, with_times
from speechkit.text.length import is_speakable
from speechkit.wire.elevenlabs.request import OutputFormat

PACKET_SAMPLES = OUTPUT_RATE // 2
"""Clients limit the size of a message, and of a line."""

_BREAK = regex.compile(r"<break\b([^<>]{0,100}?)/?>")
_UNREAD = regex.compile(r"</?(?:speak|phoneme)\b[^<>]{0,300}>|</break>")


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
    mode: SpeakMode = STREAMED,
) -> AsyncGenerator[TimedChunk, None]:
    script = _with_tags_read(script, report, is_timed)
    source = kit.runtime.speech.stream(script, report, mode)
    return pulled(kit.bridge, with_times(source, speed))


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


async def _with_tags_read(script: Script, report: SpeechReport, is_timed: bool) -> Script:
    """The script, with the tags that ElevenLabs' clients put in plain text obeyed or dropped."""
    async with aclosing(script):
        async for entry in script:
            if not isinstance(entry, Say) or (entry.role is None and is_ssml(entry.text)):
                yield entry
                continue
            if "<phoneme" in entry.text:
                report.warnings.add("A phoneme tag was ignored, and its word was read as usual.")
            for each in _pieces(replace(entry, is_announced=is_timed)):
                yield each


def _pieces(say: Say) -> Iterator[Say | Pause]:
    pieces = _BREAK.split(_UNREAD.sub("", say.text))
    for index, piece in enumerate(pieces):
        if index % 2:
            entries, _ = read_ssml(f"<speak><break{piece}/></speak>")
            yield from (Pause(each.seconds) for each in entries if isinstance(each, Break))
        elif piece == say.text or is_speakable(piece):
            yield replace(say, text=piece, whole=say.whole or ("" if say.role else say.text))
