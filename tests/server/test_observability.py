"""The spans and the JSON log of `speechkit serve`. One process serves, until the drain's test."""

import json
import os
import subprocess
import sys

import pytest
import requests

from tests.collector import collector, traceparent
from tests.helpers import STORY, eventually, prose, silence, wav16
from tests.realtime.parts import calling, chat_server
from tests.serving import as_command, bearer

pytestmark = pytest.mark.slow

KEY = "open-sesame"
PRIVATE = (KEY, "market", "Zainab", "chat-secret", "Not now")


@pytest.fixture(scope="module")
def server(steady_piper, tmp_path_factory):
    with collector() as spans, chat_server() as chat:
        settings = {
            "TTS_MODEL": str(steady_piper),
            "ASR_MODEL": "openai/whisper-tiny",
            "API_KEYS": f"acme={KEY}",
            "CHAT_URL": chat.url,
            "CHAT_API_KEY": "chat-secret",
            "LOG_FORMAT": "json",
            "DRAIN_SECONDS": "1",
        }
        environment = {f"SPEECHKIT_{name}": value for name, value in settings.items()}
        with as_command(
            tmp_path_factory.mktemp("traced"), **environment | spans.environment
        ) as live:
            live.collector, live.chat = spans, chat
            yield live


def logged(server, **fields):
    """Every line must be JSON."""
    lines = [json.loads(line) for line in server.log.read_text().split("\n")[:-1]]
    return [line for line in lines if fields.items() <= line.items()]


def test_a_request_s_trace_reaches_each_part_and_its_log_line(server):
    body = {"input": (text := "Zainab came. " + prose(320))}
    for name in ("voice", "model"):  # A refusal shows the name to the caller alone.
        refused = server.post("/v1/audio/speech", json=body | {name: "Zainab"}, headers=bearer(KEY))
        assert refused.status_code == 404 and "Zainab" in refused.text
    headers = bearer(KEY) | traceparent(1) | {"x-request-id": "first"}
    assert server.post("/v1/audio/speech?Zainab", json=body, headers=headers).ok
    route = "POST /v1/audio/speech"
    spans = server.collector.trace(1)
    assert {path: len(found) for path, found in spans.items()} == {
        route: 1,
        f"{route} > speak": 1,
        f"{route} > speak > part": 2,
    }
    (root,), (speak,) = spans[route], spans[f"{route} > speak"]
    assert (root.service, root.attributes["http.response.status_code"]) == ("speechkit", 200)
    assert speak.attributes["speechkit.characters"] == len(text)
    assert logged(server, request_id="first", key_name="acme", status=200, trace_id=root.trace)


def test_and_each_window(server, spoken):
    recording = wav16(spoken(STORY[0]), silence(3), spoken(STORY[1]))
    reply = server.post("/?prompt=Zainab", data=recording, headers=bearer(KEY) | traceparent(2))
    assert "market" in reply.json()["text"]
    windows = server.collector.trace(2)["POST / > transcribe > window"]
    starts = sorted(span.attributes["speechkit.start_seconds"] for span in windows)
    assert starts[0] < 1 and starts[-1] > 5


def test_a_turn_shows_its_stages_and_the_chat_server_is_in_the_trace(server, spoken):
    server.chat.scripts = [["Zainab is here."]]
    with calling(server, key=KEY, extra_headers=traceparent(3)) as caller:
        caller.say(spoken(STORY[0]))
        assert caller.answer()["status"] == "completed"
    spans, turn = server.collector.trace(3), "WEBSOCKET /v1/realtime > turn"
    assert {f"{turn} > transcribe > window", f"{turn} > speak > part"} <= spans.keys()
    (chat,), (whole,) = spans[f"{turn} > chat"], spans[turn]
    assert server.chat.traceparents[-1].split("-")[1:3] == [chat.trace, chat.id]
    stages = ("transcript", "first_token", "first_audio", "done")
    times = [whole.attributes[f"speechkit.{stage}_seconds"] for stage in stages]
    assert times == sorted(times) and times[0] > 0


def test_a_failed_call_logs_why(server):
    server.chat.scripts = [500]
    with calling(
        server, key=KEY, extra_headers=traceparent(4) | {"x-request-id": "call"}
    ) as caller:
        assert caller.refusal("Zainab")
        caller.ask("Zainab?")
        assert "Not now" in caller.answer()["status_details"]["error"]["message"]
    (chat,) = server.collector.trace(4)["WEBSOCKET /v1/realtime > turn > chat"]
    (line,) = logged(server, request_id="call", level="WARNING")
    assert chat.attributes["error.type"] == line["code"] == "chat_error"
    assert "The chat server answered 500" in line["message"]
    with pytest.raises(Exception, match="401"), calling(server, key="Zainab"):
        pass
    eventually(lambda: logged(server, method="WEBSOCKET", status=401, code="unauthorized"))


def test_a_stream_that_outlasts_the_drain_is_one_line_and_nothing_private_has_left(server):
    requests.delete(server.url + "/v1/audio/voices/Zainab", headers=bearer(KEY))
    body, headers = {"input": prose(50_000), "response_format": "pcm"}, bearer(KEY) | traceparent(5)
    with server.post("/v1/audio/speech", json=body, headers=headers, stream=True) as stream:
        server.process.terminate()
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            list(stream.iter_content(None))
    assert server.process.wait(120) == 0
    assert logged(server, status=200, code="unavailable")
    assert "Traceback" not in server.log.read_text()
    assert "POST /v1/audio/speech > speak" in server.collector.trace(5)
    seen = server.collector.received.decode(errors="replace") + server.log.read_text()
    assert [word for word in PRIVATE if word in seen] == []


def run(code, **environment):
    script = f"import sys\nfrom speechkit import SpeechKit\nfrom tests.tones import *\n{code}"
    command, environment = [sys.executable, "-c", script], os.environ | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


SPEAK = "with tone_backends(), SpeechKit(**SETTINGS) as kit: kit.speak('Hi')\n"


def test_off_it_imports_nothing_and_without_the_extra_it_says_so(dead_address):
    endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{dead_address}"}
    unused = SPEAK + "assert 'opentelemetry' not in sys.modules"
    assert run(unused, OTEL_SDK_DISABLED="true", **endpoint).stderr == ""
    assert "[otel]" in run("sys.modules['opentelemetry'] = None\n" + SPEAK, **endpoint).stderr


def test_a_program_s_own_span_is_the_parent():
    program = f"""
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
with trace.get_tracer("own").start_as_current_span("own"):
    {SPEAK}
part, speak, own = exporter.get_finished_spans()
print(part.parent == speak.context, speak.parent == own.context)
"""
    assert run(program).stdout == "True True\n"
