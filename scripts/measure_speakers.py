"""The share of speech time that goes to the right speaker, in conversations made from clips.

    python -m scripts.measure_speakers CORPUS [--engine NAME] [--each 5] [--seed 0] [--short-turns]

CORPUS holds clips and a manifest.jsonl with `file`, `language` and `speaker`. A conversation has
2 to 5 speakers, two clips of each, in a random order, with 0 to 0.8 s between them. The number of
speakers is not given. Speech that no segment covers counts as wrong. The exit status is 1 under
90%. With --short-turns, each speaker has one to four turns of 0.8 to 2.2 s, cut from those clips.
"""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from speechkit import SpeechKit
from speechkit.audio.read.reference import read_reference
from speechkit.audio.vad import FRAME, FRAME_SECONDS, VoiceDetector
from speechkit.audio.write.encode import encode
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Segment

SIZES = (2, 3, 4, 5)
Turns = Callable[[Sequence[Samples], random.Random], list[Samples]]


def read_speakers(folder: Path) -> dict[str, list[Samples]]:
    speakers = defaultdict(list)
    for entry in map(json.loads, (folder / "manifest.jsonl").read_text("utf-8").splitlines()):
        if entry["speaker"] and entry["language"] == "en":
            speakers[entry["speaker"]].append(read_reference(folder / entry["file"], RATE, 60)[0])
    return speakers


def whole_turns(clips: Sequence[Samples], draw: random.Random) -> list[Samples]:
    return draw.sample(clips, 2)


def short_turns(clips: Sequence[Samples], draw: random.Random) -> list[Samples]:
    turns = []
    for clip in clips:
        speech = np.flatnonzero(VoiceDetector().push(clip)) * FRAME
        start = speech[0]
        while (end := start + round(draw.uniform(0.8, 2.2) * RATE)) <= speech[-1]:
            turns.append(np.pad(clip[start:end], (0, RATE // 4)))
            start = end
    return draw.sample(turns, min(len(turns), draw.randint(1, 4)))


def assemble(
    speakers: Mapping[str, Sequence[Samples]], size: int, draw: random.Random, turns_from: Turns
) -> tuple[Samples, list[str | None]]:
    """The audio, and who is speaking in each of its frames."""
    names = draw.sample(sorted(speakers), size)
    turns = [(name, clip) for name in names for clip in turns_from(speakers[name], draw)]
    draw.shuffle(turns)
    pieces: list[Samples] = []
    truth: list[str | None] = []
    for name, clip in turns:
        length = len(clip) + round(draw.uniform(0, 0.8) * RATE)
        pieces.append(np.pad(clip, (0, length - len(clip) + -length % FRAME)))
        truth += [name if flag else None for flag in VoiceDetector().push(pieces[-1])]
    return np.concatenate(pieces), truth


def right_frames(segments: Sequence[Segment], truth: Sequence[str | None]) -> int:
    """Under the best matching of labels to speakers, one to one."""
    labels, names = list({each.speaker for each in segments}), list(set(truth) - {None})
    shared = np.zeros((len(labels), len(names)), int)
    for each in segments:
        span = truth[round(each.start / FRAME_SECONDS) : round(each.end / FRAME_SECONDS)]
        shared[labels.index(each.speaker)] += [span.count(name) for name in names]
    return int(shared[linear_sum_assignment(shared, maximize=True)].sum())


def measure(
    kit: SpeechKit,
    speakers: Mapping[str, Sequence[Samples]],
    each: int,
    seed: int = 0,
    turns_from: Turns = whole_turns,
) -> tuple[float, float]:
    """The shares of speech time given to the right speaker, and of conversations counted right."""
    draw, rows = random.Random(seed), []
    for size in SIZES:
        for _ in range(each):
            audio, truth = assemble(speakers, size, draw, turns_from)
            segments = kit.transcribe(encode(audio, RATE, "wav"), diarize=True).segments
            is_counted = len({segment.speaker for segment in segments}) == size
            rows.append((right_frames(segments, truth), len(truth) - truth.count(None), is_counted))
        right, spoken, counted = np.sum(rows[-each:], axis=0)
        print(f"{size} speakers: {right / spoken:.1%}; counted right in {counted} of {each}")
    right, spoken, counted = np.sum(rows, axis=0)
    return float(right / spoken), float(counted / len(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--engine", default="ctranslate2")
    parser.add_argument("--each", type=int, default=5, help="Conversations of each size.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--short-turns", action="store_true")
    given = parser.parse_args()
    turns_from = short_turns if given.short_turns else whole_turns
    with SpeechKit(asr_engine=given.engine) as kit:
        share, _ = measure(kit, read_speakers(given.corpus), given.each, given.seed, turns_from)
    print(f"{share:.1%} of all speech time went to the right speaker")
    raise SystemExit(share < 0.9)


if __name__ == "__main__":
    main()
