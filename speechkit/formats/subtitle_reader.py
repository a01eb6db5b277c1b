"""Reads SRT and WebVTT as words to speak, with their times and speakers.

FFmpeg and the subtitle libraries skip a cue that they cannot parse, or drop its voice tags.
"""

import html
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise

import regex

from speechkit.core.declaration import show
from speechkit.core.errors import InvalidRequestError
from speechkit.core.threads import checked
from speechkit.core.transcript import Segment
from speechkit.formats.cues import one_line
from speechkit.formats.limits import MAX_ELEMENTS, check_elements, count_tags
from speechkit.text.clean import normalized, without_colours
from speechkit.text.languages import language_code
from speechkit.text.length import is_speakable, spoken_length
from speechkit.text.words import join_texts

SUBTITLE_SUFFIXES = (".srt", ".vtt")

_TIME = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,9}))?"
_TIMING = regex.compile(rf"{_TIME}\s*+-->\s*+{_TIME}(?:\s.*)?")
_NEARLY_TIMING = regex.compile(r"-?\d[\w:.,]*+\s*+[\-–—→=]++\s?>|\d++:\d++:\d[\d.,]*+\W++\d++:\d")
_START = regex.compile(rf"\s*+(?:WEBVTT(?!\S)|(?:\d++\s++)?{_TIME}\s*+-->)")
_ASIDE = regex.compile(r"(?:WEBVTT|NOTE)(?!\S)|(?:STYLE|REGION)\Z")
_HEADER_LANGUAGE = regex.compile(r"(?i)language:\s*+(.+)")
_VOICE = regex.compile(r"<v(?:\.[^\s<>]*+)?\s++([^<>]++)>")
_LANGUAGE = regex.compile(r"<lang\s++([^<>]++)>")
_WORD_TIME = regex.compile(rf"<{_TIME}>")
_MARKUP = regex.compile(
    rf"(?i)<rt>[^<]*+|</?(?:[biusvc]|br|em|strong|span|font|lang|ruby|rt)(?:[.\s/][^<>]*+)?>"
    rf"|{_WORD_TIME.pattern}|\{{\\[^{{}}]*+\}}|[♪♫]"
)
_NAME = r"\p{Lu}[\w.'’\-]{0,30}(?: [\p{Lu}\d#][\w.'’\-]{0,30}){0,3}"
_LABEL = regex.compile(rf"(?|\[({_NAME})\]:?|({_NAME})(?: \([^()]*+\))? ?:)(?:\s++|\Z)")
_NEW_TURN = regex.compile(r"(?:[\-–—](?!\d)|>>)\s*+")
_DESCRIPTION = regex.compile(r"\[[^\[\]]*+\]|\A\([^()]*+\)\Z")


@dataclass(frozen=True)
class Subtitles:
    cues: list[Segment]
    """The cues by start time. Each has one speaker, and its language if the file gives it."""
    warnings: list[str]


@dataclass
class _RawCue:
    start: float
    end: float
    rows: list[str] = field(default_factory=list)


@dataclass
class _CueLine:
    text: str
    speaker: str | None = None
    language: str | None = None


def is_subtitles(text: str) -> bool:
    return _START.match(text) is not None


def read_subtitles(text: str, name: str, max_elements: int = MAX_ELEMENTS) -> Subtitles:
    check_elements(max(map(text.count, "\r\n")) + count_tags(text), max_elements, name)
    text = normalized("NFC", without_colours(text))
    rows = [row.strip().strip("\ufeff\x1a") for row in regex.split(r"\r\n?|\n", text)]
    blocks, header = _blocks(rows, name)
    if not blocks:
        raise InvalidRequestError(
            f"{name} has no SRT or WebVTT cues, which start with their times."
        )
    if _WORD_TIME.search(text):
        _drop_rolled_up(blocks)
    given = next((found[1] for row in header if (found := _HEADER_LANGUAGE.match(row))), None)
    language = _language(given, name)
    turns = [list(_turns(block, name)) for block in blocks]
    if not _VOICE.search(text):
        _read_labels(turns)
    cues, described = list[Segment](), list[str]()
    for block, own in zip(blocks, turns, strict=True):
        for turn in checked(own):
            described += _DESCRIPTION.findall(turn.text)
            turn.text = one_line(_DESCRIPTION.sub(" ", turn.text))
            turn.language = turn.language or language
        cues += _timed(block, [turn for turn in own if is_speakable(turn.text)])
    warning = "Descriptions in brackets, such as {}, were not spoken ({:,} in all)."
    warnings = [warning.format(show(first), len(described)) for first in described[:1]]
    return Subtitles(sorted(cues, key=lambda cue: cue.start), warnings)


def _blocks(rows: list[str], name: str) -> tuple[list[_RawCue], list[str]]:
    """Returns the cues, and the rows of the header and notes. Blank rows are not relied on."""
    blocks, asides, is_aside = list[_RawCue](), list[str](), False
    if not (filled := [(index, row) for index, row in enumerate(rows) if row]):
        return blocks, asides
    is_vtt, is_numbered = filled[0][1].startswith("WEBVTT"), filled[0][1].isdecimal()
    for (index, row), (next_index, after) in checked(pairwise([*filled, (0, "")])):
        location, is_first = f"{name}, line {index + 1}", not (index and rows[index - 1])
        is_aside = bool(is_vtt and _ASIDE.match(row)) if is_first else is_aside
        is_identifier = (is_numbered and row.isdecimal()) or (
            is_first and next_index == index + 1 and (is_vtt or row.isdecimal())
        )
        if timing := _TIMING.fullmatch(row):
            blocks.append(_RawCue(_seconds(timing.groups()[:4]), _seconds(timing.groups()[4:])))
            if blocks[-1].end < blocks[-1].start:
                raise InvalidRequestError(f"{location}: the cue ends before it starts.")
            is_aside = False
        elif _NEARLY_TIMING.match(row) and not is_aside:
            raise InvalidRequestError(
                f"{location}: {show(row)} are not a cue's times. "
                "Write them as in 00:01:02.500 --> 00:01:04.000."
            )
        elif is_aside:
            asides.append(row)
        elif is_identifier and (_TIMING.fullmatch(after) or _NEARLY_TIMING.match(after)):
            continue
        elif blocks:
            blocks[-1].rows.append(row)
        elif any(map(_TIMING.fullmatch, rows)):
            raise InvalidRequestError(f"{location}: {show(row)} is before any cue.")
        else:
            break
    return blocks, asides


def _seconds(parts: tuple[str | None, ...]) -> float:
    hours, minutes, seconds, fraction = (part or "0" for part in parts)
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")


def _language(given: str | None, name: str) -> str | None:
    code = language_code(given or "")
    if given and not code and given != "mul":
        raise InvalidRequestError(f"{name} names {show(given)}, which is not a language.")
    return code or given


def _drop_rolled_up(blocks: list[_RawCue]) -> None:
    """Automatic captions show each row again above the next."""
    last = ""
    for block in checked(blocks):
        rows, plain = block.rows, [one_line(_MARKUP.sub("", row)) for row in block.rows]
        if rows and plain[0] == last and not _WORD_TIME.search(rows[0]):
            block.rows = rows[1:]
        last = plain[-1] if plain else last


def _turns(block: _RawCue, name: str) -> Iterator[_CueLine]:
    """A row starts a turn with a voice tag, a dash, or what may be a name."""
    speaker = language = None
    texts: list[str] = []
    for row in block.rows:
        for index, piece in enumerate(checked(_VOICE.split(row))):
            text = "" if index % 2 else _plain(piece)
            starts_turn = index % 2 or _NEW_TURN.match(text) or _LABEL.match(text)
            if starts_turn and texts:
                yield _CueLine(join_texts(texts), speaker, language)
                texts = []
            if index % 2:
                speaker, language = _plain(piece), None
            elif tag := _LANGUAGE.search(piece):
                language = _language(tag[1].strip(), name)
            dash = _NEW_TURN.match(text)
            texts += filter(None, [text[dash.end() :] if dash else text])
    if texts:
        yield _CueLine(join_texts(texts), speaker, language)


def _plain(text: str) -> str:
    spaced = regex.sub(r"(?i:<br\s*+/?>)|\\[Nh]", " ", text)
    return one_line(html.unescape(_MARKUP.sub("", spaced)).replace("\u2060", ""))


def _read_labels(blocks: list[list[_CueLine]]) -> None:
    """ "Note: ..." looks like "Ada: ...", so a name must recur, or most cues must have one."""
    turns = [turn for own in blocks for turn in own]
    labels = [_LABEL.match(turn.text) for turn in checked(turns)]
    found = list(filter(None, labels))
    counts = Counter(label[1] for label in found if ":" in label[0])
    is_labelled = len(found) > len(turns) / 2 and len(turns) > 1
    speaker = None
    for turn, label in zip(turns, labels, strict=True):
        if label and (is_labelled or counts[label[1]] > 1):
            is_description = ":" not in label[0] and label.end() == len(turn.text)
            if not is_description:
                speaker, turn.text = label[1], turn.text[label.end() :]
        turn.speaker = speaker


def _timed(block: _RawCue, turns: list[_CueLine]) -> Iterator[Segment]:
    """The speakers of one cue share its time by their words."""
    merged = [
        _CueLine(join_texts(turn.text for turn in checked(run)), *voice)
        for voice, run in groupby(turns, lambda turn: (turn.speaker, turn.language))
    ]
    marks = [0.0, *accumulate(spoken_length(turn.text) for turn in checked(merged))]
    for turn, span in zip(merged, pairwise(marks), strict=True):
        start, end = (block.start + (block.end - block.start) * at / marks[-1] for at in span)
        yield Segment(turn.text, start, end, speaker=turn.speaker, language=turn.language)
