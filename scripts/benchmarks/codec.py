"""CPU time of streamed SNAC decoding, beside a 4-frame sliding window on the snac library.

    python -m scripts.benchmarks.codec [--device cuda]

Ours is given one frame at a time, and decodes each at once. On a GPU the time is wall time.
"""

import argparse
import asyncio
import time
from contextlib import closing
from unittest.mock import patch

import numpy as np
import torch

from scripts.benchmarks.common import in_turn, report, timed, tiny_models
from speechkit.core.speech import Samples
from speechkit.models.orpheus.codec import stream as streaming
from speechkit.models.orpheus.codec.snac_library import load_snac
from speechkit.models.orpheus.vocabulary import FRAME_SAMPLES, SAMPLE_RATE, SLOTS_BY_LEVEL

FRAMES = 60
WINDOW = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    torch.set_num_threads(1)
    codes = torch.randint(4096, (FRAMES, 7))
    with tiny_models() as (_, folder):
        library = load_snac(folder, given.device)
        codec = streaming.Codec(folder, given.device)

    @torch.inference_mode()
    def decode(frames: torch.Tensor) -> Samples:
        levels = [frames[:, slots].reshape(1, -1).to(given.device) for slots in SLOTS_BY_LEVEL]
        return np.asarray(library.decode(levels)[0, 0].cpu())

    def slide() -> None:
        for start in range(FRAMES - WINDOW + 1):
            decode(codes[start : start + WINDOW])

    async def stream(seed: int | None) -> Samples:
        with closing(codec.stream(seed)) as decoding:
            pieces = [await decoding.push([tuple(frame)]) for frame in codes.tolist()]
            return np.concatenate([*pieces, await decoding.finish()])

    clock = time.process_time if given.device == "cpu" else time.perf_counter
    with closing(codec), patch.object(streaming, "RELAXED_STEP_FRAMES", 1):
        with patch.object(torch, "randn", torch.zeros):
            whole = decode(codes)
        error = asyncio.run(stream(None)) - whole
        totals = in_turn(
            given.repeats,
            lambda: timed(lambda: asyncio.run(stream(0)), clock),
            lambda: timed(slide, clock),
        )
    ours, theirs = (total / (FRAMES * FRAME_SAMPLES / SAMPLE_RATE) for total in totals)
    decibels = 10 * np.log10(np.sum(whole**2) / np.sum(error**2))
    report(f"SNAC, an audio second ({decibels:.0f} dB)", ours, theirs, "s", theirs / ours)


if __name__ == "__main__":
    main()
