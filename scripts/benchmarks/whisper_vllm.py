"""Whisper on vLLM: our server beside vLLM's own, and beside itself with no language given.

    python -m scripts.benchmarks.whisper_vllm CORPUS [HARDER_CORPUS] [--model openai/whisper-base]

Each corpus holds clips and a manifest.jsonl with `file`, `text` and `language`. Eight callers send
its first 16 English clips. Both servers run throughout, and the sides take turns.
"""

import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import requests

from scripts.accuracy.wer import percent, read_corpus
from scripts.benchmarks.common import in_turn, report, timed
from scripts.harness.servers import serving
from speechkit.audio.write.encode import encode
from speechkit.core.settings import variable
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.models.device import has_gpu
from speechkit.models.vllm.engine import device_arguments, prepare_environment

CALLERS = 8
GPU_SHARE = 0.4
"""Of the card's memory, for each of the two servers."""


@dataclass
class Side:
    url: str
    model: str
    language: str | None = "en"
    heard: list[str] = field(default_factory=list)
    """The texts of the latest run."""

    def seconds(self, files: list[bytes], callers: int) -> float:
        self.heard.clear()
        with ThreadPoolExecutor(callers) as pool:
            return timed(lambda: self.heard.extend(pool.map(self._hear, files)))

    def _hear(self, file: bytes) -> str:
        form = {"model": self.model, "language": self.language, "temperature": 0}
        reply = requests.post(f"{self.url}/v1/audio/transcriptions", form, files={"file": file})
        reply.raise_for_status()
        return str(reply.json()["text"])


def first_clips(corpus: Path, count: int) -> tuple[list[bytes], list[str]]:
    clips, texts = read_corpus(corpus)
    return [encode(clip, RATE, "wav") for clip in clips[:count]], texts[:count]


def compare(
    work: str, corpus: Path, clips: int, callers: int, repeats: int, *sides: Side
) -> tuple[str, float, float]:
    """The row's name, with the sides' error rates, and their median times."""
    files, texts = first_clips(corpus, clips)
    first, second = in_turn(repeats, *(partial(side.seconds, files, callers) for side in sides))
    rates = " and ".join(f"{percent(texts, side.heard):.1f}" for side in sides)
    return f"{work} (WER {rates})", first, second


def vllm_flags() -> list[str]:
    arguments: dict[str, object] = {"max_model_len": 448, "max_num_seqs": 64}
    if has_gpu():
        arguments |= device_arguments(GPU_SHARE)
    else:
        arguments |= {"dtype": "float32", "max_num_seqs": 16, **device_arguments(None)}
    flags = (
        f"--{name}" if value is True else f"--{name}={value}" for name, value in arguments.items()
    )
    return [flag.replace("_", "-") for flag in flags]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("harder", type=Path, nargs="?")
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    prepare_environment()
    ours = ("speechkit", "serve", given.model, "--asr-engine", "vllm")
    theirs = ("vllm.entrypoints.openai.api_server", "--model", given.model, *vllm_flags())
    memory = {variable("asr_vllm_args"): json.dumps(device_arguments(GPU_SHARE))}
    with (
        serving(sys.executable, "-m", *ours, env=os.environ | memory if has_gpu() else None) as we,
        serving(sys.executable, "-m", *theirs) as they,
    ):
        told, other = Side(we.url, given.model), Side(they.url, given.model)
        untold = Side(we.url, given.model, language=None)
        for side in (told, other):
            side.seconds(first_clips(given.corpus, 1)[0], 1)
        for work, corpus in (("8 callers", given.corpus), ("Harder clips", given.harder)):
            if corpus:
                row, own, base = compare(work, corpus, 16, CALLERS, given.repeats, told, other)
                report(row, own, base, "s", base / own)
        work = "8 clips in a row, the language not given and given"
        row, own, base = compare(work, given.corpus, 8, 1, given.repeats, untold, told)
        report(row, own, base, "s", own / base)


if __name__ == "__main__":
    main()
