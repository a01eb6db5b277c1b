"""Keywords for Whisper, which has only a prompt, and at times writes its prompt for any sound."""

import unicodedata
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import regex
from rapidfuzz import fuzz

from speechkit.core.options import TranscribeOptions
from speechkit.core.transcript import Recognition
from speechkit.models.whisper.vocabulary import Vocabulary
from speechkit.text.words import split_words

MOST_TOKENS = 100
"""Of a longer list, each window is prompted with those that are most like its words."""
LEAST_LIKENESS = 50
"""In percent of letters, between a keyword and the words that it takes the place of."""
LEAST_AGREEMENT = 70
"""Likewise between the whole texts. A prompt can also make Whisper leave out or invent words."""
TRIES = 2

_NOT_LETTERS = regex.compile(r"[^\p{L}\p{N}]+")


async def with_keywords(
    write: Callable[[TranscribeOptions], Awaitable[Recognition]],
    options: TranscribeOptions,
    vocabulary: Vocabulary,
) -> Recognition:
    """The window is written without them first, and that text says where they may stand."""
    plain_options = replace(options, keywords=())
    plain = await write(plain_options)
    keywords = _likeliest(options.keywords, plain.text, vocabulary) if plain.segments else []
    for _ in range(TRIES):
        if not keywords:
            break
        prompt = f"{(options.prompt or '').strip()} {', '.join(keywords)}."
        biased = await write(replace(plain_options, prompt=prompt))
        said, unsaid = judged(keywords, plain.text, biased.text)
        if not unsaid and not biased.truncated and _agree(plain.text, biased.text):
            is_better = any(biased.text.count(each) != plain.text.count(each) for each in keywords)
            return replace(biased, warnings=plain.warnings) if said or is_better else plain
        fewer = [each for each in keywords if each in said or (not said and each not in unsaid)]
        keywords = fewer if fewer != keywords else []
    return plain


def _likeliest(keywords: Sequence[str], text: str, vocabulary: Vocabulary) -> list[str]:
    """As many as fit, the likeliest last, where the prompt counts most."""
    letters, room = _letters(text), MOST_TOKENS
    chosen: list[str] = []
    for keyword in sorted(keywords, key=lambda each: -fuzz.partial_ratio(_letters(each), letters)):
        if (room := room - len(vocabulary.encode(f" {keyword},"))) < 0 and chosen:
            break
        chosen.append(keyword)
    return chosen[::-1]


def judged(keywords: Sequence[str], plain: str, biased: str) -> tuple[set[str], set[str]]:
    """The keywords that replace words like them, and those that stand where none such did."""
    said: set[str] = set()
    unsaid: set[str] = set()
    parts = {keyword: {*_words(keyword), _letters(keyword)} for keyword in keywords}
    for old, new in _changes(_words(plain), _words(biased)):
        for keyword in keywords:
            if written := [word for word in new if word in parts[keyword]]:
                (said if _could_be("".join(written), "".join(old)) else unsaid).add(keyword)
    return said - unsaid, unsaid


def _changes(plain: list[str], biased: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    for kind, a, b, c, d in SequenceMatcher(None, plain, biased, autojunk=False).get_opcodes():
        if kind != "equal":
            yield plain[a:b], biased[c:d]


def _could_be(keyword: str, heard: str) -> bool:
    if heard and _scripts(keyword).isdisjoint(_scripts(heard)):
        return True  # Letters cannot tell.
    compare = fuzz.partial_ratio if len(heard) > 2 * len(keyword) else fuzz.ratio
    return compare(keyword, heard) >= LEAST_LIKENESS


def _agree(plain: str, biased: str) -> bool:
    old, new = _words(plain), _words(biased)
    lost = max((len(a) - len(b) for a, b in _changes(old, new)), default=0)
    is_one_name = len(old) <= 3 and len(new) <= 3
    return lost <= 3 and (
        is_one_name or fuzz.ratio(*map(_letters, (plain, biased))) >= LEAST_AGREEMENT
    )


def _scripts(letters: str) -> set[str]:
    return {unicodedata.name(letter, " ").split(" ")[0] for letter in letters}


def _words(text: str) -> list[str]:
    return [letters for word in split_words(text) if (letters := _letters(word))]


def _letters(text: str) -> str:
    """Without case, marks and spaces."""
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKD", text.casefold()))
