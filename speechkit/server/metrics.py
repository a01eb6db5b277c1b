"""Prometheus metrics, in a registry of the app's own."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 2, 5, 10, 30)
FACTORS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 2, 5)


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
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
        self.queue = Gauge(
            "speechkit_queue_requests", "Requests running or waiting", registry=registry
        )
        self.conversations = Gauge(
            "speechkit_conversations", "Open realtime connections", registry=registry
        )
        self.cuts = Counter(
            "speechkit_cuts", "Replies that ended with length", ["task"], registry=registry
        )
        self.errors = Counter("speechkit_errors", "Failed requests", ["code"], registry=registry)
        self.requests = Counter(
            "speechkit_requests", "Requests answered", ["route", "status"], registry=registry
        )

    def add_container_names(self) -> None:
        """The default container's two gauges, which its platform may read."""
        running = Gauge("inf_batch_current_size", "Requests in progress", registry=self.registry)
        running.set_function(lambda: next(iter(self.queue.collect())).samples[0].value)
        Gauge("inf_queue_size", "Always 0: requests wait in the engines", registry=self.registry)

    def finished(self, task: str, taken: float, audio_seconds: float, finish_reason: str) -> None:
        self.audio_seconds.labels(task).inc(audio_seconds)
        self.cuts.labels(task).inc(finish_reason != "stop")
        if audio_seconds:
            self.real_time_factor.labels(task).observe(taken / audio_seconds)
