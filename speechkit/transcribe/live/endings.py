"""How long to wait in a pause, by how finished the speech before it sounds and reads."""

import math
from dataclasses import dataclass

import regex

from speechkit.core.protocols import TurnModel
from speechkit.core.transcript import Transcript

FINISHED = 0.5
FINISHED_WITH_FULL_STOP = 0.3
"""The model's probabilities above which a turn sounds finished."""
STOP_WEIGHT, FINISHED_LOG_ODDS = 5, 4
"""For adding the recognizer's log odds of its full stop to the model's."""
SURE_WORD, GUESSED_WORD = 0.9, 0.25
LEAST_CONFIDENCE = 0.4
"""Below it, a transcript's punctuation means nothing."""

_FULL_STOP = regex.compile(r"""(?r)(?<!\.)\p{Sentence_Terminal}[\p{Pe}\p{Pf}"']*\Z""")
_FORMATTED = regex.compile(r"[\p{Lu}\p{Terminal_Punctuation}]")
_FIGURE = regex.compile(r"(?r)\d\Z")
_TRAILS_OFF = regex.compile(r"(?r)(?:[,;:،、，…–—-]|\.\.)\Z")
# Whisper often puts a full stop after these too.
_ENGLISH_LEAD_IN = regex.compile(
    r"(?r)\b(?:[Uu][mh]m*|[Ee]rm?|a|an|the|my|your|our|their|and|or|but|because|if|than)\.?\Z"
)


@dataclass(frozen=True)
class Endings:
    model: TurnModel
    doubtful_seconds: float
    unfinished_seconds: float

    def wait(self, probability: float, transcript: Transcript) -> float:
        """The silence that ends the turn, or 0 if it is finished. `probability` is the model's."""
        text = transcript.text if (transcript.confidence or 1) >= LEAST_CONFIDENCE else ""
        is_english = transcript.language in ("en", None)
        if _TRAILS_OFF.search(text) or (is_english and _ENGLISH_LEAD_IN.search(text)):
            return self.unfinished_seconds
        if _FULL_STOP.search(text):
            return 0 if _is_true_stop(probability, transcript) else self.doubtful_seconds
        # Some recognizers never punctuate, and Whisper seldom does after a number.
        if not _FORMATTED.search(text) or _FIGURE.search(text):
            return 0 if probability > FINISHED else self.doubtful_seconds
        return self.doubtful_seconds if probability > FINISHED else self.unfinished_seconds


def _is_true_stop(probability: float, transcript: Transcript) -> bool:
    """Whisper ends two in five broken sentences with a full stop, but is less sure of those."""
    if not (tokens := transcript.segments[-1].logprobs):
        return probability > FINISHED_WITH_FULL_STOP
    *words, stop = (math.exp(token.logprob) for token in tokens[-3:])
    # It writes a filler or a broken word as some other word, which it is far from sure of.
    if len(words) == 2 and words[0] > SURE_WORD and words[1] < GUESSED_WORD:
        return False
    return _log_odds(probability) + STOP_WEIGHT * _log_odds(stop) > FINISHED_LOG_ODDS


def _log_odds(probability: float) -> float:
    probability = min(max(probability, 0.001), 0.999)
    return math.log(probability / (1 - probability))
