"""What the benchmarks share."""

import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

T = TypeVar("T")

TRUE_SHAPE = {
    "hidden_size": 3072,
    "intermediate_size": 8192,
    "num_hidden_layers": 28,
    "num_attention_heads": 24,
    "num_key_value_heads": 8,
    "head_dim": 128,
}
"""Where Orpheus 3B's config differs from the tiny model's."""
SEARCH = "--start-rate 15 --refine 4 --duration 20 --timeout 30 --max-time 300"
"""Has `speechkit bench` find how many streams a GPU holds, in five minutes."""


def timed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def in_turn(repeats: int, *sides: Callable[[], float]) -> list[float]:
    """Each side's median. They alternate, so that a slow spell of the machine hits them all."""
    rounds = [[side() for side in sides] for _ in range(repeats)]
    return [statistics.median(values) for values in zip(*rounds, strict=True)]


def own_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn"))


def in_own_process(work: Callable[..., T], *arguments: object) -> T:
    """So that its memory and its thread pools are gone before the other side runs."""
    with own_process() as pool:
        return pool.submit(work, *arguments).result()


def bench(url: str, flags: str) -> Any:
    """The JSON of `speechkit bench`, run in a process of its own."""
    with TemporaryDirectory() as folder:
        figures = Path(folder, "bench.json")
        flags = f"--voice Eniola --max-requests 1000000 {flags}"
        command = [sys.executable, "-m", "speechkit", "bench", url, *flags.split()]
        run = subprocess.run([*command, "--json", figures], capture_output=True, text=True)
        if not figures.exists():
            raise RuntimeError(run.stderr)
        return json.loads(figures.read_bytes())


def report(work: str, ours: float, theirs: float, unit: str, ratio: float) -> None:
    print(f"| {work} | {ours:.4g} {unit} | {theirs:.4g} {unit} | {ratio:.2f}x |", flush=True)


@contextmanager
def tiny_models(decoder_dim: int = 1024) -> Iterator[tuple[Path, Path]]:
    """Folders of the tiny Orpheus, and of SNAC with random weights."""
    from scripts.test_models.orpheus import write_codec, write_orpheus

    with TemporaryDirectory() as folder:
        write_orpheus(model := Path(folder, "orpheus"))
        # The legacy handler's prompts are Hypa's, so both sides speak the same ones.
        (model / "speechkit.json").write_text('{"extends": "hypa"}')
        write_codec(codec := Path(folder, "snac"), decoder_dim)
        yield model, codec


@contextmanager
def reference_handler(
    folder: Path, model: Path, codec: Path, arguments: dict[str, Any]
) -> Iterator[Any]:
    """The legacy handler in `folder`, with the engine arguments that ours gets on this machine."""
    from speechkit.models.device import has_gpu
    from speechkit.models.vllm.engine import device_arguments, prepare_environment

    prepare_environment()
    arguments = arguments if has_gpu() else device_arguments(None) | arguments
    os.environ.update(REF_SNAC_PATH=str(codec), REF_LLM_KWARGS=json.dumps(arguments))
    sys.path.insert(0, str(folder))
    handler = __import__("handler").EndpointHandler(str(model))
    try:
        yield handler
    finally:
        handler.model.llm_engine.engine_core.shutdown()
