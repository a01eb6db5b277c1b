"""A transcript in the words that a voice is given. Recognizers write "$5M" for its three words."""

import regex

from speechkit.core.transcript import Transcript, Word
from speechkit.speak.timing import typed_words
from speechkit.text.languages import language_code
from speechkit.text.spoken.normalizer import Hint, Normalizer
from speechkit.text.spoken.wording import Wording

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGIT = rf"\b(?P<digit>{'|'.join(_DIGITS)})\b"
_RUN_OF_DIGITS = regex.compile(rf"{_DIGIT}(?:,? {_DIGIT})++")
_FIGURE = regex.compile(r"(?<![\p{Sc}\d.,])\d++(?:(?:[\-.,]| |, )\d++)*+")


def as_spoken(heard: str, language: str | None, text: str) -> Wording:
    """The transcript in words. Digits that the voice's `text` has one by one are read so."""
    runs = [
        "".join(str(_DIGITS.index(word)) for word in run.captures("digit"))
        for run in _RUN_OF_DIGITS.finditer(text)
    ]
    hints = [
        Hint(*figure.span(), kind="digits")
        for figure in _FIGURE.finditer(heard)
        if (digits := regex.sub(r"\D", "", figure[0])) in runs
        or (len(digits) > 2 and any(digits in run for run in runs))
    ]
    return Normalizer()(heard, language_code(language or "en"), hints=hints)


def words_as_spoken(heard: Transcript, text: str) -> list[Word]:
    wording = as_spoken("".join(word.text for word in heard.words), heard.language, text)
    return typed_words(wording.reversed(), heard.words) if wording.changes else heard.words
