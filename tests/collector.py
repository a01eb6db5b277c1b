"""An OpenTelemetry collector, which takes OTLP over HTTP."""

from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.helpers import answering, eventually


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    attributes: dict
    service: str


def traceparent(number):
    return {"traceparent": f"00-{number:032x}-{number:016x}-01"}


def _values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.spans, self.received = [], b""
        self.environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
        }

    def trace(self, number):
        """Once the request that had this `traceparent` is done, its spans by their paths."""
        eventually(lambda: any(span.parent == f"{number:016x}" for span in self.spans))
        spans = {span.id: span for span in self.spans if span.trace == f"{number:032x}"}

        def path(span):
            return (
                f"{path(spans[span.parent])} > {span.name}" if span.parent in spans else span.name
            )

        paths = {}
        for span in spans.values():
            paths.setdefault(path(span), []).append(span)
        return paths


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == "/v1/traces"
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.received += body
        self.server.spans += [
            Span(
                span.name,
                *(id.hex() for id in (span.trace_id, span.span_id, span.parent_span_id)),
                _values(span.attributes),
                _values(resource.resource.attributes)["service.name"],
            )
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def collector():
    return answering(Collector())
