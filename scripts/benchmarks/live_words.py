"""Partial transcripts on the CPU default: a word's delay, their errors, and what they cost.

    python -m scripts.benchmarks.live_words CORPUS

Clips of one language are joined into turns of about 10 s, with no pause long enough to end them.
Each is spoken in real time, with partial results and without. A word's delay runs from its end, by
Whisper's times for the whole turn, to the delta that holds it.
"""

import argparse
import random
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from scripts.harness.realtime_call import HEARD, WORDS, call, first, reconfigure
from scripts.test_data.corpus import Clip, read_clips
from speechkit import SpeechKit
from speechkit.audio.vad import FRAME, VoiceDetector
from speechkit.core.options import TranscribeOptions
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Word
from speechkit.server.run import in_background
from speechkit.text.scoring import comparable_words, word_error_rate
from speechkit.text.words import split_words
from speechkit.transcribe.live.turn_detector import MAX_GAIN
from speechkit.transcribe.windows import runs

MARGIN_FRAMES = 4


class Outcome(NamedTuple):
    text: str
    delays: list[float]
    wait: float
    """From the end of the speech to the whole transcript."""


def without_long_pauses(samples: Samples) -> Samples:
    is_kept = np.zeros(len(samples), np.bool_)
    for start, end in runs(VoiceDetector(max_gain=MAX_GAIN).push(samples)):
        is_kept[max(0, start - MARGIN_FRAMES) * FRAME : (end + MARGIN_FRAMES // 2) * FRAME] = True
    return samples[is_kept]


def as_turns(clips: list[Clip], seconds: float) -> list[Clip]:
    turns: list[Clip] = []
    for clip in sorted(clips, key=lambda clip: clip.language):
        clip = clip._replace(samples=without_long_pauses(clip.samples))
        last = turns[-1] if turns and turns[-1].language == clip.language else None
        if last and len(last.samples) + len(clip.samples) / 2 < seconds * RATE:
            samples = np.concatenate([last.samples, clip.samples])
            turns[-1] = Clip(samples, f"{last.text} {clip.text}", clip.language)
        else:
            turns.append(clip)
    return turns


def speak(url: str, turn: Clip, words: list[Word], silence_ms: int) -> Outcome:
    audio = np.pad(turn.samples, (0, 2 * silence_ms * RATE // 1000))
    detection = {"type": "server_vad", "silence_duration_ms": silence_ms}
    arrivals = call(url, audio, RATE, {"type": "transcription", "turn_detection": detection}, HEARD)
    if (wait := first(arrivals, HEARD) - len(turn.samples) / RATE) < 0:
        raise RuntimeError("A pause ended the turn early. Give a longer --silence-ms.")
    deltas = [(at, event["delta"]) for at, event in arrivals if event["type"] == WORDS]
    text = arrivals[-1].event["transcript"]
    if "".join(delta for _, delta in deltas) != text:
        raise RuntimeError(f"The deltas do not add up to {text!r}.")
    times = [at for at, delta in deltas for _ in delta]  # For each character.
    sent = split_words(text)
    starts = accumulate(map(len, sent[:-1]), initial=0)
    sent_at = [times[start] for start in starts] if sent else []
    whole_keys = [comparable_words(word.text) for word in words]
    matcher = SequenceMatcher(
        None, [*map(tuple, whole_keys)], [tuple(comparable_words(word)) for word in sent], False
    )
    blocks = matcher.get_matching_blocks()
    delays = [sent_at[b + i] - words[a + i].end for a, b, size in blocks for i in range(size)]
    return Outcome(text, delays, wait)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--seconds", type=float, default=11, help="at which a turn takes no more")
    parser.add_argument("--languages", default="en", help="with commas")
    parser.add_argument("--silence-ms", type=int, default=500, help="that ends a turn")
    parser.add_argument("--shuffle", type=int, metavar="SEED", help="join them in another order")
    given = parser.parse_args()
    clips = [c for c in read_clips(given.corpus) if c.language in given.languages.split(",")]
    if given.shuffle is not None:
        random.Random(given.shuffle).shuffle(clips)
    turns, wholes = as_turns(clips, given.seconds), []
    sides: dict[bool, list[Outcome]] = {True: [], False: []}
    with SpeechKit(tts_engine="none") as kit, in_background(kit) as url:
        kit.warm_up()
        for turn in turns:
            timed = TranscribeOptions(word_times=True)
            wholes.append(
                whole := kit.bridge.call(kit.runtime.transcription.transcribe(turn.samples, timed))
            )
            for is_on, outcomes in sides.items():
                reconfigure(kit, partial_transcripts=is_on)
                outcomes.append(speak(url, turn, whole.words, given.silence_ms))
    said = [turn.text for turn in turns]
    seconds = median(len(turn.samples) / RATE for turn in turns)
    print(f"{len(turns)} turns of {seconds:.1f} s, with {len(' '.join(said).split())} words.")
    print(f"WER as files: {word_error_rate(said, [whole.text for whole in wholes]):.1%}")
    print("| Partial results | Median delay | 90th percentile | WER | Wait, median | Wait, mean |")
    for is_on, outcomes in sides.items():
        delays = np.percentile([delay for each in outcomes for delay in each.delays], [50, 90])
        errors = word_error_rate(said, [each.text for each in outcomes])
        waits = [each.wait for each in outcomes]
        print(
            f"| {'On' if is_on else 'Off'} | {delays[0]:.2f} s | {delays[1]:.2f} s | {errors:.1%} "
            f"| {median(waits):.2f} s | {np.mean(waits):.2f} s |"
        )


if __name__ == "__main__":
    main()
