"""First audio of a 10 s utterance over HTTP, beside the legacy handler's whole reply.

python -m scripts.benchmarks.first_audio REFERENCE_FOLDER
"""

import argparse
import time
from pathlib import Path

import requests

from scripts.benchmarks.common import (
    in_own_process,
    in_turn,
    reference_handler,
    report,
    timed,
    tiny_models,
)
from speechkit import SpeechKit
from speechkit.server.run import in_background

# The tiny model speaks a frame for each byte: with the voice's name, these 109 make 10 s.
TEXT = ("The children walked to the market early in the morning. " * 2)[:108] + "."
ARGUMENTS = {"dtype": "float32"}


def theirs(folder: Path, model: Path, codec: Path, repeats: int) -> float:
    with reference_handler(folder, model, codec, ARGUMENTS) as handler:
        handler({"inputs": "Hello."})
        return in_turn(repeats, lambda: timed(lambda: handler({"inputs": TEXT})["audio_b64"]))[0]


def ours(model: Path, codec: Path, repeats: int) -> float:
    def first_audio(url: str) -> float:
        request, start = {"input": TEXT, "response_format": "pcm"}, time.perf_counter()
        with requests.post(f"{url}/v1/audio/speech", json=request, stream=True) as reply:
            reply.raise_for_status()
            next(reply.iter_content(None))
            return time.perf_counter() - start

    with SpeechKit(
        tts_model=model, codec_model=codec, vllm_args=ARGUMENTS, asr_engine="none"
    ) as kit:
        kit.warm_up()
        with in_background(kit) as url:
            return in_turn(repeats, lambda: first_audio(url))[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with tiny_models() as (model, codec):
        whole = in_own_process(theirs, given.reference, model, codec, given.repeats)
        first = in_own_process(ours, model, codec, given.repeats)
    report("First audio of 10 s", first, whole, "s", whole / first)


if __name__ == "__main__":
    main()
