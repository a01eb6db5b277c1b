"""How long to wait in a pause, by how finished the speech before it sounds and reads."""

import math
from dataclasses import dataclass

import regex

from speechkit.core.protocols import TurnModel
from speechkit.core.thresholds import TurnEndThresholds
from speechkit.core.transcript import Transcript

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

    def wait(self, prob: float, transcript: Transcript) -> float:
        """The silence that ends the turn, or 0 if it is finished. `prob` is the model's."""
        limits = self.model.thresholds
        sounds_ended = prob > limits.end_probability
        text = transcript.text if (transcript.confidence or 1) >= limits.min_confidence else ""
        is_english = transcript.language in ("en", None)
        if _TRAILS_OFF.search(text) or (is_english and _ENGLISH_LEAD_IN.search(text)):
            return self.unfinished_seconds
        if _FULL_STOP.search(text):
            return 0 if _is_true_stop(prob, transcript, limits) else self.doubtful_seconds
        # Some recognizers never punctuate, and Whisper seldom does after a number.
        if not _FORMATTED.search(text) or _FIGURE.search(text):
            return 0 if sounds_ended else self.doubtful_seconds
        return self.doubtful_seconds if sounds_ended else self.unfinished_seconds


def _is_true_stop(prob: float, transcript: Transcript, limits: TurnEndThresholds) -> bool:
    """Whisper ends two in five broken sentences with a full stop, but is less sure of those."""
    if not (tokens := transcript.segments[-1].logprobs):
        return prob > limits.end_probability_with_stop
    *words, stop = (math.exp(token.logprob) for token in tokens[-3:])
    # It writes a filler or a broken word as some other word, which it is far from sure of.
    follows_sure_word = len(words) == 2 and words[0] > limits.sure_word_probability
    if follows_sure_word and words[1] < limits.guessed_word_probability:
        return False
    return _log_odds(prob) + limits.stop_weight * _log_odds(stop) > limits.end_log_odds


def _log_odds(prob: float) -> float:
    prob = min(max(prob, 0.001), 0.999)
    return math.log(prob / (1 - prob))
