"""The server's own Prometheus metrics, in one registry with the runtime's."""

import logging
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Info, ProcessCollector

from speechkit.core.caller import request_id
from speechkit.core.errors import InvalidRequestError, SpeechKitError, code_of
from speechkit.core.metrics import TaskMetrics
from speechkit.core.tracing import current_span
from speechkit.core.version import version
from speechkit.server.error_replies import RefusedError

logger = logging.getLogger(__name__)


class Metrics:
    def __init__(self, tasks: TaskMetrics) -> None:
        registry = self.registry = CollectorRegistry()
        registry.register(tasks.registry)
        ProcessCollector(registry=registry)
        Info("speechkit_build", "The version", registry=registry).info({"version": version()})
        gauge, counter = partial(Gauge, registry=registry), partial(Counter, registry=registry)
        self.queue = gauge("speechkit_queue_requests", "Requests running or waiting")
        self.conversations = gauge("speechkit_conversations", "Open realtime connections")
        self.text_sockets = gauge("speechkit_text_sockets", "Open sockets for streamed text")
        self.errors = counter("speechkit_errors", "Failed requests", ["code"])
        self.requests = counter("speechkit_requests", "Requests answered", ["route", "status"])

    def failed(self, error: Exception) -> None:
        """Count a failure, and log why unless its code says it all. Our faults mark the span."""
        self.errors.labels(code := code_of(error)).inc()
        if isinstance(error, InvalidRequestError | RefusedError) or code == "overloaded":
            return
        if is_ours := code != "unsupported":
            current_span().fail(code)
        # A whole message may quote what a user sent.
        cause = error.summary if isinstance(error, SpeechKitError) else type(error).__name__
        logger.log(
            logging.WARNING if is_ours else logging.INFO,
            "%s failed with %s: %s",
            *(request_id.get(), code, cause),
            extra={"code": code},
        )

    def add_container_names(self) -> None:
        """Add the default container's two gauges, which its platform may read."""
        running = Gauge("inf_batch_current_size", "Requests in progress", registry=self.registry)
        running.set_function(lambda: next(iter(self.queue.collect())).samples[0].value)
        Gauge("inf_queue_size", "Always 0: requests wait in the engines", registry=self.registry)
