"""Whisper on vLLM with 8 callers: our server beside vLLM's own, on the same engine arguments.

python -m scripts.benchmarks.whisper_vllm CORPUS [--model openai/whisper-base]
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

from scripts.benchmarks.common import in_turn, report, timed
from scripts.measure_wer import percent, read_corpus
from scripts.servers import serving
from speechkit.audio.write.encode import encode
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.models.device import has_gpu
from speechkit.models.vllm.engine import device_arguments, prepare_environment

CALLERS = 8


def vllm_flags() -> list[str]:
    arguments: dict[str, object] = {"max_model_len": 448, "max_num_seqs": 64}
    if not has_gpu():
        arguments |= {"dtype": "float32", "max_num_seqs": 16, **device_arguments(None)}
    flags = (
        f"--{name}" if value is True else f"--{name}={value}" for name, value in arguments.items()
    )
    return [flag.replace("_", "-") for flag in flags]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    clips, texts = read_corpus(given.corpus)
    files = [encode(clip, RATE, "wav") for clip in clips[: 2 * CALLERS]]
    prepare_environment()

    def measure(*command: str) -> tuple[float, float]:
        heard: list[str] = []
        with serving(sys.executable, "-m", *command) as server, ThreadPoolExecutor(CALLERS) as pool:
            url = server.url

            def hear(file: bytes) -> str:
                form = {"model": given.model, "language": "en", "temperature": 0}
                reply = requests.post(f"{url}/v1/audio/transcriptions", form, files={"file": file})
                return str(reply.json()["text"])

            hear(files[0])
            (seconds,) = in_turn(
                given.repeats, lambda: timed(lambda: heard.extend(pool.map(hear, files)))
            )
        return seconds, percent(texts[: len(files)], heard[: len(files)])

    theirs, their_wer = measure(
        "vllm.entrypoints.openai.api_server", "--model", given.model, *vllm_flags()
    )
    ours, our_wer = measure("speechkit", "serve", given.model, "--asr-engine", "vllm")
    work = f"Whisper on vLLM, 8 callers (WER {our_wer:.1f} and {their_wer:.1f})"
    report(work, ours, theirs, "s", theirs / ours, "1.0x")


if __name__ == "__main__":
    main()
