"""Clips of speech for the measurements, and recordings that are made of them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speechkit.audio.read.blocks import at_rate, downmix
from speechkit.audio.read.decode import AudioReader
from speechkit.audio.vad import FRAME
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.transcribe.windows import Windower

MARGIN_FRAMES = 2


class Clip(NamedTuple):
    samples: Samples
    text: str
    language: str
    keywords: Sequence[str] = ()
    """Its rare words, where the corpus lists them."""
    distractors: Sequence[str] = ()


def read_clips(*folders: Path) -> list[Clip]:
    """At 16 kHz: the entries of each manifest.jsonl that have a `language`."""
    clips = []
    for folder in folders:
        entries = map(json.loads, (folder / "manifest.jsonl").read_text("utf-8").splitlines())
        for entry in (entry for entry in entries if "language" in entry):
            with AudioReader(folder / entry["file"]) as reader:
                samples = np.concatenate([*at_rate(downmix(reader.frames()), RATE)])[:, 0]
            clips.append(Clip(samples, *(entry.get(name, ()) for name in Clip._fields[1:])))
    return clips


def joined(clips: Sequence[Samples], gap_seconds: float) -> Samples:
    gap = np.zeros(round(gap_seconds * RATE), np.float32)
    return np.concatenate([piece for clip in clips for piece in (clip, gap)])


def trimmed(samples: Samples) -> Samples:
    """Without the silence before and after the speech."""
    windows = Windower().push(samples, final=True)
    speech = np.concatenate([w.first_frame + np.flatnonzero(w.is_speech) for w in windows])
    first, end = max(0, speech[0] - MARGIN_FRAMES), speech[-1] + 1 + MARGIN_FRAMES
    return samples[first * FRAME : end * FRAME]
