"""What each rule for word times gains, against Piper's durations, with a pause in mid-sentence.

python -m scripts.accuracy.timing [--voice en_GB-cori-high] [--count 20]
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scripts.accuracy.recovery import CachingRecognizer
from scripts.test_data.piper_words import AlignedPiper
from scripts.test_models.stand_ins import default_recognizer, load_stand_in
from speechkit import SpeechKit
from speechkit.audio.write.encode import encode
from speechkit.core.speech import OUTPUT_RATE as RATE

PAUSE_SECONDS = 0.8
LATE_SECONDS = 0.25
WITHOUT: dict[str, dict[str, Any]] = {
    "nothing": {},
    "a pause in a word": {"max_pause_in_word_seconds": 99},
    "an early word": {"max_early_seconds": 0},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voice", default="en_GB-cori-high")
    parser.add_argument("--count", type=int, default=20, help="of the sentences")
    given = parser.parse_args()
    sentences = (
        (Path(__file__).parents[1] / "test_data/sentences.txt").read_text("utf-8").splitlines()
    )
    cases, pause = [], np.zeros(round(PAUSE_SECONDS * RATE), np.float32)
    for speech, bounds in map(AlignedPiper(given.voice).speak, sentences[: given.count]):
        cut = bounds[middle := len(bounds) // 2]
        file = encode(np.concatenate([pause, speech[:cut], pause, speech[cut:]]), RATE, "wav")
        delays = len(pause) * np.where(np.arange(len(bounds) - 1) >= middle, 2, 1)
        cases.append((file, (bounds[:-1] + delays) / RATE))
    with SpeechKit() as whisper, SpeechKit() as kit:
        load_stand_in(kit, "asr", caching := CachingRecognizer(default_recognizer(whisper)))
        own = caching.abilities
        for name, changes in WITHOUT.items():
            thresholds = replace(own.word_time_thresholds, **changes)
            caching.abilities = replace(own, word_time_thresholds=thresholds)
            errors: list[float] = []
            for file, starts in cases:
                words = kit.transcribe(file, language="en", word_times=True).words
                if len(words) == len(starts):
                    errors += np.abs([word.start for word in words] - starts).tolist()
            print(
                f"Without {name}: starts are {1000 * np.mean(errors):.0f} ms off, and "
                f"{sum(error > LATE_SECONDS for error in errors)} of {len(errors)} over "
                f"{LATE_SECONDS} s"
            )


if __name__ == "__main__":
    main()
