"""Dubbing on the CPU default: `python -m scripts.benchmarks.dubbing CORPUS [--film MINUTES]`.

It times a whole dub beside its stages alone. With --film it shows the memory of one long dub.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from scripts.benchmarks.common import in_turn, timed
from scripts.test_data import videos
from scripts.test_data.corpus import read_clips, trimmed
from speechkit import Dub, SpeechKit
from speechkit.audio.resample import resample
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.models.piper.loader import HIDDEN_PIPER_VOICES

RATE = 48_000
PAUSES = {"A talk": 0.8, "A film": 8.0, "A quiet film": 20.0}
"""Between sentences of about 10 s."""


def scene(clips: Sequence[Samples], pause: float) -> Samples:
    """In stereo, over a faint noise, since digital silence costs an encoder nothing."""
    speech = videos.in_turn(clips, RATE, [pause] * (len(clips) + 1))[0]
    noise = np.random.default_rng(0).normal(0, 0.001, (len(speech), 2))
    return np.asarray(speech[:, None] + noise, np.float32)


def compare(kit: SpeechKit, name: str, video: Path, repeats: int) -> None:
    output = video.with_stem("dubbed")
    first = kit.dub(video, output, to_language="en")

    def stages() -> None:
        kit.transcribe(video, diarize=True, translate=True)
        for line in first.lines:
            kit.speak(line.text, voice=first.voices[line.speaker])

    whole, alone = in_turn(
        repeats,
        lambda: timed(lambda: kit.dub(video, output, to_language="en")),
        lambda: timed(stages),
    )
    share = sum(line.original_end - line.original_start for line in first.lines) / first.duration
    print(
        f"| {name}: {first.duration:.0f} s, {share:.0%} speech | {whole:.1f} s | {alone:.1f} s "
        f"| {whole / alone:.2f} |",
        flush=True,
    )


def watch_memory(kit: SpeechKit, video: Path) -> None:
    process, peaks = psutil.Process(), dict[tuple[str, int], int]()

    def note(dub: Dub) -> None:
        key = (dub.stage, min(3, int(4 * (dub.progress or 0))))
        peaks[key] = max(peaks.get(key, 0), process.memory_info().rss)

    dub = kit.dub(video, video.with_stem("dubbed"), to_language="en", progress=note)
    print(f"{dub.duration / 60:.0f} minutes, {len(dub.lines)} lines, {len(dub.late_lines)} late")
    for (stage, quarter), peak in peaks.items():
        print(f"| {stage}, quarter {quarter + 1} | {peak / 1e6:,.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--film", type=float, metavar="MINUTES")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    clips = [
        resample(trimmed(clip.samples), RECOGNITION_RATE, RATE)
        for clip in read_clips(arguments.corpus)
        if clip.language in ("es", "fr")
    ]
    with TemporaryDirectory() as folder, SpeechKit(models=",".join(HIDDEN_PIPER_VOICES)) as kit:
        video = Path(folder, "video.mp4")
        if arguments.film:
            sound = scene(clips, PAUSES["A film"])
            repeats = max(1, round(60 * arguments.film * RATE / len(sound)))
            watch_memory(kit, videos.write_video(video, sound, RATE, repeats=repeats))
            return
        print("| Video | The dub | Its stages alone | Ratio |\n|---|---|---|---|")
        for name, pause in PAUSES.items():
            compare(
                kit, name, videos.write_video(video, scene(clips, pause), RATE), arguments.repeats
            )


if __name__ == "__main__":
    main()
