"""Cuts a window where its language may change, and detects the language of each stretch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from speechkit.audio.vad import FRAME, frames_in
from speechkit.core.protocols import EncodedWindow
from speechkit.core.tasks import gather_or_cancel
from speechkit.core.thresholds import LanguageThresholds
from speechkit.core.transcript import LanguageProbs
from speechkit.transcribe.language.path import language_path
from speechkit.transcribe.language.prior import LanguagePrior
from speechkit.transcribe.windows import Window, runs

FrameSpan = tuple[int, int]
Encode = Callable[[Window], EncodedWindow]


@dataclass(frozen=True, eq=False)
class DetectedSpeech:
    window: Window
    encoded: EncodedWindow | None
    probs: LanguageProbs

    @property
    def seconds(self) -> float:
        return self.window.speech_duration


async def detect_languages(
    window: Window, encoded: EncodedWindow, encode: Encode, prior: LanguagePrior
) -> list[DetectedSpeech]:
    """The window in parts of one language each. `encoded` is the whole window's encoding."""
    limits = prior.thresholds
    spans = split_phrases(window, limits)
    if len(spans) == 1 and not encoded.reuses_encoding:
        return [DetectedSpeech(window, encoded, await encoded.detect())]
    by_phrase = await encoded.detect_parts([(first * FRAME, end * FRAME) for first, end in spans])
    if not any(by_phrase):  # The model finds no speech in it.
        return [DetectedSpeech(window, encoded, {})]
    lengths = [window.part(*span).speech_duration for span in spans]
    weighed = [(prior.weigh(*phrase), phrase[1]) for phrase in zip(by_phrase, lengths, strict=True)]
    path = language_path(weighed, limits.phrase_switch_cost, limits.phrase_tolerated_odds)
    groups = [[*run] for _, run in groupby(range(len(spans)), path.__getitem__)]

    async def detect_group(group: list[int]) -> DetectedSpeech:
        part, own, language = window, encoded, path[group[0]]
        if len(groups) > 1:
            own = encode(part := window.part(spans[group[0]][0], spans[group[-1]][1]))
        probs = mean_probs([by_phrase[i] for i in group], [lengths[i] for i in group])
        is_sure = probs.get(language, 0) >= limits.sure_probability
        # Languages blur into each other in a window, so a doubtful stretch is detected alone.
        if (not is_sure or prior.is_unsupported(language)) and [language] != [*prior.allowed]:
            probs = await own.detect()
        return DetectedSpeech(part, own, probs)

    return await gather_or_cancel(map(detect_group, groups))


def split_phrases(window: Window, limits: LanguageThresholds) -> list[FrameSpan]:
    """The window's frames, cut in pauses, with enough speech in each to tell its language by."""
    spans = runs(window.is_speech)
    least, most = frames_in(limits.min_phrase_seconds), frames_in(limits.max_phrase_seconds)
    while short := [
        index
        for index, (a, b) in enumerate(pairwise(spans))
        if min(window.is_speech[slice(*span)].sum() for span in (a, b)) < least
    ]:
        index = min(short, key=lambda index: spans[index + 1][0] - spans[index][1])
        spans[index : index + 2] = [(spans[index][0], spans[index + 1][1])]
    pieces = [piece for span in spans for piece in _divided(window, *span, most)]
    cuts = [(before[1] + after[0]) // 2 for before, after in pairwise(pieces)]
    return [*pairwise([0, *cuts, len(window.is_speech)])]


def _divided(window: Window, first: int, end: int, most: int) -> list[FrameSpan]:
    if end - first <= most:
        return [(first, end)]
    margin = (end - first) // 4
    cut = window.best_cut(first + margin, end - margin)
    return _divided(window, first, cut, most) + _divided(window, cut, end, most)


def mean_probs(by_phrase: Sequence[LanguageProbs], weights: Sequence[float]) -> LanguageProbs:
    mean: dict[str, float] = {}
    for probs, weight in zip(by_phrase, weights, strict=True):
        for code, probability in probs.items():
            mean[code] = mean.get(code, 0) + probability * weight / sum(weights)
    return mean
