"""What detecting languages costs: the same audio with no language, and with English given.

    python -m scripts.benchmarks.language_detection CORPUS [--model ID] [--engine NAME] [--clips 8]

CORPUS holds clips and a manifest.jsonl with `file` and `language`. In the mixed recording, every
other clip is in another language that the model serves.
"""

import argparse
from functools import partial
from itertools import chain
from pathlib import Path

from scripts.benchmarks.common import in_turn, report, timed
from scripts.test_data.corpus import joined, read_clips
from speechkit import SpeechKit
from speechkit.audio.write.encode import encode
from speechkit.core.transcript import RECOGNITION_RATE as RATE

GAP_SECONDS = 0.5


def seconds_to_hear(kit: SpeechKit, files: list[bytes], language: str) -> float:
    return timed(lambda: [kit.transcribe(file, language=language) for file in files])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--engine", default="ctranslate2")
    parser.add_argument("--clips", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    clips = read_clips(given.corpus)
    english = [clip.samples for clip in clips if clip.language == "en"][: given.clips]
    with SpeechKit(asr_model=given.model, asr_engine=given.engine) as kit:
        served = {*(kit.abilities.supported_languages or ())} - {"en"}
        others = [clip.samples for clip in clips if clip.language in served]
        mixed = [*chain(*zip(english, others, strict=False))][: given.clips]
        kit.transcribe(encode(english[0], RATE, "wav"))
        for work, recordings in (
            ("English clips, one after another", english),
            ("The same clips, joined", [joined(english, GAP_SECONDS)]),
            ("A mixed recording", [joined(mixed, GAP_SECONDS)]),
        ):
            files = [encode(samples, RATE, "wav") for samples in recordings]
            sides = (partial(seconds_to_hear, kit, files, language) for language in ("auto", "en"))
            detected, told = in_turn(given.repeats, *sides)
            work += f" ({sum(map(len, recordings)) / RATE:.0f} s)"
            report(work, detected, told, "s", detected / told)


if __name__ == "__main__":
    main()
