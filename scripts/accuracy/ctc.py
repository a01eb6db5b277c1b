"""A CTC recognizer's errors: at each precision, across cuts, and against its confidence.

python -m scripts.accuracy.ctc CORPUS [--foreign CORPUS...]

The joined recording is the clips without their silence, and the VAD is made to hear speech
throughout it, so that no cut falls in a pause.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np

from scripts.accuracy.wer import percent, read_corpus
from scripts.benchmarks.ctc import MODEL
from scripts.test_data.corpus import read_clips, trimmed
from speechkit import SpeechKit
from speechkit.audio.vad import VoiceDetector
from speechkit.audio.write.encode import encode
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Transcript
from speechkit.voices.transcript_check import LEAST_CERTAINTY


def hear(kit: SpeechKit, clips: list[Samples]) -> list[Transcript]:
    return [kit.transcribe(encode(clip, RATE, "wav")) for clip in clips]


def count_sure(heard: list[Transcript]) -> str:
    sure = sum((each.confidence or 0) >= LEAST_CERTAINTY for each in heard)
    return f"{sure} of {len(heard)} are sure enough to clone"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--foreign", type=Path, nargs="+", default=[], help="in other languages")
    parser.add_argument("--model", default=MODEL)
    given = parser.parse_args()
    clips, texts = read_corpus(given.corpus)
    unbroken, detect = np.concatenate([*map(trimmed, clips)]), VoiceDetector.push
    for dtype in ("float32", "auto"):
        with SpeechKit(asr_model=given.model, asr_dtype=dtype) as kit:
            heard = hear(kit, clips)
            alone = percent(texts, [each.text for each in heard])
            with patch.object(VoiceDetector, "push", lambda *each: detect(*each) | True):
                joined = percent([" ".join(texts)], [hear(kit, [unbroken])[0].text])
            print(f"{dtype}: WER {alone:.1f} alone, {joined:.1f} joined; {count_sure(heard)}.")
            if dtype == "auto" and given.foreign:
                foreign = [clip.samples for clip in read_clips(*given.foreign)]
                print(f"In other languages, {count_sure(hear(kit, foreign))}.")


if __name__ == "__main__":
    main()
