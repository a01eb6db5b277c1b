"""The tags that ElevenLabs' clients put in plain text."""

from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import replace

import regex

from speechkit.formats.ssml import Break, is_ssml, read_ssml
from speechkit.speak.result import SpeechReport
from speechkit.speak.script import Pause, Say, Script
from speechkit.text.length import is_speakable

_BREAK = regex.compile(r"<break\b([^<>]{0,100}?)/?>")
_UNREAD = regex.compile(r"</?(?:speak|phoneme)\b[^<>]{0,300}>|</break>")


async def with_tags_read(script: Script, report: SpeechReport, is_timed: bool) -> Script:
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
