"""Which known name a misspelled one stands for."""

import re
import unicodedata
from collections.abc import Iterable

from rapidfuzz.distance import OSA

SHORT_WORD = 4
LETTERS_FOR_TWO_TYPOS = 8


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """The closest name that is only a typo away. Case, accents and separators do not count."""
    given = "".join(_words(name))
    edits = {each: OSA.distance(given, "".join(_words(each)), score_cutoff=2) for each in known}
    near = (each for each, count in edits.items() if _is_typo(given, _words(each), count))
    return min(near, key=edits.__getitem__, default=None)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKD", name.casefold()))


def _is_typo(given: str, words: list[str], edits: int) -> bool:
    meant = "".join(words)
    if len(meant) <= SHORT_WORD:  # Another letter makes it another word, as in mode and model.
        return edits <= 1 and len(given) > 1 and set(given.removesuffix("s")) <= set(meant)
    if edits == 2 and len(meant) >= LETTERS_FOR_TWO_TYPOS:
        # So do two more letters (language_id), or two changes to a short word (min_new_tokens).
        keeps_short_words = all(word in given for word in words if len(word) <= SHORT_WORD)
        return len(given) < len(meant) + 2 and keeps_short_words
    return edits <= 1
