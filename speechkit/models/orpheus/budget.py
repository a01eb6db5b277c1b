"""How much text fits one generation, and how long a generation may run."""

import math

from speechkit.core.speech import NEVER_SPLIT_BELOW
from speechkit.models.orpheus.vocabulary import FRAME_TOKENS, TOKENS_PER_SECOND
from speechkit.text.length import SLOW_CHARACTERS_PER_SECOND, spoken_length

TOKENS_PER_CHARACTER = TOKENS_PER_SECOND / SLOW_CHARACTERS_PER_SECOND
FILL = 0.7
"""The share of its tokens that a part may need, when spoken slowly."""
TEXT_TOKENS_PER_CHARACTER = 2
"""A generous allowance for the part's own text in the context."""
LONGEST_PART = 200
"""The most characters in a part. Past this the model starts to skip words and jump back."""
SHORTEST_PART = 20
"""The fewest characters in a part, however low the cap. Cutting finer leaves single words."""
SMALLEST_ROOM = round(NEVER_SPLIT_BELOW * (TOKENS_PER_CHARACTER + 1))
"""The context that the longest unsplittable text needs, for its tokens and its speech."""

RUNAWAY_MIN_SECONDS = 6.0
RUNAWAY_SLACK_SECONDS = 2.0
RUNAWAY_FACTOR = 2.5
TRANSLATION_FACTOR = 2.0
"""A translation may be much longer than its source."""
TRANSLATION_GROWTH = 1.25
"""How much longer it usually is, at most."""


def fitting_size(max_new_tokens: int, free_context: int, translated: bool) -> float:
    """The longest text whose slow speech fills no more than FILL of the cap and of the context."""
    speech = TOKENS_PER_CHARACTER * (TRANSLATION_GROWTH if translated else 1)
    by_cap = FILL * min(max_new_tokens, free_context) / speech
    by_context = FILL * free_context / (speech + FILL * TEXT_TOKENS_PER_CHARACTER)
    return max(SHORTEST_PART, min(by_cap, by_context))


def runaway_tokens(text: str, translated: bool) -> int:
    """The length, in whole frames, at which a generation has surely left its text behind."""
    slow_seconds = spoken_length(text) / SLOW_CHARACTERS_PER_SECOND
    seconds = max(RUNAWAY_MIN_SECONDS, RUNAWAY_SLACK_SECONDS + RUNAWAY_FACTOR * slow_seconds)
    if translated:
        seconds *= TRANSLATION_FACTOR
    return math.ceil(seconds * TOKENS_PER_SECOND / FRAME_TOKENS) * FRAME_TOKENS
