"""Times vLLM's engine process from inside, for `step.py`. Nothing here depends on the version."""

import asyncio
import gc
import os
import runpy
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil

from scripts.benchmarks.common import own_process, report

ROOT = Path(__file__).parents[2]
GPU_MODES = ROOT / "tests" / "engines" / "gpu_modes"
STREAMS, CROWDED_STREAMS = 256, 400
FRAMES = 8
PROMPT_TOKENS = 40
VOICE_TOKENS = 2500
"""Those of a voice cloned from 30 s. The collector walks every request's lists of tokens."""
SETTLING_STEPS = 3
"""The first full steps still grow buffers."""


def import_from(tree: Path) -> None:
    sys.path.insert(0, str(tree))
    import speechkit

    if not Path(speechkit.__file__).is_relative_to(tree):
        raise SystemExit(f"{tree} holds no speechkit.")


class Probe:
    """Lives in the engine's process, where it wraps each part of a step in a clock."""

    def __init__(self, runner: Any) -> None:
        from vllm.v1.core.sched.scheduler import Scheduler

        gc.unfreeze()  # vLLM's worker has no way to its scheduler, and frozen objects are hidden.
        (scheduler,) = (each for each in gc.get_objects() if Scheduler in type(each).__mro__)
        gc.freeze()
        self.steps: list[tuple[int, dict[str, float]]] = []
        self.pauses: list[float] = []
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._step_start = self._pause_start = 0.0
        self._streams = 0
        self.full_collection: tuple[float, int] | None = None
        model = runner.get_model()
        self._clock("model", model, "forward", "compute_logits")
        self._clock("sampling", runner, "_sample")
        self._clock("scheduling", scheduler, "schedule")
        self._clock("outputs", scheduler, "update_from_output")
        scheduler.schedule = partial(self._next_step, scheduler.schedule)
        gc.callbacks.append(self._on_collection)

    def _clock(self, part: str, owner: Any, *methods: str) -> None:
        def clocked(method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
            start = time.thread_time()
            result = method(*arguments, **keywords)
            self._spent[part] += time.thread_time() - start
            return result

        for name in methods:
            setattr(owner, name, partial(clocked, getattr(owner, name)))

    def _next_step(self, schedule: Callable[..., Any], *arguments: Any) -> Any:
        now = time.process_time()
        self.steps.append((self._streams, {**self._spent, "all": now - self._step_start}))
        self._spent, self._step_start = defaultdict(float), now
        step = schedule(*arguments)
        streams = len(step.num_scheduled_tokens)
        self._streams = streams if step.total_num_scheduled_tokens == streams else 0
        if self._streams == CROWDED_STREAMS and self.full_collection is None:
            garbage = gc.collect()
            self.full_collection = self.pauses.pop(), garbage
        return step

    def _on_collection(self, phase: str, _: object) -> None:
        if phase == "start":
            self._pause_start = time.thread_time()
        else:
            self.pauses.append(time.thread_time() - self._pause_start)


def read_probe(worker: Any) -> dict[str, Any]:
    """What happened since the last reading. The first one sets the probe up."""
    if not hasattr(worker, "probe"):
        worker.probe = Probe(worker.model_runner)
    probe, memory = worker.probe, psutil.Process().memory_info().rss
    reading = {"steps": probe.steps, "pauses": probe.pauses, "memory": memory}
    reading["objects"] = sys.getallocatedblocks()
    reading["full collection"] = probe.full_collection
    probe.steps, probe.pauses, probe.full_collection = [], [], None
    return reading


@cache
def running(model: Path, tree: Path, streams: int) -> tuple[Any, asyncio.AbstractEventLoop]:
    import_from(tree)
    os.environ.update(
        PYTHONPATH=str(GPU_MODES),
        GPU_MODES_LOG=os.devnull,
        OMP_NUM_THREADS="1",
        VLLM_ALLOW_INSECURE_SERIALIZATION="1",  # To send `read_probe` to our own engine.
    )
    from speechkit import Settings
    from speechkit.models.orpheus.on_vllm.token_engine import VllmTokenEngine
    from speechkit.models.vllm.engine import prepare_environment

    prepare_environment()
    # The engine's process would look for this module in `tree`.
    import_module("cloudpickle").register_pickle_by_value(sys.modules[__name__])
    runpy.run_path(str(GPU_MODES / "sitecustomize.py"))["keep_async_scheduling"](setattr)
    arguments = {
        "block_size": 32,
        "kv_cache_memory_bytes": 2**30,
        "num_gpu_blocks_override": 5 * streams,  # Few, so that the prefix cache soon stops growing.
        "max_num_batched_tokens": 2 * PROMPT_TOKENS * streams,
    }
    engine = VllmTokenEngine(model, "float32", None, Settings(vllm_args=arguments), streams)
    return engine, asyncio.new_event_loop()


def speak_round(model: Path, tree: Path, streams: int) -> dict[str, Any]:
    engine, loop = running(model, tree, streams)
    from speechkit.core.options import Sampling
    from speechkit.models.orpheus.prompts import build_prompt
    from speechkit.models.orpheus.vocabulary import FRAME_TOKENS

    voice = list(range(1000, 1000 + VOICE_TOKENS)) if streams == CROWDED_STREAMS else []

    async def speak(number: int) -> None:
        # Of several lengths, so that the streams do not all reach a new block in the same step.
        prompt = voice + build_prompt(list(os.urandom(PROMPT_TOKENS - number % 32)), None)
        async for _ in engine.generate(prompt, Sampling(max_new_tokens=FRAMES * FRAME_TOKENS), 0):
            pass

    async def everyone() -> dict[str, Any]:
        await engine.engine.llm.collective_rpc(read_probe)
        await asyncio.gather(*map(speak, range(streams)))
        return dict((await engine.engine.llm.collective_rpc(read_probe))[0])

    return loop.run_until_complete(everyone())


def stop(model: Path, tree: Path, streams: int) -> None:
    running(model, tree, streams)[0].close()


@contextmanager
def rounds_of(model: Path, tree: Path, streams: int) -> Iterator[Callable[[], dict[str, Any]]]:
    with own_process() as pool:
        try:
            yield lambda: pool.submit(speak_round, model, tree, streams).result()
        finally:
            pool.submit(stop, model, tree, streams)


def step_milliseconds(reading: dict[str, Any]) -> dict[str, float]:
    """The mean over the steps in which every stream gained a token and no prompt was read."""
    steps = [spent for streams, spent in reading["steps"] if streams == STREAMS][SETTLING_STEPS:]
    mean = {part: 1000 * statistics.fmean(step[part] for step in steps) for part in steps[0]}
    host = mean["all"] - mean["model"]
    return {
        f"A step of {STREAMS} streams, less the model": host,
        "The same, less all sampling": host - mean["sampling"],
        "Sampling": mean["sampling"],
        "Scheduling": mean["scheduling"],
        "Taking in the tokens": mean["outputs"],
        "The runner and the rest": host - mean["sampling"] - mean["scheduling"] - mean["outputs"],
    }


def compare(model: Path, earlier: Path, repeats: int) -> None:
    with rounds_of(model, ROOT, STREAMS) as ours, rounds_of(model, earlier, STREAMS) as theirs:
        rounds = [[step_milliseconds(side()) for side in (ours, theirs)] for _ in range(repeats)]
    for work in rounds[0][0]:
        now, before = (statistics.median(each[side][work] for each in rounds) for side in (0, 1))
        report(work, now, before, "ms", before / now)


def report_pauses(model: Path, repeats: int) -> None:
    with rounds_of(model, ROOT, CROWDED_STREAMS) as speak:
        for number in range(1, repeats + 1):
            reading = speak()
            pauses, mebibytes = reading["pauses"], reading["memory"] / 2**20
            longest = f"{len(pauses)} collections, the longest {1000 * max(pauses):.1f} ms"
            seconds, garbage = reading["full collection"]
            full = f"a forced full one {1000 * seconds:.1f} ms, for {garbage} dead objects"
            memory = f"{mebibytes:.0f} MiB, {reading['objects']:,} Python objects"
            print(f"| Round {number} | {longest} | {full} | {memory} |", flush=True)
