"""Compares Orpheus's tuned path with the plain one, on the user's own weights."""

import time
from dataclasses import dataclass

from speechkit.check.round_trips import SENTENCES, WORST_WER, RoundTripResult
from speechkit.core.errors import SpeechKitError
from speechkit.kit import SpeechKit
from speechkit.text.scoring import word_error_rate


@dataclass(frozen=True)
class GreedyRun:
    token_ids: list[int]
    resyncs: int
    result: RoundTripResult


def greedy_run(kit: SpeechKit) -> GreedyRun:
    start = time.perf_counter()
    speech = kit.speak(SENTENCES[0], temperature=0)
    result = RoundTripResult("Tuned path" if kit.settings.tuned else "Plain path")
    result.real_time_factor = (time.perf_counter() - start) / speech.duration
    try:
        transcript = kit.transcribe(speech.encode(), language="en").text
        result.wer = word_error_rate([SENTENCES[0]], [transcript], "en")
    except SpeechKitError:
        result.notes.append("The words were not checked.")
    return GreedyRun(speech.token_ids, speech.report.resyncs, result)


def compare(tuned: GreedyRun, plain: GreedyRun) -> list[RoundTripResult]:
    """Returns both results. The tuned one fails if only the plain path says the text."""
    if tuned.token_ids == plain.token_ids:
        note = f"All {len(tuned.token_ids)} greedy tokens equal the plain path's."
    else:
        pairs = enumerate(zip(tuned.token_ids, plain.token_ids, strict=False))
        same = next(
            (i for i, (a, b) in pairs if a != b), min(len(tuned.token_ids), len(plain.token_ids))
        )
        note = (
            f"Greedy tokens leave the plain path's after {same}. The plain path misplaced "
            f"{plain.resyncs} tokens; if none, the cause is usually rounding."
        )
    tuned.result.notes.append(note)
    if (tuned.result.wer or 0) > WORST_WER >= (plain.result.wer or 0):
        tuned.result.outcome = "failed"
        tuned.result.notes.append("Only the plain path says the text: set SPEECHKIT_TUNED=false.")
    return [tuned.result, plain.result]
