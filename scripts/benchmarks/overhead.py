"""Our own cost: the whole HTTP path and the codec's host code, over a simulated engine.

    python -m scripts.benchmarks.overhead EARLIER_TREE [--format pcm]

400 streams of 10 s each get a frame at a time, a little faster than it plays, with the server held
to one core (Linux only). Its CPU time is set against that of another version of speechkit
(`git archive COMMIT | tar -x -C EARLIER_TREE`), in turn. Then ten times the text is set against
itself.
"""

import argparse
import asyncio
import os
import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path

import aiohttp

from scripts.benchmarks.common import in_own_process, in_turn, report, timed, tiny_models

STREAMS = 400
AUDIO_SECONDS = 10
STEP_SECONDS = 0.0115
ARRIVAL_SECONDS = 2
TEXT = "The children walked to the market early in the morning, and they came home late at night."


def listen(url: str, format: str, cores: set[int]) -> None:
    os.sched_setaffinity(0, cores)

    async def one(session: aiohttp.ClientSession, number: int) -> None:
        await asyncio.sleep(ARRIVAL_SECONDS * number / STREAMS)
        request = {"input": TEXT, "response_format": format}
        async with session.post(f"{url}/v1/audio/speech", json=request) as reply:
            body = await reply.read()
            if not reply.ok:
                raise RuntimeError(body.decode())

    async def everyone() -> None:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            await asyncio.gather(*(one(session, number) for number in range(STREAMS)))

    asyncio.run(everyone())


def cpu_milliseconds(tree: Path, model: Path, codec: Path, format: str) -> float:
    """For a second of audio, in the second of two rounds."""
    sys.path.insert(0, str(tree))
    import speechkit
    from scripts.benchmarks.simulated import SimulatedEngine, simulated_kit
    from speechkit.models.orpheus.admission import AdmissionControl
    from speechkit.server.run import in_background

    sys.path.remove(str(tree))  # The listeners' process must find this script.
    if not Path(speechkit.__file__).is_relative_to(tree):
        raise SystemExit(f"{tree} holds no speechkit.")
    own, *others = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {own})
    engine = SimulatedEngine(lambda _: STEP_SECONDS, len(TEXT) / AUDIO_SECONDS)
    everyone = AdmissionControl(STREAMS, STREAMS)
    with simulated_kit(model, codec, engine, everyone) as kit, in_background(kit) as url:
        load = partial(in_own_process, listen, url, format, {*others})
        load()
        return 1000 * timed(load, time.process_time) / (STREAMS * AUDIO_SECONDS)


def scaling(model: Path, codec: Path) -> None:
    from scripts.benchmarks.simulated import SimulatedEngine, simulated_kit
    from speechkit.models.orpheus.admission import AdmissionControl

    engine = SimulatedEngine(lambda _: 1e-4)
    with simulated_kit(model, codec, engine, AdmissionControl(STREAMS, STREAMS)) as kit:

        def speak(sentences: int) -> float:
            return timed(lambda: sum(map(len, kit.stream(f"{TEXT} " * sentences))))

        short, long = in_turn(3, lambda: speak(100), lambda: speak(1000))
        peaks = []
        for sentences in (100, 1000):
            tracemalloc.start()
            speak(sentences)
            peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
            tracemalloc.stop()
    report("Ten times the text", long, short, "s", long / short)
    report("Its peak memory", peaks[1], peaks[0], "MiB", peaks[1] / peaks[0])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("earlier", type=Path)
    parser.add_argument("--format", default="pcm")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with tiny_models(16) as models:
        sides = (
            partial(in_own_process, cpu_milliseconds, tree, *models, given.format)
            for tree in (Path(__file__).parents[2], given.earlier.resolve())
        )
        ours, earlier = in_turn(given.repeats, *sides)
        work = f"CPU for a second of audio, at {STREAMS} streams of {given.format}"
        report(work, ours, earlier, "ms", earlier / ours)
        in_own_process(scaling, *models)


if __name__ == "__main__":
    main()
