"""How often calls are split and ordinary stereo is not, and what a split keeps of each party.

    python -m scripts.accuracy.channels SPEECH MUSIC [--first-seed 0] [--scenes 20]

SPEECH and MUSIC are folders of audio files, and the music is stereo. No recognizer is run.
"""

import argparse
import asyncio
from contextlib import closing
from pathlib import Path

import numpy as np

from scripts.accuracy.thresholds import add_set_flag, changed
from scripts.test_data.channel_scenes import CALLS, ORDINARY, Scene, Stage
from speechkit.audio.read.blocks import at_rate
from speechkit.audio.read.decode import AudioReader
from speechkit.audio.vad import FRAME, VoiceDetector
from speechkit.core.settings import Settings
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.transcribe.channels.thresholds import ChannelThresholds
from speechkit.transcribe.diarize.turn_reader import TurnReader
from speechkit.transcribe.window_reader import WindowReader
from speechkit.transcribe.windows import Window


def read_folder(folder: Path) -> list[Samples]:
    sounds = []
    for path in sorted(p for p in folder.iterdir() if p.suffix in (".flac", ".ogg", ".wav")):
        with AudioReader(path) as reader:
            sounds.append(np.concatenate([*at_rate(reader.frames(), RATE)]))
    return sounds


async def all_windows(reader: WindowReader | TurnReader) -> list[Window]:
    found = []
    with closing(reader):
        while (windows := await reader.read()) is not None:
            found += windows
    return found


def score(scene: Scene, windows: list[Window]) -> tuple[int, int, int]:
    """Frames of speech: all, those missing from their channel, and those in a wrong one."""
    total = missing = stray = 0
    for channel, party in enumerate(scene.parties):
        said = VoiceDetector().push(party)
        given, heard = np.zeros((2, len(said) + RATE), np.bool_)
        for window in (each for each in windows if each.channel == channel):
            frames = window.samples[: len(window.samples) // FRAME * FRAME].reshape(-1, FRAME)
            given[window.first_frame :][: len(frames)] = frames.any(axis=1)
            heard[window.first_frame :][: len(window.is_speech)] = window.is_speech
        is_near = np.convolve(said, np.ones(31), "same") > 0
        total += said.sum()
        missing += (said & ~given[: len(said)]).sum()
        stray += ((heard & given)[: len(said)] & ~is_near).sum()
    return total, missing, stray


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("music", type=Path)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scenes", type=int, default=20)
    add_set_flag(parser, ChannelThresholds)
    arguments = parser.parse_args()
    clips = [frames[:, 0] for frames in read_folder(arguments.speech)]
    thresholds = changed(ChannelThresholds(), arguments)
    music = read_folder(arguments.music)
    for name, make in (CALLS | ORDINARY).items():
        split, counts = 0, np.zeros(3)
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.scenes):
            scene = make(Stage(clips, music, seed))
            reader = WindowReader(scene.file, Settings(), thresholds=thresholds)
            windows = asyncio.run(all_windows(reader))
            if any(window.channel is not None for window in windows):
                split += 1
                counts += score(scene, windows)
        missing, stray = 100 * counts[1:] / max(1, counts[0])
        shares = f"; {missing:.1f}% of speech missing, {stray:.1f}% stray" if counts[0] else ""
        print(f"{name}: {split} of {arguments.scenes} split{shares}", flush=True)


if __name__ == "__main__":
    main()
