"""What the tasks have done, by whichever way they were asked, as Prometheus metrics."""

import time
from collections.abc import Callable
from contextvars import ContextVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from speechkit.core.caller import current_caller

SECONDS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 2, 5, 10, 30)
FACTORS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 2, 5)

arrival: ContextVar[float | None] = ContextVar("arrival", default=None)
"""When the request came in, by `perf_counter`. Without it, times count from the task's start."""


def start_time() -> float:
    return arrival.get() or time.perf_counter()


class TaskMetrics:
    def __init__(self, stream_capacity: Callable[[], float]) -> None:
        registry = self.registry = CollectorRegistry()
        self.first_audio = Histogram(
            "speechkit_time_to_first_audio_seconds",
            "From a request's arrival to its first audio",
            buckets=SECONDS,
            registry=registry,
        )
        self.real_time_factor = Histogram(
            "speechkit_real_time_factor",
            "Seconds taken for each second of audio",
            ["task"],
            buckets=FACTORS,
            registry=registry,
        )
        self.audio_seconds = Counter(
            "speechkit_audio_seconds", "Audio spoken or heard", ["task"], registry=registry
        )
        self.cuts = Counter(
            "speechkit_cuts", "Replies that ended with length", ["task"], registry=registry
        )
        self.streams = Counter("speechkit_streams", "Live streams begun", registry=registry)
        self.underruns = Counter(
            "speechkit_underruns", "Live streams whose player ran out of audio", registry=registry
        )
        Gauge(
            "speechkit_stream_capacity", "Live streams that fit in real time", registry=registry
        ).set_function(stream_capacity)
        self.key_characters = Counter(
            "speechkit_key_characters", "Text that a key had spoken", ["key"], registry=registry
        )
        self.key_audio_seconds = Counter(
            "speechkit_key_audio_seconds",
            "Audio that a key had spoken or heard",
            ["key", "task"],
            registry=registry,
        )

    def used(self, task: str, audio_seconds: float, characters: int | None = None) -> None:
        key = current_caller.get().key_name or ""
        self.audio_seconds.labels(task).inc(audio_seconds)
        self.key_audio_seconds.labels(key, task).inc(audio_seconds)
        if characters is not None:
            self.key_characters.labels(key).inc(characters)

    def finished(self, task: str, started: float, audio_seconds: float, finish_reason: str) -> None:
        self.cuts.labels(task).inc(0 if finish_reason == "stop" else 1)
        if audio_seconds:
            taken = time.perf_counter() - started
            self.real_time_factor.labels(task).observe(taken / audio_seconds)
