"""Cuts a window where its language may change, and detects the language of each stretch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from speechkit.audio.vad import FRAME, FRAME_SECONDS
from speechkit.core.protocols import EncodedWindow
from speechkit.core.tasks import gather_or_cancel
from speechkit.core.transcript import LanguageProbs
from speechkit.transcribe.language.path import language_path
from speechkit.transcribe.language.prior import LanguagePrior
from speechkit.transcribe.windows import Window, runs

LEAST_PHRASE = round(1.5 / FRAME_SECONDS)
LONGEST_PHRASE = round(10 / FRAME_SECONDS)
"""A longer one is cut at its quietest, since a language can change with no pause at all."""
CUT_COST, TOLERANCE = 0.6, 1.5
"""Low, since a cut is undone if the stretches prove to be in one language."""
SURE = 0.9
"""Phrases that agree this well need no second look."""

FrameSpan = tuple[int, int]


@dataclass(frozen=True, eq=False)
class DetectedSpeech:
    window: Window
    encoded: EncodedWindow
    probs: LanguageProbs

    @property
    def seconds(self) -> float:
        return speech_seconds(self.window)


def speech_seconds(window: Window) -> float:
    return int(window.is_speech.sum()) * FRAME_SECONDS


async def detect_languages(
    window: Window,
    encoded: EncodedWindow,
    encode: Callable[[Window], EncodedWindow],
    prior: LanguagePrior,
) -> list[DetectedSpeech]:
    """They add up to the window, whose `encoded` this is."""
    spans = split_phrases(window)
    if len(spans) == 1 and not encoded.reuses_encoding:
        return [DetectedSpeech(window, encoded, await encoded.detect())]
    phrase_probs = await encoded.detect_parts(
        [(first * FRAME, end * FRAME) for first, end in spans]
    )
    if not any(phrase_probs):  # The model hears no speech in it.
        return [DetectedSpeech(window, encoded, {})]
    lengths = [speech_seconds(window.part(*span)) for span in spans]
    weighed = [
        (prior.weigh(*phrase), phrase[1]) for phrase in zip(phrase_probs, lengths, strict=True)
    ]
    path = language_path(weighed, CUT_COST, TOLERANCE)
    groups = [[*run] for _, run in groupby(range(len(spans)), path.__getitem__)]

    async def speech(group: list[int]) -> DetectedSpeech:
        part, own, language = window, encoded, path[group[0]]
        if len(groups) > 1:
            own = encode(part := window.part(spans[group[0]][0], spans[group[-1]][1]))
        probs = _mean([phrase_probs[i] for i in group], [lengths[i] for i in group])
        is_sure = probs.get(language, 0) >= SURE and not prior.is_unsupported(language)
        # Languages blur into each other in a window, so a doubtful stretch is heard by itself.
        if not is_sure and [language] != [*prior.allowed]:
            probs = await own.detect()
        return DetectedSpeech(part, own, probs)

    return await gather_or_cancel(map(speech, groups))


def split_phrases(window: Window) -> list[FrameSpan]:
    """The window's frames, cut in pauses, with enough speech in each to tell its language by."""
    spans = runs(window.is_speech)
    while short := [
        index
        for index, (a, b) in enumerate(pairwise(spans))
        if min(window.is_speech[slice(*span)].sum() for span in (a, b)) < LEAST_PHRASE
    ]:
        index = min(short, key=lambda index: spans[index + 1][0] - spans[index][1])
        spans[index : index + 2] = [(spans[index][0], spans[index + 1][1])]
    pieces = [piece for span in spans for piece in _within_longest(window, *span)]
    cuts = [(before[1] + after[0]) // 2 for before, after in pairwise(pieces)]
    return [*pairwise([0, *cuts, len(window.is_speech)])]


def _within_longest(window: Window, first: int, end: int) -> list[FrameSpan]:
    if end - first <= LONGEST_PHRASE:
        return [(first, end)]
    margin = (end - first) // 4
    cut = window.best_cut(first + margin, end - margin)
    return _within_longest(window, first, cut) + _within_longest(window, cut, end)


def _mean(phrase_probs: Sequence[LanguageProbs], weights: Sequence[float]) -> LanguageProbs:
    mean: dict[str, float] = {}
    for probs, weight in zip(phrase_probs, weights, strict=True):
        for code, probability in probs.items():
            mean[code] = mean.get(code, 0) + probability * weight / sum(weights)
    return mean
