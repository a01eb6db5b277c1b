"""A CTC recognizer's errors: at each precision, across cuts, and against its confidence.

python -m scripts.accuracy.ctc CORPUS [--foreign CORPUS...] [--accented CORPUS]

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

MOST_USABLE_WER = 40


def hear(kit: SpeechKit, clips: list[Samples]) -> list[Transcript]:
    return [kit.transcribe(encode(clip, RATE, "wav")) for clip in clips]


def count_sure(heard: list[Transcript]) -> str:
    sure = sum((each.confidence or 0) >= LEAST_CERTAINTY for each in heard)
    marked = sum(any(segment.is_unreliable for segment in each.segments) for each in heard)
    return f"{sure} of {len(heard)} are sure enough to clone, and {marked} are taken for nonsense"


def print_accented(kit: SpeechKit, corpus: Path) -> None:
    clips, texts = read_corpus(corpus)
    usable, others = list[Transcript](), list[Transcript]()
    for text, heard in zip(texts, hear(kit, clips), strict=True):
        (usable if percent([text], [heard.text]) <= MOST_USABLE_WER else others).append(heard)
    print(f"With an accent and a WER of up to {MOST_USABLE_WER}, {count_sure(usable)}.")
    print(f"With a higher WER, {count_sure(others)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--foreign", type=Path, nargs="+", default=[], help="in other languages")
    parser.add_argument("--accented", type=Path, help="in its language, but hard to hear")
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
            if dtype == "auto" and given.accented:
                print_accented(kit, given.accented)


if __name__ == "__main__":
    main()
