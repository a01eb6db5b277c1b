"""What a decoding step costs besides the model, on a real vLLM engine and the tiny checkpoint.

    python -m scripts.benchmarks.step callers
    python -m scripts.benchmarks.step host EARLIER_TREE
    python -m scripts.benchmarks.step engine EARLIER_TREE
    python -m scripts.benchmarks.step pauses

`callers`: 128 callers through the handler, with the narrow codec and the default sampling, beside
stock vLLM (SPEECHKIT_TUNED=false).

`host`: our process's CPU time for a step of 256 streams, from the engine's message to whole frames,
beside another version of speechkit (`git archive COMMIT | tar -x -C EARLIER_TREE`). The codec is
left out, and so are the first and last frames, where requests start and end. Decoding is greedy,
so that both engines send their steps at much the same rate.

`engine`: the CPU time of vLLM's engine process for a step of 256 streams, less the model's layers
and head, beside another version. Both engines run at once and take turns, with one thread, the
default sampling, and a GPU's async scheduling, on blocks of 32 tokens. A CPU also does the
sampler's arithmetic, which a GPU's host only launches, so one row leaves all sampling out.

`pauses`: Python's collector in the engine's process, over rounds of 400 streams in a cloned voice:
its longest run, and the process's memory. Our scheduler puts full collections off under load, so
one is forced in each round, to show what it would cost and what it would free.
"""

import argparse
import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from scripts.benchmarks import engine_process
from scripts.benchmarks.common import in_own_process, in_turn, report, tiny_models

CALLERS = 128
FRAME_TOKENS = 7  # Not imported, since the two trees keep it in different modules.
STREAMS = 256
FRAMES, EDGE_FRAMES = 14, 2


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
    """Stands in for the codec's streams, and notes the CPU time at which each frame arrives."""

    def __init__(self) -> None:
        self.arrivals: list[float] = []

    async def push(self, frames: Sequence[object]) -> bytes:
        self.arrivals += [time.process_time()] * len(frames)
        return b""

    async def finish(self) -> Any:
        return np.zeros(1, np.float32)

    def close(self) -> None:
        pass


def host_milliseconds(model: Path, codec: Path, tree: Path, repeats: int) -> float:
    engine_process.import_from(tree)

    async def everyone() -> None:
        cap = FRAMES * FRAME_TOKENS
        options = {"max_new_tokens": cap, "temperature": 0, "repetition_penalty": 1}
        texts = (f"This is stream {number}" for number in range(STREAMS))
        await asyncio.gather(*(handler.kit.aspeak(text, **options) for text in texts))

    def one_step() -> float:
        undecoded = Undecoded()
        handler.kit.runtime.catalog.loaded_synthesizer.codec.stream = lambda *_: undecoded
        asyncio.run(everyone())
        first, last = (undecoded.arrivals[n * STREAMS] for n in (EDGE_FRAMES, -EDGE_FRAMES))
        return 1000 * (last - first) / ((FRAMES - 2 * EDGE_FRAMES) * FRAME_TOKENS)

    arguments = {"max_num_seqs": STREAMS, "max_num_batched_tokens": 32 * STREAMS}
    with closing(open_handler(model, codec, vllm_args=arguments)) as handler:
        return in_turn(repeats, one_step)[0]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--repeats", type=int, default=3)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("callers")
    commands.add_parser("host").add_argument("earlier", type=Path)
    commands.add_parser("engine").add_argument("earlier", type=Path)
    commands.add_parser("pauses")
    given = parser.parse_args()
    with tiny_models(32) as models:
        if given.command == "callers":
            ours, stock = (
                in_own_process(tokens_per_second, *models, tuned, given.repeats)
                for tuned in (True, False)
            )
            report(f"{CALLERS} callers", ours, stock, "tokens/s", ours / stock)
        elif given.command == "engine":
            engine_process.compare(models[0], given.earlier.resolve(), given.repeats)
        elif given.command == "pauses":
            engine_process.report_pauses(models[0], given.repeats)
        else:
            ours, earlier = (
                in_own_process(host_milliseconds, *models, tree, given.repeats)
                for tree in (Path(__file__).parents[2], given.earlier.resolve())
            )
            report(f"A step of {STREAMS} streams", ours, earlier, "ms", earlier / ours)


if __name__ == "__main__":
    main()
