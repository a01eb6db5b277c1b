import asyncio
import gc
import subprocess
import sys
import weakref
from collections import Counter

import httpx
import pytest

from speechkit.core import collector
from speechkit.server.run import in_background
from tests.helpers import eventually
from tests.scripted import speech


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture
def schedule(monkeypatch):
    """One whose ticks the test makes. Any other in this process waits meanwhile."""
    monkeypatch.setattr(collector._Schedule, "_run", lambda _: None)
    with collector._lock:
        own = collector._Schedule()
        own.now = own._collected_at

        def tick(streams, seconds=collector.FULL_EVERY_SECONDS + 1):
            own.now += seconds
            own.tick(own.now, streams)

        own.after = tick
        yield own
        own.stop()


def old_garbage():
    cycle = Cycle()
    gc.collect(1)
    return weakref.ref(cycle)


def test_under_load_only_the_young_are_walked(schedule):
    old, young = old_garbage(), weakref.ref(Cycle())
    schedule.after(400, collector.TICK_SECONDS)
    schedule.after(400)
    many = [[] for _ in range(300_000)]  # Python's own rule would walk everything for these.
    assert young() is None and old() is not None and many
    schedule.after(collector.FEW_STREAMS)
    assert old() is None


def test_under_load_memory_that_grows_is_still_collected(schedule, monkeypatch):
    monkeypatch.setattr(collector, "MOST_GROWTH_BYTES", 2**25)
    old = old_garbage()
    old().weight = b"x" * 2**27
    schedule.after(400)
    assert old() is None


def test_a_model_that_was_unloaded_is_freed_when_nobody_listens(schedule):
    unloaded = old_garbage()
    schedule.freeze()
    schedule.after(1, collector.THAW_EVERY_SECONDS)
    assert unloaded() is not None
    schedule.after(0)
    assert unloaded() is None and gc.get_freeze_count()


@pytest.mark.slow
def test_only_the_handler_and_the_server_change_the_collector_and_they_put_it_back():
    code = """
import gc
from speechkit import EndpointHandler, SpeechKit
from speechkit.server.run import in_background
from tests.helpers import eventually
gc.set_threshold(900, 9, 8)
def is_own(): return gc.get_threshold() == (900, 9, 8) and not gc.get_freeze_count()
with SpeechKit(asr_engine="none") as kit:
    kit.warm_up()
    assert is_own()
    with in_background(kit):
        eventually(gc.get_freeze_count)
    assert is_own()
handler = EndpointHandler(asr_engine="none")
assert gc.get_freeze_count() and gc.get_threshold()[2] > 10**9
handler.close()
assert is_own()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("kind", ["whole", "hang-up", "failure"])
def test_a_stream_leaves_nothing_that_only_a_full_collection_frees(kind, scripted):
    ends = {"whole": speech(1), "hang-up": [600.0], "failure": [0.01, RuntimeError]}

    def script(_):
        return [*speech(4)[:-1], *(e() if e is RuntimeError else e for e in ends[kind])]

    handler, engine = scripted(script, asr_engine="none")
    runtime = handler.kit.runtime
    runtime._is_warm = True
    request = {
        "input": "Hello there. " * (1 if kind == "failure" else 12),
        "response_format": "pcm",
    }

    def call():
        with httpx.stream("POST", f"{url}/v1/audio/speech", json=request) as reply:
            assert reply.status_code == 200
            try:
                next(reply.iter_raw()) if kind == "hang-up" else reply.read()
            except httpx.RemoteProtocolError:
                assert kind == "failure"
        eventually(lambda: not runtime.open_streams())
        handler.kit.bridge.call(asyncio.sleep(0.05))

    with in_background(handler.kit) as url:
        call()
        with collector._lock:
            gc.collect()
            gc.set_debug(gc.DEBUG_SAVEALL)
            try:
                call()
                gc.collect()
                left = Counter(
                    type(each).__module__ + "." + type(each).__name__ for each in gc.garbage
                )
            finally:
                gc.set_debug(0)
                gc.garbage.clear()
    assert engine.calls and not [name for name in left if name.startswith("speechkit")]
