"""Tells a voice's misreadings from a recognizer's errors, by comparing a transcript to a text."""

from collections.abc import Iterator
from dataclasses import dataclass

import jiwer
import regex
from rapidfuzz.distance import Levenshtein

from speechkit.core.thresholds import VerifyThresholds
from speechkit.text.languages import language_code
from speechkit.text.length import spoken_length
from speechkit.text.scoring import comparable_words
from speechkit.text.spoken.normalizer import Hint, Normalizer
from speechkit.text.spoken.wording import Wording

_FIGURE = regex.compile(r"\d++(?:[-:.,/ ]\d++)*+")
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGIT = rf"\b(?P<digit>{'|'.join(_DIGITS)})\b"
_RUN_OF_DIGITS = regex.compile(rf"{_DIGIT}(?:,? {_DIGIT})++")
_HEARD_FIGURE = regex.compile(r"(?<![\p{Sc}\d.,])\d++(?:(?:[\-.,]| |, )\d++)*+")
_SHORT_FORM = regex.compile(r"[b-df-hj-np-tv-xz]{1,4}")


@dataclass(frozen=True)
class Misreading:
    written: str
    heard: str

    def __str__(self) -> str:
        if self.written and self.heard:
            return f"said {self.heard!r} for {self.written!r}"
        return f"skipped {self.written!r}" if self.written else f"added {self.heard!r}"


@dataclass(frozen=True)
class Mismatch:
    score: float
    """The share of the text's letters that were heard right, less any that were added."""
    misreadings: tuple[Misreading, ...]


def as_spoken(heard: str, language: str | None, text: str) -> Wording:
    """The transcript in words, since recognizers write "$5M" for three of them.

    Digits that the voice's `text` has one by one are read so.
    """
    runs = [
        "".join(str(_DIGITS.index(word)) for word in run.captures("digit"))
        for run in _RUN_OF_DIGITS.finditer(text)
    ]
    hints = [
        Hint(*figure.span(), kind="digits")
        for figure in _HEARD_FIGURE.finditer(heard)
        if (digits := regex.sub(r"\D", "", figure[0])) in runs
        or (len(digits) > 2 and any(digits in run for run in runs))
    ]
    return Normalizer()(heard, language_code(language or "en"), hints=hints)


def compare(
    text: str, heard: str, language: str | None, limits: VerifyThresholds = VerifyThresholds()
) -> Mismatch:
    if regex.sub(r"\D", "", text) == regex.sub(r"\D", "", heard):  # However they are grouped.
        text, heard = _FIGURE.sub(" 0 ", text), _FIGURE.sub(" 0 ", heard)
    said, got = comparable_words(text, language), comparable_words(heard, language)
    stretches = ((" ".join(a), " ".join(b)) for a, b in _differences(said, got))
    misreadings = tuple(Misreading(a, b) for a, b in stretches if _is_misreading(a, b, limits))
    ours, theirs = "".join(said), "".join(got)
    edits = Levenshtein.distance(ours, theirs)
    # A chance "the" in common cuts an invention into stretches that are each too short to tell.
    if not misreadings and len(said) > 1 and _is_invented(ours, theirs, limits):
        misreadings = (Misreading(" ".join(said), " ".join(got)),)
    return Mismatch(max(0.0, 1 - edits / max(1, len(ours))), misreadings)


def _differences(said: list[str], heard: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Each stretch between words that agree."""
    a = b = 0
    if said and heard:
        for chunk in jiwer.process_words(" ".join(said), " ".join(heard)).alignments[0]:
            if chunk.type == "equal":
                yield said[a : chunk.ref_start_idx], heard[b : chunk.hyp_start_idx]
                a, b = chunk.ref_end_idx, chunk.hyp_end_idx
    yield said[a:], heard[b:]


def _is_misreading(said: str, heard: str, limits: VerifyThresholds) -> bool:
    ours, theirs = said.replace(" ", ""), heard.replace(" ", "")
    lengths = spoken_length(ours), spoken_length(theirs)
    gap = abs(lengths[0] - lengths[1])
    if not (ours and theirs):
        return bool(ours or theirs)
    short, full = sorted((ours, theirs), key=len)
    if _SHORT_FORM.fullmatch(short) and regex.match(".*".join(short), full):  # km, St, mph
        return False
    is_resized = gap >= limits.min_misread_letters and (
        said.count(" ") != heard.count(" ") or gap >= limits.misread_length_share * max(lengths)
    )
    return is_resized or _is_invented(ours, theirs, limits)


def _is_invented(said: str, heard: str, limits: VerifyThresholds) -> bool:
    length = max(spoken_length(said), spoken_length(heard))
    wrong, rules = Levenshtein.normalized_distance(said, heard), limits.invented_letters_and_share
    return any(length >= least and wrong > share for least, share in rules)
