"""Recordings whose speakers are known: real ones with their turns, and ones made from clips."""

import json
import random
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import butter, fftconvolve, lfilter, sosfilt

from speechkit.audio.read.reference import read_reference
from speechkit.audio.vad import FRAME, FRAME_SECONDS, VoiceDetector
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE

Turns = Callable[[Sequence[Samples], random.Random], list[Samples]]
Sound = Callable[[Samples, random.Random], Samples]


@dataclass(frozen=True, eq=False)
class Conversation:
    samples: Samples
    truth: list[str | None]
    """For each frame, who speaks in it, if exactly one does."""

    @property
    def size(self) -> int:
        return len(set(self.truth) - {None})


def read_audio(file: Path) -> Samples:
    return read_reference(file, RATE, 3600)[0]


def read_manifest(folder: Path) -> list[dict[str, Any]]:
    return [*map(json.loads, (folder / "manifest.jsonl").read_text("utf-8").splitlines())]


def read_speakers(folder: Path) -> dict[str, list[Samples]]:
    """English clips by speaker, from a manifest.jsonl, or else from LibriSpeech's file names."""
    if (folder / "manifest.jsonl").exists():
        entries = [each for each in read_manifest(folder) if each["language"] == "en"]
        files = [(each["speaker"], folder / each["file"]) for each in entries if each["speaker"]]
    else:
        files = [(file.name.partition("-")[0], file) for file in sorted(folder.rglob("*.flac"))]
    speakers = defaultdict(list)
    for name, file in files:
        speakers[name].append(read_audio(file))
    return speakers


def read_labelled(folder: Path) -> Iterator[tuple[str, Conversation]]:
    """Those with `turns` in its manifest.jsonl, and WAV files that its RTTM files describe."""
    turns: dict[Path, list[tuple[str, float, float]]] = defaultdict(list)
    if (folder / "manifest.jsonl").exists():
        for entry in read_manifest(folder):
            for name, start, end in entry.get("turns", ()):
                turns[folder / entry["file"]].append((name, float(start), float(end)))
    waves = {_plain(file.stem): file for file in folder.glob("*.wav")}
    for file in sorted(folder.glob("*.rttm")):
        for row in map(str.split, file.read_text("utf-8").splitlines()):
            turns[waves[row[1]]].append((row[7], float(row[3]), float(row[3]) + float(row[4])))
    for file, own in turns.items():
        samples = read_audio(file)
        times = (np.arange(len(samples) // FRAME) + 0.5) * FRAME_SECONDS
        heard = [{name for name, start, end in own if start <= time < end} for time in times]
        yield file.stem, Conversation(samples, [x.pop() if len(x) == 1 else None for x in heard])


def _plain(name: str) -> str:
    """pyannote has a file with an accent in its name, and none in its RTTM rows."""
    return unicodedata.normalize("NFD", name).encode("ascii", "ignore").decode()


def whole_turns(clips: Sequence[Samples], draw: random.Random) -> list[Samples]:
    return draw.sample(clips, min(2, len(clips)))


def short_turns(clips: Sequence[Samples], draw: random.Random) -> list[Samples]:
    turns = [np.pad(turn, (0, RATE // 4)) for turn in _cut_up(clips, draw, 0.8, 2.2)]
    return draw.sample(turns, min(len(turns), draw.randint(1, 4)))


def _cut_up(
    clips: Sequence[Samples], draw: random.Random, shortest: float, longest: float
) -> Iterator[Samples]:
    for clip in clips:
        speech = np.flatnonzero(VoiceDetector().push(clip)) * FRAME
        start = speech[0]
        while (end := start + round(draw.uniform(shortest, longest) * RATE)) <= speech[-1]:
            yield clip[start:end]
            start = end


def assemble(
    speakers: Mapping[str, Sequence[Samples]],
    size: int,
    draw: random.Random,
    turns_from: Turns,
) -> Conversation:
    names = draw.sample(sorted(speakers), size)
    turns = [(name, clip) for name in names for clip in turns_from(speakers[name], draw)]
    draw.shuffle(turns)
    pieces: list[Samples] = []
    truth: list[str | None] = []
    for name, clip in turns:
        length = len(clip) + round(draw.uniform(0, 0.8) * RATE)
        pieces.append(np.pad(clip, (0, length - len(clip) + -length % FRAME)))
        truth += [name if flag else None for flag in VoiceDetector().push(pieces[-1])]
    return Conversation(np.concatenate(pieces), truth)


def _noise(length: int, draw: random.Random) -> Samples:
    return np.random.default_rng(draw.getrandbits(32)).standard_normal(length, np.float32)


def in_noise(samples: Samples, draw: random.Random, decibels: float = 12) -> Samples:
    rumble = lfilter([1], [1, -0.9], _noise(len(samples), draw))
    gain = samples.std() / rumble.std() * 10 ** (-decibels / 20)
    return np.asarray(samples + gain * rumble, np.float32)


def by_telephone(samples: Samples, draw: random.Random) -> Samples:
    """300 to 3,400 Hz, with faint noise."""
    band = butter(6, [300, 3400], "bandpass", fs=RATE, output="sos")
    return np.asarray(sosfilt(band, in_noise(samples, draw, 30)), np.float32)


def in_a_room(samples: Samples, draw: random.Random) -> Samples:
    """An echo as strong as the direct sound, which falls by 60 dB in 0.3 to 0.7 s."""
    length = round(draw.uniform(0.3, 0.7) * RATE)
    response = _noise(length, draw) * np.logspace(0, -3, length)
    response /= np.linalg.norm(response)
    response[0] = 1
    return in_noise(fftconvolve(samples, response / 2)[: len(samples)], draw, 22)


SOUNDS: dict[str, Sound] = {
    "clean": lambda samples, _: samples,
    "telephone": by_telephone,
    "room": in_a_room,
    "noise": in_noise,
}
