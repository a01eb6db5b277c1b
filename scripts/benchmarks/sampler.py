"""The sampler alone, at 1 to 256 streams. It needs only torch and numpy.

    python -m scripts.benchmarks.sampler [--device cpu] [--streams 1 16 256]

The slot sampler is set against one over the whole vocabulary in plain torch: penalty, temperature,
top-p by sorting, and a draw.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch

from scripts.benchmarks.common import in_turn, report, timed

VOCABULARY = 156_940
HISTORY_TOKENS = 600
SAMPLING: Any = SimpleNamespace(
    temperature=0.6,
    top_p=0.95,
    top_k=-1,
    repetition_penalty=1.1,
    seed=None,
    stop_ids=(128258, 128262),
)


def skip_package_imports() -> None:
    """speechkit's `__init__` needs the server's libraries, and the modules used here do not."""
    package = ModuleType("speechkit")
    package.__path__ = [str(Path(__file__).parents[2] / "speechkit")]
    sys.modules.setdefault("speechkit", package)


def milliseconds(device: str, repeats: int, *sides: Callable[[], object]) -> list[float]:
    """The time of one call of each side. A GPU runs them back to back, as an engine does."""
    calls = 20 if device == "cuda" else 1

    def run(side: Callable[[], object]) -> None:
        for _ in range(calls):
            side()
        if device == "cuda":
            torch.cuda.synchronize()

    for side in sides:
        run(side)
    seconds = in_turn(repeats, *(partial(timed, partial(run, side)) for side in sides))
    return [1000 * each / calls for each in seconds]


def time_samplers(streams: int, device: str, repeats: int) -> list[float]:
    from speechkit.models.orpheus.sampler import Draw, SlotSampler, speech_logits
    from speechkit.models.orpheus.vocabulary import AUDIO_IDS

    sampling, sampler, rows = SAMPLING, SlotSampler(streams, device), np.arange(streams)
    logits = 3 * torch.randn(streams, VOCABULARY, device=device)
    working = torch.empty_like(logits)
    history = torch.randint(AUDIO_IDS.start, AUDIO_IDS.stop, (streams, HISTORY_TOKENS)).to(device)
    for row in range(streams):
        sampler.start(row, Draw.of(sampling))
        sampler.note(row, history[row])

    def in_slot() -> torch.Tensor:
        return sampler.choose_speech(speech_logits(logits), rows, rows, is_kept=True)

    def over_vocabulary() -> torch.Tensor:
        scores, penalty = working.copy_(logits), sampling.repetition_penalty
        seen = scores.gather(1, history)
        scores.scatter_(1, history, torch.where(seen > 0, seen / penalty, seen * penalty))
        weights, order = scores.div_(sampling.temperature).softmax(1).sort(descending=True)
        weights.masked_fill_(weights.cumsum(1) - weights >= sampling.top_p, 0)
        race = weights.div_(torch.empty_like(weights).exponential_())
        return order.gather(1, race.argmax(1, keepdim=True))

    return milliseconds(device, repeats, in_slot, over_vocabulary)


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    default = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=["cuda", "cpu"], default=default)
    parser.add_argument("--streams", type=int, nargs="+", default=[1, 4, 16, 64, 128, 256])
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    skip_package_imports()
    name = torch.cuda.get_device_name() if given.device == "cuda" else "CPU"
    print(f"{name}, torch {torch.__version__}", file=sys.stderr)
    for streams in given.streams:
        ours, wide = time_samplers(streams, given.device, given.repeats)
        report(f"Sampling for {streams} streams", ours, wide, "ms", wide / ours)


if __name__ == "__main__":
    main()
