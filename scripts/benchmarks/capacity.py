"""Admission control and the collector's pauses, under `speechkit bench` on a simulated engine.

    python -m scripts.benchmarks.capacity admission [--speeds 0.5 2] [--loads 2]
    python -m scripts.benchmarks.capacity pauses [--minutes 4]

The engine's step is that of the formula for an H100, divided by its speed. Admission starts from
the formula, and is not told the speed. A book is spoken throughout. First `speechkit bench`
searches for the streams held. Then a load of 2 asks for twice the engine's true capacity.

`pauses` keeps 400 streams playing, with a caller who hangs up and one who sends a bad request ten
times a second. It times every collection, and follows the process's memory.
"""

import argparse
import asyncio
import gc
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import Any

import httpx
import psutil

from scripts.benchmarks.common import SEARCH, bench, own_process, tiny_models
from scripts.benchmarks.simulated import SimulatedEngine, simulated_kit
from speechkit import SpeechKit
from speechkit.bench.load_plan import SENTENCES
from speechkit.bench.statistics import Step
from speechkit.core.settings import Settings
from speechkit.deploy.gpus import GPUS
from speechkit.models.orpheus.capacity import guess_step_time, plan_admission
from speechkit.server.run import in_background

SECONDS_A_TEXT = sum(map(len, SENTENCES)) / len(SENTENCES) / 15
PAUSE_STREAMS = 400


@contextmanager
def serving(card: str, speed: float) -> Iterator[tuple[SpeechKit, str, int]]:
    """The kit, its URL, and how many streams its engine truly keeps in real time."""
    guess = guess_step_time(GPUS[f"nvidia-{card.lower()}"].bytes_per_second)
    engine = SimulatedEngine(lambda batch: guess.seconds(batch) / speed)
    with (
        tiny_models(16) as models,
        simulated_kit(*models, engine, plan_admission(Settings(), guess)) as kit,
        in_background(kit) as url,
        kit.stream(repeat(f"{SENTENCES[9]} "), live=False) as book,
    ):
        is_over = threading.Event()
        reader = threading.Thread(target=lambda: any(is_over.is_set() for _ in book))
        reader.start()
        try:
            yield kit, url, guess.streams(speed)
        finally:
            is_over.set()
            reader.join()


def bench_step(url: str, streams: float, seconds: float) -> Step:
    flags = f"--rates {streams / SECONDS_A_TEXT} --duration {seconds}"
    return Step(**bench(url, flags)["steps"][0])


def admission(given: argparse.Namespace) -> None:
    print("| Speed | True capacity | Load | Playing | Underruns | Refused | First audio, p99 | |")
    for speed in given.speeds:
        with serving(given.card, speed) as (kit, url, capacity):
            held = bench(url, SEARCH)["streams_held"]
            print(f"| {speed:g} | {capacity} | held | {held:.0f} ({held / capacity:.0%}) |")
            for load in given.loads:
                step = bench_step(url, load * capacity, given.duration)
                print(
                    f"| {speed:g} | {capacity} | {load:g} | {step.playing_mean:.0f} "
                    f"({step.playing_mean / capacity:.0%}) | {step.underrun_share:.2%} "
                    f"| {sum(step.errors.values()) / step.requests:.0%} {[*step.errors]} "
                    f"| {step.first_audio_p99:.2f} s | {'fails' if step.failed_on else 'holds'}; "
                    f"measured {kit.runtime.catalog.loaded_synthesizer.real_time_streams} |",  # type: ignore[union-attr]
                    flush=True,
                )


def misbehave(url: str, seconds: float) -> None:
    async def hang_up(client: httpx.AsyncClient) -> None:
        await client.post("/v1/audio/speech", json={"input": 7})
        request = {"input": SENTENCES[-1], "response_format": "pcm"}
        async with client.stream("POST", "/v1/audio/speech", json=request) as reply:
            await anext(reply.aiter_raw())

    async def keep_on() -> None:
        async with httpx.AsyncClient(base_url=url) as client, asyncio.TaskGroup() as callers:
            for _ in range(round(10 * seconds)):
                callers.create_task(hang_up(client))
                await asyncio.sleep(0.1)

    asyncio.run(keep_on())


def pauses(given: argparse.Namespace) -> None:
    lengths: list[float] = []
    began = 0.0

    def on_collection(phase: str, _: Any) -> None:
        nonlocal began
        if phase == "stop":
            lengths.append(time.thread_time() - began)
        began = time.thread_time()  # Not the wall's, which counts the turns of other processes.

    with serving("H100", 1.7) as (_, url, _), own_process() as others:
        seconds = 60 * given.minutes / 4
        for quarter in range(1, 5):
            callers = others.submit(misbehave, url, seconds)
            gc.callbacks.append(on_collection)
            step = bench_step(url, PAUSE_STREAMS, seconds)
            gc.callbacks.remove(on_collection)
            callers.result()
            print(
                f"| Quarter {quarter} | {step.playing_mean:.0f} streams | {len(lengths)} "
                f"collections, the longest {1000 * max(lengths):.1f} ms "
                f"| {psutil.Process().memory_info().rss / 2**20:.0f} MiB "
                f"| {step.underrun_share:.2%} underruns |",
                flush=True,
            )
            lengths.clear()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("admission")
    command.add_argument("--card", default="H100", choices=[gpu.name for gpu in GPUS.values()])
    command.add_argument("--speeds", type=float, nargs="+", default=[0.5, 2])
    command.add_argument("--loads", type=float, nargs="+", default=[2])
    command.add_argument("--duration", type=float, default=30)
    command.set_defaults(run=admission)
    command = commands.add_parser("pauses")
    command.add_argument("--minutes", type=float, default=4)
    command.set_defaults(run=pauses)
    given = parser.parse_args()
    given.run(given)


if __name__ == "__main__":
    main()
