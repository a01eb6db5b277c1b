"""The share of speech that goes to the right speaker, when their number is not given.

    python -m scripts.accuracy.speakers --real FOLDER...
    python -m scripts.accuracy.speakers CORPUS [--each 5] [--short-turns] [--sound telephone]

A FOLDER holds recordings with `turns` in a manifest.jsonl, or WAV and RTTM files. Each is scored
once more with the number given. CORPUS holds clips and a manifest.jsonl with `file`, `language`
and `speaker`. A conversation made of them has 2 to 5 speakers, two clips of each, in a random
order, with 0 to 0.8 s between them. With --short-turns, each speaker has one to four turns of 0.8
to 2.2 s. Only speech that the VAD finds, of one person at a time, is scored. No recognizer is run.
SPEECHKIT_SPEAKER_MODEL chooses the encoder.
"""

import argparse
import random
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from scripts.accuracy.channels import all_windows
from scripts.accuracy.thresholds import add_set_flag, changed
from scripts.test_data.conversations import (
    SOUNDS,
    Conversation,
    Turns,
    assemble,
    read_labelled,
    read_speakers,
    short_turns,
    whole_turns,
)
from speechkit import SpeechKit
from speechkit.core.options import TranscribeOptions
from speechkit.core.speech import Samples
from speechkit.core.thresholds import SpeakerThresholds
from speechkit.transcribe.diarize.turn_reader import TurnReader
from speechkit.transcribe.window_reader import WindowReader

SIZES = (2, 3, 4, 5)


class Score(NamedTuple):
    right: int
    spoken: int
    found: int
    is_doubted: bool

    @property
    def share(self) -> float:
        return self.right / self.spoken


def score(kit: SpeechKit, talk: Conversation, count: int | None = None) -> Score:
    """The frames that get the right speaker, under the best one-to-one matching of labels."""
    options, settings = TranscribeOptions(diarize=True, speaker_count=count), kit.settings
    with closing(WindowReader(talk.samples, settings)) as reader:
        turns = TurnReader(reader, kit.runtime.catalog.speaker_encoder.get, options, settings)
        windows = kit.bridge.call(all_windows(turns))
    labels, names = list({each.speaker for each in windows}), list(set(talk.truth) - {None})
    shared = np.zeros((len(labels), len(names)), int)
    for each in windows:
        span = [*compress(talk.truth[each.first_frame :], each.is_speech)]
        shared[labels.index(each.speaker)] += [span.count(name) for name in names]
    right = int(shared[linear_sum_assignment(shared, maximize=True)].sum())
    is_doubted = any("doubtful" in warning for warning in reader.warnings)
    return Score(right, max(1, int(shared.sum())), len(labels), is_doubted)


def measure(
    kit: SpeechKit,
    speakers: Mapping[str, Sequence[Samples]],
    each: int,
    seed: int = 0,
    turns_from: Turns = whole_turns,
    sound: str = "clean",
) -> tuple[float, float]:
    """The shares of speech time given to the right speaker, and of conversations counted right."""
    draw, rows = random.Random(seed), []
    for size in SIZES:
        for _ in range(each):
            talk = assemble(speakers, size, draw, turns_from)
            result = score(kit, replace(talk, samples=SOUNDS[sound](talk.samples, draw)))
            rows.append((result.right, result.spoken, result.found == size))
        right, spoken, counted = np.sum(rows[-each:], axis=0)
        print(f"{size} speakers: {right / spoken:.1%}; counted right in {counted} of {each}")
    right, spoken, counted = np.sum(rows, axis=0)
    return float(right / spoken), float(counted / len(rows))


def measure_real(kit: SpeechKit, folder: Path) -> None:
    rows = []
    for name, talk in read_labelled(folder):
        if talk.size:
            untold, told = score(kit, talk), score(kit, talk, talk.size)
            rows.append((untold.right, told.right, told.spoken))
            doubt = ", in doubt" if untold.is_doubted else ""
            print(
                f"{name}: found {untold.found} of {talk.size}{doubt}; "
                f"{untold.share:.0%} right, and {told.share:.0%} when told",
                flush=True,
            )
    right, right_told, spoken = np.sum(rows, axis=0)
    print(f"{folder}: {right / spoken:.1%} right, and {right_told / spoken:.1%} when told")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="?")
    parser.add_argument("--real", type=Path, nargs="+", default=[])
    parser.add_argument("--each", type=int, default=5, help="Conversations of each size.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--short-turns", action="store_true")
    parser.add_argument("--sound", choices=SOUNDS, default="clean")
    add_set_flag(parser, SpeakerThresholds)
    given = parser.parse_args()
    with SpeechKit() as kit:
        encoder = kit.bridge.call(kit.runtime.catalog.speaker_encoder.get())
        encoder.thresholds = changed(encoder.thresholds, given)
        for folder in given.real:
            measure_real(kit, folder)
        if given.corpus:
            turns_from = short_turns if given.short_turns else whole_turns
            people = read_speakers(given.corpus)
            share, _ = measure(kit, people, given.each, given.seed, turns_from, given.sound)
            print(f"{share:.1%} of all speech time went to the right speaker")
            raise SystemExit(share < 0.9)


if __name__ == "__main__":
    main()
