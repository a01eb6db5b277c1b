"""The words that show a text to be English."""

from collections.abc import Sequence

import regex

_WORDS = """about above after again against all always and another any anything are around ask asked
    away back because been before being below best better between big both bought buy call called
    came can can't cannot chapter children cost costs could daily day days did didn't does doesn't
    doing don't done down during each early eight enough every everything few first five found four
    free friday from get gets give given goes going gone good got great had have having hello help
    her here him his home hour hours how i'd i'll i'm i've if into it it's its just keep know last
    late later leave left less like little long look made make many meet might miss monday money
    month months more morning most much must near need never new next night not nothing now number
    of off often old once one only open opens other our out own paid pay people please price read
    ready really right said same saturday say says see send sent seven shall she should since some
    something soon speak start starts still stop such sunday take than thank thanks that that's the
    their them then there these they thing things think this those thought three through thursday
    time times today together told tomorrow tonight too took try tuesday two under until up upon
    use used very visit wait want wanted way wednesday week weeks welcome well went were what when
    where which while who why will with within without won't work world would year years yes
    yesterday yet you you're your"""

ENGLISH_WORDS = frozenset(_WORDS.split())
"""These are frequent in English, and rare in other languages."""
_SHARED = {
    "a", "an", "as", "at", "be", "by", "for", "he", "in", "is", "on", "or", "to", "was", "we",
}  # fmt: skip
_SPELLING = regex.compile(r"[a-z]*(?:[a-z]{3}(?:ed|ly|ness|ful)|ght[a-z]*|[a-z](?:ups|ggs))")


def english_evidence(words: Sequence[str]) -> int:
    """How many of these lower-case words look English. Shared ones count only beside others."""
    sure = sum(1 for word in words if word in ENGLISH_WORDS or _SPELLING.fullmatch(word[-20:]))
    return sure and sure + sum(1 for word in words if word in _SHARED or word.endswith("ing"))
