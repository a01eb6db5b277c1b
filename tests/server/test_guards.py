import http.client
import logging
import threading
from contextlib import ExitStack

import pytest
import requests

from speechkit import SpeechKit
from speechkit.runtime.entries import ConfiguredModels
from speechkit.server import exchange
from tests.helpers import eventually, prose
from tests.scripted import speech
from tests.serving import in_thread

pytestmark = pytest.mark.slow


def test_the_key_guards_all_but_health_and_the_page(scripted_server):
    server = scripted_server(api_key="sésame", asr_engine="none")
    key = {"Authorization": "Bearer sésame".encode()}
    paths = server.get("/openapi.json", headers=key).json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path != "/health"]
    assert len(routes) > 10
    for method, path in [*routes, ("get", "/docs"), ("get", "/openapi.json")]:
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert requests.request(method, server.url + path, headers=headers).status_code == 401
    assert server.get("/health").ok and server.get("/").ok
    assert "audio_b64" in server.post("/", json={"inputs": "Hi"}, headers=key).json()


def test_overload_is_a_429_and_hanging_up_frees_the_slot(scripted_server):
    server = scripted_server(lambda t: [600.0] if "wait" in t else speech(2), max_requests=2)
    with ExitStack() as callers:
        for path, body in [("/", '{"inputs": "wait"}'), ("/v1/audio/speech", '{"input": "wait"}')]:
            connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
            callers.callback(connection.close)
            connection.request("POST", path, body)
        eventually(lambda: server.engine.running == 2)
        refused = server.post("/", json={"inputs": "Hi"})
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert (server.health(), server.metric("speechkit_queue_requests")) == (200, 2)
    eventually(lambda: server.engine.running == server.metric("speechkit_queue_requests") == 0)
    assert server.post("/", json={"inputs": "Hi"}).ok


def test_a_client_that_stops_reading_is_dropped(scripted_server, monkeypatch):
    server = scripted_server(lambda text: speech(100))
    monkeypatch.setattr(exchange, "READER_STALL_SECONDS", 0.5)
    body = {"input": prose(500_000), "response_format": "pcm", "sample_rate": 192_000}
    with server.post("/v1/audio/speech", json=body, stream=True) as reply:
        eventually(lambda: server.metric("speechkit_queue_requests") == 0, seconds=120)
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            list(reply.iter_content(None))


def test_a_slow_model_is_not_taken_for_a_stalled_reader(scripted_server, monkeypatch):
    server = scripted_server(lambda text: [*speech(8)[:-1], 1.5, *speech(2)])
    monkeypatch.setattr(exchange, "READER_STALL_SECONDS", 0.5)
    body = {"input": "Hello there, my friend.", "response_format": "pcm"}
    assert len(server.post("/v1/audio/speech", json=body).content) == 10 * 2048 * 2


@pytest.mark.parametrize("path", ["/", "/v1/audio/transcriptions"])
@pytest.mark.parametrize("is_declared", [True, False])
def test_a_large_body_is_refused_before_its_end(is_declared, path, scripted_server):
    server = scripted_server(max_upload_bytes=1000, asr_engine="none")
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=30)
    connection.putrequest("POST", path)
    connection.putheader("Content-Type", "multipart/form-data; boundary=x")
    connection.putheader(
        *(("Content-Length", 10**9) if is_declared else ("Transfer-Encoding", "chunked"))
    )
    connection.endheaders()
    if not is_declared:
        part = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
        part += bytes(100_000)
        connection.send(b"%x\r\n%s\r\n" % (len(part), part))
    reply = connection.getresponse()
    assert reply.status == 413 and b"SPEECHKIT_MAX_UPLOAD_BYTES" in reply.read()
    connection.close()


def test_it_is_unavailable_until_warm(monkeypatch):
    go, load = threading.Event(), ConfiguredModels.load
    monkeypatch.setattr(ConfiguredModels, "load", lambda *given: go.wait() and load(*given))
    with SpeechKit(asr_engine="none") as kit, in_thread(kit, wait=False) as server:
        assert server.health() == server.post("/", json={"inputs": "Hi"}).status_code == 503
        go.set()
        eventually(lambda: server.health() == 200)
        names = [model.id for model in server.openai.models.list()]
        assert names[:2] == ["en_US-ljspeech-medium", "tts-1"] and "whisper-1" not in names


def test_logs_have_ids_and_none_of_the_user_s_text(scripted_server, caplog):
    server = scripted_server(lambda text: [RuntimeError(text)], asr_engine="none")
    with caplog.at_level(logging.INFO, "speechkit"):
        given = server.post(
            "/?voice=secret", json={"inputs": "secret"}, headers={"x-request-id": "a1"}
        )
        made = requests.delete(
            f"{server.url}/v1/audio/voices/secret", headers={"x-request-id": "a b"}
        )
        eventually(lambda: made.headers["x-request-id"] in caplog.text)
    assert given.headers["x-request-id"] == "a1" and "a1 POST / 200" in caplog.text
    assert "RuntimeError" in caplog.text and "secret" not in caplog.text
