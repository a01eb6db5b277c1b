"""SRT and WebVTT. Whatever a cue says is shown as text, never read as markup."""

import html
from collections.abc import Iterable, Iterator

import regex

from speechkit.formats.cues import Cue, one_line, speaker_prefix

_WORD_JOINER = "\u2060"
# SRT has no escapes. An invisible character breaks up tags, entities, arrows and ASS codes.
_INSIDE_SRT_MARKUP = regex.compile(r"(?<=[<\\])|(?<=&)(?=#?\w+;)|(?<=--)(?=>)")
# Players built on libass hide whatever is between real braces.
_BRACE_LOOKALIKES = str.maketrans("{}", "❴❵")


def to_srt(cues: Iterable[Cue]) -> str:
    blocks = []
    for number, (cue, text) in enumerate(_with_text(cues), start=1):
        text = _INSIDE_SRT_MARKUP.sub(_WORD_JOINER, speaker_prefix(cue.speaker) + text)
        blocks.append(f"{number}\n{_timing(cue, ',')}\n{text.translate(_BRACE_LOOKALIKES)}\n\n")
    return "".join(blocks)


def to_vtt(cues: Iterable[Cue], language: str | None = None) -> str:
    blocks = [f"WEBVTT\nLanguage: {language}\n\n" if language else "WEBVTT\n\n"]
    for cue, text in _with_text(cues):
        name = one_line(cue.speaker or "")
        voice = f"<v {_escape_vtt(name)}>" if name else ""
        text = _escape_vtt(text)
        text = f"<lang {cue.language}>{text}</lang>" if cue.language else text
        blocks.append(f"{_timing(cue, '.')}\n{voice}{text}\n\n")
    return "".join(blocks)


def _with_text(cues: Iterable[Cue]) -> Iterator[tuple[Cue, str]]:
    """Each cue that says something, with its text rid of blank lines, which would end it."""
    for cue in cues:
        if lines := [line for line in map(one_line, cue.text.splitlines()) if line]:
            yield cue, "\n".join(lines)


def _escape_vtt(text: str) -> str:
    # Some players obey ASS codes in WebVTT too.
    return html.escape(text, quote=False).replace("\\", f"\\{_WORD_JOINER}")


def _timing(cue: Cue, decimal_mark: str) -> str:
    return f"{_timestamp(cue.start, decimal_mark)} --> {_timestamp(cue.end, decimal_mark)}"


def _timestamp(time: float, decimal_mark: str) -> str:
    seconds, milliseconds = divmod(round(time * 1000), 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{milliseconds:03}"
