"""Which language's words a text's numbers get."""

from bisect import bisect_right
from dataclasses import dataclass

import regex

from speechkit.text.boundaries import SENTENCE
from speechkit.text.common_words import english_evidence
from speechkit.text.languages import READ_AS_ENGLISH, written_language

FEW_WORDS = 8
"""A text this short may show nothing of its language, and goes on in that of the text around it."""

_BY_THEIR_LETTERS = ("yo", "ig", "ha")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}'’]*+")


@dataclass(frozen=True)
class Languages:
    """Of each stretch of a text. None is unknown."""

    starts: list[int]
    codes: list[str | None]

    def at(self, place: int) -> str | None:
        return self.codes[bisect_right(self.starts, place) - 1]


def find_languages(
    text: str, asked: str | None, voice: str | None, around: str | None
) -> Languages:
    """The one that was asked for, else the voice's, else the text's own.

    A sentence that is plainly Yoruba, Igbo or Hausa is that, whatever the voice.
    """
    if asked or (voice and text.isascii()):
        return Languages([0], [asked or voice])
    starts = [0, *(found.end() for found in SENTENCE.finditer(text))]
    codes, ends = [], [*starts[1:], len(text)]
    sentences = [_telling_words(text[a:b]) for a, b in zip(starts, ends, strict=True)]
    shown = [written_language(" ".join(words)) for words in sentences]
    latest = next(filter(None, shown), around)
    for words, own in zip(sentences, shown, strict=True):
        latest = own or latest
        code = own or (latest if latest not in READ_AS_ENGLISH or _may_be_english(words) else None)
        codes.append(own if own in _BY_THEIR_LETTERS else voice or code)
    return Languages(starts, codes)


def _may_be_english(words: list[str]) -> bool:
    """Nearly every word of Yoruba, Igbo, Hausa and Swahili ends in a vowel or an n."""
    if english_evidence([word.lower() for word in words]):
        return True
    open_ended = sum(word[-1] in "aeioun" or not word.isascii() for word in words)
    return len(words) < FEW_WORDS and (len(words) < 2 or open_ended < 0.75 * len(words))


def _telling_words(sentence: str) -> list[str]:
    """Without names, if they alone have marks: "Adébáyọ̀ paid" is no Yoruba."""
    words = _WORD.findall(sentence)
    ordinary = [word for word in words if not (word[0].isupper() and len(word) > 2)]
    if ordinary and all(word.replace("’", "").isascii() for word in ordinary):
        return [word for word in words if word.replace("’", "").isascii()]
    return words
