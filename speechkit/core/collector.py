"""Keeps Python's cycle collector from stalling streams, in a process that serves them.

A collection holds every thread for as long as it takes to walk the objects that it covers. So the
loaded models are frozen out of its reach, young objects are collected often, and the rest is
walked only when few streams are open, or when memory shows that it cannot wait.
"""

import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil

TICK_SECONDS = 0.25
"""Python counts allocations less frees, so under a steady load it lets the young pile up."""
FEW_STREAMS = 48
FULL_EVERY_SECONDS = 5
THAW_EVERY_SECONDS = 60
MOST_GROWTH_BYTES = 256 * 2**20
"""Our own code leaves no cycles behind a stream. PyAV's encoders leave a small one."""
NEVER = 2**31 - 1

_lock = threading.RLock()
_loads: list[Callable[[], int]] = []
_schedule: "_Schedule | None" = None


class _Schedule:
    def __init__(self) -> None:
        self._thresholds = gc.get_threshold()
        self._owns_frozen = not gc.get_freeze_count()
        self._process = psutil.Process()
        self._collected_at = self._thawed_at = time.monotonic()
        self._stopped = threading.Event()
        gc.set_threshold(*self._thresholds[:2], NEVER)
        self.freeze()
        threading.Thread(target=self._run, name="speechkit-collector", daemon=True).start()

    def freeze(self) -> None:
        gc.freeze()
        self._may_hold_garbage = True
        self._resident = self._process.memory_info().rss

    def stop(self) -> None:
        self._stopped.set()
        gc.set_threshold(*self._thresholds)
        if self._owns_frozen:
            gc.unfreeze()

    def _run(self) -> None:
        while not self._stopped.wait(TICK_SECONDS):
            with _lock:
                if not self._stopped.is_set():
                    self.tick(time.monotonic(), sum(streams() for streams in _loads))

    def tick(self, now: float, streams: int) -> None:
        if now - self._collected_at < FULL_EVERY_SECONDS:
            gc.collect(1)
            return
        self._collected_at = now
        if not streams and self._may_hold_garbage and now - self._thawed_at >= THAW_EVERY_SECONDS:
            # What was left over from loading, or has been unloaded, may hold a GPU's memory.
            gc.unfreeze()
            gc.collect()
            self.freeze()
            self._may_hold_garbage, self._thawed_at = False, now
        elif streams <= FEW_STREAMS or self._growth() > MOST_GROWTH_BYTES:
            gc.collect()
            self._resident = self._process.memory_info().rss

    def _growth(self) -> int:
        return int(self._process.memory_info().rss - self._resident)


@contextmanager
def short_pauses(open_streams: Callable[[], int]) -> Iterator[None]:
    """Takes the collector over until the last such `with` ends. One that is off is left off."""
    global _schedule
    with _lock:
        _loads.append(open_streams)
        if _schedule is None and gc.isenabled():
            _schedule = _Schedule()
    try:
        yield
    finally:
        with _lock:
            _loads.remove(open_streams)
            if not _loads and _schedule is not None:
                _schedule.stop()
                _schedule = None


def freeze_loaded() -> None:
    """Call when a model has loaded. Outside `short_pauses` it does nothing."""
    with _lock:
        if _schedule is not None:
            _schedule.freeze()
