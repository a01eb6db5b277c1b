"""Compare a transcript with what was said. Tone marks count; ways of writing do not."""

import unicodedata
from collections.abc import Sequence

import jiwer
import regex

from speechkit.core.errors import InvalidRequestError
from speechkit.text.clean import clean_text
from speechkit.text.languages import READ_AS_ENGLISH, language_code
from speechkit.text.length import EMOTION_TAG
from speechkit.text.numbers import spell_numbers, unify_english_readings
from speechkit.text.words import UNSPACED_LETTER

_APOSTROPHE = regex.compile(r"[’‘‛ʼʻ`´′＇]")
# Joiners, direction marks, emoji selectors and Arabic's stretching stroke.
_SHAPING = regex.compile(r"[\p{Cf}\p{Variation_Selector}ـ]")
_INITIALS = regex.compile(r"(?<![\w.'])\p{L}(?:\.\p{L})+\b")
_LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED_LETTER}]\p{{M}}*+"
_WORD = regex.compile(
    rf"(?V1)(?={UNSPACED_LETTER})\X|(?:{_LETTER})++(?:(?:'|(?<=\d)\.(?=\d))(?:{_LETTER})++)*+"
    r"|[%\p{Sc}]"
)
_ENGLISH_SHORT_FORMS = {
    "mr": "mister",
    "mrs": "missus",
    "dr": "doctor",
    "prof": "professor",
    "jr": "junior",
    "vs": "versus",
    "ok": "okay",
}


def comparable_words(text: str, language: str | None = None) -> list[str]:
    """The words, without case, punctuation or emotion tags, and with numbers spelled out.

    Without a language, numbers are read in English. In a script without spaces, each grapheme
    counts as a word.
    """
    code = (language_code(language) or language) if language else "en"
    text = _fold(EMOTION_TAG.sub(" ", text), code)
    text = _INITIALS.sub(lambda initials: initials[0].replace(".", ""), text)
    if code not in READ_AS_ENGLISH:
        return _WORD.findall(_fold(spell_numbers(text, code), code))
    words = _WORD.findall(spell_numbers(text, "en").replace("&", " and "))
    return unify_english_readings([_ENGLISH_SHORT_FORMS.get(word, word) for word in words])


def word_error_rate(
    references: Sequence[str], hypotheses: Sequence[str], language: str | None = None
) -> float:
    """All errors over all reference words, as a fraction. With no such words, the errors' count."""
    if isinstance(references, str) or isinstance(hypotheses, str):
        raise InvalidRequestError("references and hypotheses must be lists of texts.")
    if not references or len(references) != len(hypotheses):
        raise InvalidRequestError(
            "Scoring needs references, and a hypothesis for each: "
            f"got {len(references)} and {len(hypotheses)}."
        )
    said, heard = (
        [" ".join(comparable_words(text, language)) for text in texts]
        for texts in (references, hypotheses)
    )
    return float(jiwer.wer(said, heard))


def _fold(text: str, language: str) -> str:
    text = _APOSTROPHE.sub("'", _SHAPING.sub("", clean_text(text)))
    text = unicodedata.normalize("NFKC", text)
    if language in ("tr", "az"):
        text = text.replace("I", "ı")
    return unicodedata.normalize("NFC", text.replace("İ", "i").casefold())
