"""Compares a transcript that was prompted with keywords with one that was not."""

import unicodedata
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

import regex
from rapidfuzz import fuzz

from speechkit.text.words import split_words

MIN_KEYWORD_SIMILARITY = 50
"""The least similarity, in percent of letters, of a keyword to the words that it replaces."""
MIN_TEXT_SIMILARITY = 70
"""The least similarity of the whole texts. A prompt can make a model drop or invent words."""
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{N}]+")


def check_keywords(keywords: Sequence[str], plain: str, biased: str) -> tuple[set[str], set[str]]:
    """The keywords that replace words like them, and those that stand where none such did."""
    said: set[str] = set()
    unsaid: set[str] = set()
    parts = {keyword: {*_words(keyword), bare_letters(keyword)} for keyword in keywords}
    for old, new in _changes(_words(plain), _words(biased)):
        for keyword in keywords:
            if written := [word for word in new if word in parts[keyword]]:
                (said if _could_be("".join(written), "".join(old)) else unsaid).add(keyword)
    return said - unsaid, unsaid


def _changes(plain: list[str], biased: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    for kind, a, b, c, d in SequenceMatcher(None, plain, biased, autojunk=False).get_opcodes():
        if kind != "equal":
            yield plain[a:b], biased[c:d]


def _could_be(keyword: str, replaced: str) -> bool:
    if replaced and _scripts(keyword).isdisjoint(_scripts(replaced)):
        return True  # Letters cannot tell.
    compare = fuzz.partial_ratio if len(replaced) > 2 * len(keyword) else fuzz.ratio
    return compare(keyword, replaced) >= MIN_KEYWORD_SIMILARITY


def texts_agree(plain: str, biased: str) -> bool:
    old, new = _words(plain), _words(biased)
    lost = max((len(a) - len(b) for a, b in _changes(old, new)), default=0)
    is_one_name = len(old) <= 3 and len(new) <= 3
    return lost <= 3 and (
        is_one_name or fuzz.ratio(*map(bare_letters, (plain, biased))) >= MIN_TEXT_SIMILARITY
    )


def _scripts(letters: str) -> set[str]:
    return {unicodedata.name(letter, " ").split(" ")[0] for letter in letters}


def _words(text: str) -> list[str]:
    return [letters for word in split_words(text) if (letters := bare_letters(word))]


def bare_letters(text: str) -> str:
    """Returns the text without case, marks and spaces."""
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKD", text.casefold()))
