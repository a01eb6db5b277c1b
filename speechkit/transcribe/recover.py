"""Keeps the rule that speech is covered by words, or decoded again by itself, or reported."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import regex

from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.tasks import gather_flat
from speechkit.core.transcript import Abilities, Recognition, Segment, TimeSpan, Word
from speechkit.core.warnings import TimedWarning
from speechkit.text.length import is_speakable
from speechkit.transcribe.coverage import (
    has_segment_gap,
    may_lack_a_phrase,
    word_gaps,
    wordless_speech,
)
from speechkit.transcribe.language.tracker import LanguageSpan
from speechkit.transcribe.timing import fit_times
from speechkit.transcribe.windows import Window

REPEATS = regex.compile(r"(.{2,120}?)\1{3,}", regex.DOTALL)
MAX_OVERHANG_SECONDS = 0.2
"""Word times are rough, so a segment may reach this far into the speech past a cut."""
CUT_SHORT = "Words may be missing {}: the recognizer looped or ran out of tokens."
WORDLESS = (
    "Words may be missing {}: what sounds like speech gave few or none. It may be in a language "
    "that the recognizer lacks, or not be speech."
)


@dataclass(frozen=True)
class Decoding:
    """A span with what a recognizer wrote for it, timed from the span's start until `placed`."""

    span: LanguageSpan
    result: Recognition
    options: TranscribeOptions
    """The request's options as the recognizer takes them, before any word times were added."""
    abilities: Abilities

    @property
    def segments(self) -> list[Segment]:
        """The segments that have words, and that the model itself takes for speech."""
        limits = self.abilities.recovery_thresholds
        return [
            segment
            for segment in self.result.segments
            if is_speakable(segment.text)
            and (
                (segment.no_speech_prob or 0) <= limits.max_no_speech_prob
                or (segment.avg_logprob or 0) >= limits.min_avg_logprob
            )
        ]

    @property
    def words(self) -> list[Word]:
        """The words, if all have times. A translation's are not in the order of the speech."""
        if self.options.translate or not all(segment.words for segment in self.segments):
            return []
        return [word for segment in self.segments for word in segment.words]

    @property
    def length(self) -> int:
        return sum(len(segment.text) for segment in self.segments)

    def within(self, part: Window) -> "Decoding | None":
        """Its segments that lie in this part of its window, unless one reaches across the edge."""
        window = self.span.window
        start = part.start - window.start
        end, own = start + part.duration, []
        for segment in self.segments:
            first, last = segment.words[0].start, segment.words[-1].end
            inside = window.speech_seconds(max(first, start), min(last, end))
            if inside and window.speech_seconds(first, last) - inside > MAX_OVERHANG_SECONDS:
                return None
            if start <= (first + last) / 2 < end:
                own.append(segment.shifted(-start))
        result = replace(self.result, segments=tuple(own))
        return replace(self, span=self.span.within(part), result=result) if own else None

    def wordless_speech(self) -> list[TimeSpan]:
        """The speech that surely lacks words, or whose words were left out."""
        limits, kept = self.abilities.recovery_thresholds, self.segments
        dropped = (s for s in self.result.segments if is_speakable(s.text) and s not in kept)
        gaps = wordless_speech(self.words or kept, self.span.window, limits)
        return gaps or [(segment.start, segment.end) for segment in dropped]


Decode = Callable[[LanguageSpan, bool], Awaitable[list[Decoding]]]
"""Decodes a part by itself. The flag says whether it may be in another language than the whole."""


async def recover(
    whole: Decoding, decode: Decode, priority: Priority, retries: int = 0
) -> list[Decoding]:
    """The decoding, or if it may lack words and its parts do better, theirs.

    Each part's words come from one decoding, so that none is lost or doubled at a cut.
    """
    result, window, abilities = whole.result, whole.span.window, whole.abilities
    limits, supported = abilities.recovery_thresholds, abilities.supported_languages
    if result.truncated and result.token_cap and result.token_cap == whole.options.max_tokens:
        return [whole]  # The caller asked for the cut.
    gaps, is_doubtful = [], False
    if result.truncated:
        lacks_words = True
    elif words := whole.words:
        lacks_words = bool(gaps := word_gaps(words, window, limits))
    else:
        # In an unsupported language any text is sparse, and halving finds no right word.
        by_rate = supported is None or result.language in (None, *supported)
        lacks_words = has_segment_gap(whole.segments, window, limits, by_rate)
        is_doubtful = by_rate and may_lack_a_phrase(whole.segments, window, limits)
    if not (lacks_words or is_doubtful):
        return [whole]
    if not priority.may_retry:
        return [replace(whole, result=replace(result, may_lack_words=True, truncated=lacks_words))]
    # A model that names speakers would give each part's people new names.
    if retries == limits.max_retries or (whole.options.diarize and not result.truncated):
        return [whole]
    if len(windows := window.cut_around(gaps)) < 2:
        if window.duration < limits.min_halved_seconds:
            return [whole]
        windows, gaps = window.halves(), []

    async def again(part: Window) -> list[Decoding]:
        # Speech is often skipped for being in another language.
        is_suspect = not gaps or any(part.holds(window.start + sum(gap) / 2) for gap in gaps)
        if not is_suspect and (kept := whole.within(part)):
            return [kept]
        decodings = await decode(whole.span.within(part), is_suspect)
        return await gather_flat(recover(d, decode, priority, retries + 1) for d in decodings)

    parts = await gather_flat(map(again, windows))
    # Parts that find no more words still show where the gap is, and end the segments beside it.
    if whole.segments and any(part.wordless_speech() for part in parts):
        least_gain = -limits.min_gain_characters
    else:
        least_gain = 0 if gaps else limits.min_gain_characters
    gain = sum(part.length for part in parts) - whole.length
    return parts if result.truncated or gain > least_gain else [whole]


def placed(decoding: Decoding) -> Recognition:
    """The result on the recording's clock, with a warning for any speech that has no words."""
    result, window, abilities = decoding.result, decoding.span.window, decoding.abilities
    segments = [replace(s, speaker=window.speaker or s.speaker) for s in decoding.segments]
    if result.truncated:
        warnings = [TimedWarning.of(CUT_SHORT, 0, window.duration)]
        if abilities.recovery_thresholds.cuts_loops:
            segments = [*map(_without_loops, segments)]
    else:
        warnings = [TimedWarning.of(WORDLESS, *gap) for gap in decoding.wordless_speech()]
    fitted = fit_times(segments, window, abilities.word_time_thresholds)
    return replace(
        result,
        segments=tuple(s if decoding.options.word_times else replace(s, words=()) for s in fitted),
        warnings=(*result.warnings, *(each.shifted(window.start) for each in warnings)),
    )


def _without_loops(segment: Segment) -> Segment:
    text = REPEATS.sub(r"\1", segment.text)
    if text == segment.text:
        return segment
    words, rest = [], text
    for word in segment.words:
        if rest.startswith(word.text):
            words.append(word)
            rest = rest.removeprefix(word.text)
    return replace(segment, text=text, words=() if rest else tuple(words))
