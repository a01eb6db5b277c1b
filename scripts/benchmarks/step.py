"""What a decoding step costs besides the model, on a real vLLM engine and the tiny checkpoint.

    python -m scripts.benchmarks.step callers
    python -m scripts.benchmarks.step host EARLIER_TREE

`callers`: 128 callers through the handler, with the narrow codec and the default sampling, beside
stock vLLM (SPEECHKIT_TUNED=false).

`host`: our process's CPU time for a step of 256 streams, from the engine's message to whole frames,
beside another version of speechkit (`git archive COMMIT | tar -x -C EARLIER_TREE`). The codec is
left out. A short run is subtracted from a long one, which leaves out what a request costs once.
"""

import argparse
import asyncio
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from scripts.benchmarks.common import in_own_process, in_turn, report, timed, tiny_models

CALLERS = 128
STREAMS = 256
SHORT_STEPS, LONG_STEPS = 14, 56


def open_handler(model: Path, codec: Path, **settings: Any) -> Any:
    from speechkit import EndpointHandler

    return EndpointHandler(model, codec_model=codec, dtype="float32", asr_engine="none", **settings)


def tokens_per_second(model: Path, codec: Path, tuned: bool, repeats: int) -> float:
    requests = [{"inputs": f"No {n}", "parameters": {"voice": "none"}} for n in range(CALLERS)]

    def rate() -> float:
        start = time.perf_counter()
        tokens: int = sum(reply["gen_ids_len"] for reply in pool.map(handler, requests))
        return tokens / (time.perf_counter() - start)

    with (
        closing(open_handler(model, codec, tuned=tuned)) as handler,
        ThreadPoolExecutor(CALLERS) as pool,
    ):
        return in_turn(repeats, rate)[0]


class Undecoded:
    """A stream of the codec that does no work."""

    async def push(self, frames: Sequence[object]) -> Any:
        return np.zeros(0, np.float32)

    async def finish(self) -> Any:
        return np.zeros(1, np.float32)


def host_milliseconds(model: Path, codec: Path, tree: Path, repeats: int) -> float:
    sys.path.insert(0, str(tree))

    def cpu_seconds(steps: int) -> float:
        async def everyone() -> None:
            texts = (f"Stream {number}" for number in range(STREAMS))
            await asyncio.gather(*(handler.kit.aspeak(t, max_new_tokens=steps) for t in texts))

        return timed(lambda: asyncio.run(everyone()), time.process_time)

    arguments = {"max_num_seqs": STREAMS, "max_num_batched_tokens": 32 * STREAMS}
    with closing(open_handler(model, codec, vllm_args=arguments)) as handler:
        if not Path(sys.modules["speechkit"].__path__[0]).is_relative_to(tree):
            raise SystemExit(f"{tree} holds no speechkit.")
        handler.kit.pipelines.synthesizer.loaded.codec.stream = lambda *_: Undecoded()
        cpu_seconds(1)
        short, long = in_turn(
            repeats, lambda: cpu_seconds(SHORT_STEPS), lambda: cpu_seconds(LONG_STEPS)
        )
    return 1000 * (long - short) / (LONG_STEPS - SHORT_STEPS)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--repeats", type=int, default=3)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("callers")
    commands.add_parser("host").add_argument("earlier", type=Path)
    given = parser.parse_args()
    with tiny_models(32) as models:
        if given.command == "callers":
            ours, stock = (
                in_own_process(tokens_per_second, *models, tuned, given.repeats)
                for tuned in (True, False)
            )
            report(f"{CALLERS} callers", ours, stock, "tokens/s", ours / stock, "10x")
        else:
            ours, earlier = (
                in_own_process(host_milliseconds, *models, tree, given.repeats)
                for tree in (Path(__file__).parents[2], given.earlier.resolve())
            )
            report(f"A step of {STREAMS} streams", ours, earlier, "ms", earlier / ours, "3x")


if __name__ == "__main__":
    main()
