"""wav2vec2-base on a CPU, beside transformers' pipeline.

    python -m scripts.benchmarks.ctc CORPUS

Both may use every core. The pipeline has a process of its own, so that our settings for thread
pools do not reach it. It gets the long file in chunks of 20 s that overlap by 2 s, as our network
does: its own default overlap is a third, which is slower. Our time includes decoding a WAV, and
the VAD. Each repeat of the long file has the clips in another order.
"""

import argparse
from functools import cache
from pathlib import Path
from typing import Any

from scripts.accuracy.wer import read_corpus
from scripts.benchmarks.common import own_process
from scripts.benchmarks.whisper import compare, long_file
from speechkit import SpeechKit
from speechkit.audio.write.encode import encode
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.models.ctc.chunks import CHUNK_SECONDS, OVERLAP_SECONDS

MODEL = "facebook/wav2vec2-base-960h"


@cache
def peer() -> Any:
    from transformers import pipeline

    return pipeline("automatic-speech-recognition", MODEL, device="cpu")


def peer_hears(audio: Samples) -> str:
    chunks = {"chunk_length_s": CHUNK_SECONDS, "stride_length_s": OVERLAP_SECONDS / 2}
    return str(peer()(audio, **(chunks if len(audio) > CHUNK_SECONDS * RATE else {}))["text"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dtype", default="auto", help="SPEECHKIT_ASR_DTYPE.")
    given = parser.parse_args()
    clips, texts = read_corpus(given.corpus)
    with own_process() as process, SpeechKit(asr_model=MODEL, asr_dtype=given.dtype) as kit:

        def theirs(audio: Samples) -> str:
            return process.submit(peer_hears, audio).result()

        def ours(audio: Samples) -> str:
            return kit.transcribe(encode(audio, RATE, "wav")).text

        theirs(clips[0])  # First, so that its process starts before we change the environment.
        ours(clips[0])
        compare("Short clips", [ours, theirs], [(clips, texts)] * given.repeats)
        long_files = [long_file(clips, texts, seed) for seed in range(given.repeats)]
        compare("A 10-minute file", [ours, theirs], long_files)


if __name__ == "__main__":
    main()
