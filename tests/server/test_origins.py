"""Which web pages may call, by the headers that browsers send and from Chromium itself."""

import json
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import requests
import websocket
from starlette.datastructures import Headers
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from speechkit import Settings
from speechkit.server.origins import is_foreign_page
from tests.browser import chromium
from tests.helpers import REFERENCE, answering
from tests.serving import bearer, with_tones

CHROME = {"User-Agent": "Mozilla/5.0 (X11) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140"}
LISTED = "https://app.example"
SPEECH = {"input": "Hi", "response_format": "pcm"}


@pytest.fixture(scope="module")
def server():
    with with_tones(cors_origins="HTTPS://App.Example:443/") as live:
        yield live


def opens(server, host, origin):
    port = urlsplit(server.url).port
    with socket.create_connection(("127.0.0.1", port)) as line:
        try:
            with connect(f"ws://{host}/v1/realtime", sock=line, origin=origin) as opened:
                return json.loads(opened.recv())["type"] == "session.created"
        except InvalidStatus as refusal:
            assert refusal.response.status_code == 403
            assert b"SPEECHKIT_CORS_ORIGINS" in refusal.response.body
            return False


@pytest.mark.parametrize(
    ("host", "origin", "is_allowed"),
    [
        *(
            (host, "https://other.example", False)
            for host in ("127.0.0.1:8000", "localhost.:8000", "0.0.0.0:8000", "speech.example")
        ),
        ("rebound.example:8000", "http://rebound.example:8000", False),
        ("localhost:8000", "null", False),
        ("localhost:8000", "http://localhost.other.example", False),
        ("localhost:8000", "http://192.0.2.7", False),
        ("localhost:8000", f"{LISTED}.other.example", False),
        ("localhost:8000", "http://app.example", False),
        ("localhost:8000", "http://[", False),
        ("localhost:8000", "https://other.endpoints.huggingface.cloud", False),
        ("localhost:8000", LISTED, True),
        ("app.example", LISTED, True),
        ("127.0.0.1:8000", "http://localhost:3000", True),
        ("localhost:8000", "http://app.localhost:5173", True),
        ("localhost:8000", "http://[::1]:3000", True),
        ("0.0.0.0:8000", "http://0.0.0.0:8000", True),
        ("speech.example", None, True),
    ],
)
def test_one_rule_holds_for_requests_and_sockets(server, host, origin, is_allowed):
    headers = {"Host": host, "Origin": origin, "X-Forwarded-For": "192.0.2.1"}
    reply = server.post("/v1/audio/speech", data=json.dumps(SPEECH), headers=headers)
    assert reply.status_code == (200 if is_allowed else 403)
    assert opens(server, host, origin) == is_allowed


def test_every_route_refuses_another_site(server):
    paths = server.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]]
    for method, path in [*routes, ("get", "/"), ("get", "/docs")]:
        reply = requests.request(method, server.url + path, headers={"Origin": "https://b.example"})
        assert (reply.status_code, "SPEECHKIT_CORS_ORIGINS" in reply.text) == (403, True), path


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (CHROME | {"Host": "rebound.example"}, 403),
        (CHROME | {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, 403),
        (CHROME | {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 200),
        (CHROME | {"Host": "app.example"}, 200),
        ({"Host": "speech.example", "Sec-Fetch-Mode": "cors", "User-Agent": "node"}, 200),
        ({"Host": "speech.example", "User-Agent": "Mozilla/5.0 (Windows NT) PowerShell/7"}, 200),
    ],
)
def test_a_get_has_no_origin(server, headers, status):
    assert server.get("/v1/audio/voices", headers=headers).status_code == status
    assert server.get("/health", headers=headers).ok


def test_a_library_that_sends_an_origin_works_behind_a_proxy(server):
    proxied = {"origin": "https://speech.example", "header": ["X-Forwarded-For: 192.0.2.1"]}
    for options in ({}, proxied):
        opened = websocket.create_connection(server.socket_url, **options)
        assert "session.created" in opened.recv()
        opened.close()


@pytest.mark.parametrize(
    ("address", "on_endpoint", "headers", "is_foreign"),
    [
        ("192.0.2.1", False, {"host": "a.example"}, False),
        ("192.0.2.1", False, {"host": "inner:80", "x-forwarded-host": "a.example"}, False),
        ("192.0.2.1", False, {"host": "inner:80", "sec-fetch-site": "same-origin"}, False),
        ("192.0.2.1", False, {"host": "b.example"}, True),
        ("::ffff:127.0.0.1", False, {"host": "a.example"}, True),
        ("127.0.0.1", False, {"host": "a.example", "sec-fetch-site": "same-origin"}, True),
        ("127.0.0.1", True, {"host": "a.example"}, False),
        ("127.0.0.1", True, {"host": "b.example"}, True),
        ("127.0.0.1", True, {"host": "inner", "origin": "https://a.{endpoints}"}, False),
        ("127.0.0.1", True, {"host": "b.{endpoints}", "origin": "https://a.{endpoints}"}, True),
    ],
)
def test_our_own_page_behind_a_proxy(address, on_endpoint, headers, is_foreign, monkeypatch):
    if on_endpoint:
        monkeypatch.setenv("HF_MODEL_DIR", "/repository")
    headers = CHROME | {"origin": "https://a.example"} | headers
    domain = "us-east-1.aws.endpoints.huggingface.cloud"
    headers = Headers({name: text.format(endpoints=domain) for name, text in headers.items()})
    for kind in ("http", "websocket"):
        scope = {"type": kind, "server": (address, 80)}
        assert is_foreign_page(scope, headers, Settings()) == is_foreign


def test_a_valid_key_works_from_anywhere():
    foreign = {"Origin": "https://b.example", "Host": "speech.example"}
    with with_tones(api_keys="acme=k") as server:
        assert server.post("/v1/audio/speech", json=SPEECH, headers=foreign | bearer("k")).ok
        assert server.post("/v1/audio/speech", json=SPEECH, headers=foreign).status_code == 401
        assert server.get("/playground/main.js", headers=foreign).ok
        asking = foreign | {"Access-Control-Request-Method": "POST"}
        preflight = requests.options(server.url + "/v1/audio/speech", headers=asking)
        assert preflight.status_code == 403 and "SPEECHKIT_CORS_ORIGINS" in preflight.text


class _Blank(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def visit():
    """Opens a page on a site of this name. Each such name leads to this machine."""
    with (
        answering(ThreadingHTTPServer(("127.0.0.1", 0), _Blank)) as site,
        chromium("--host-resolver-rules=MAP *.test 127.0.0.1", "--no-proxy-server") as browser,
    ):
        page = browser.new_page()

        def go(name, port=site.server_port):
            page.reply = page.goto(f"http://{name}:{port}/")
            return page

        go.port = site.server_port
        yield go
        browser.close()


CALL = """async ([url, key, body]) => {
  const headers = {authorization: `Bearer ${key}`, "content-type": "application/json", "x-a": "1"};
  const reply = await fetch(url, {method: "POST", headers, body: JSON.stringify(body)});
  return [reply.status, Object.fromEntries(reply.headers), (await reply.arrayBuffer()).byteLength];
}"""
CONVERSE = """([url, protocols]) => new Promise((resolve) => {
  const socket = new WebSocket(url, protocols);
  socket.onmessage = ({data}) => resolve(JSON.parse(data));
  socket.onerror = () => resolve({type: "refused"});
})"""
SNEAK = """async ([url, audio]) => {
  const form = new FormData();
  form.append("name", "Planted");
  form.append("transcript", "Hello world");
  form.append("audio_sample", new Blob([new Uint8Array(audio)]), "a.wav");
  await fetch(`${url}/v1/audio/voices`, {method: "POST", mode: "no-cors", body: form});
  await fetch(`${url}/v1/audio/speech`, {method: "POST", mode: "no-cors", body: '{"input": "Hi"}'});
}"""


@pytest.mark.slow
def test_a_listed_page_calls_with_a_client_secret_and_reads_our_headers(visit):
    origin = f"http://app.test:{visit.port}"
    with with_tones(api_keys="acme=k", cors_origins=origin, strict_models=False) as server:
        session = {"type": "realtime", "instructions": "Be brief."}
        token = server.as_key("k").realtime.client_secrets.create(session=session).value
        page, url = visit("app.test"), server.url + "/v1/audio/speech"
        status, headers, size = page.evaluate(CALL, [url, token, SPEECH | {"model": "other"}])
        assert (status, size, headers["x-sample-rate"]) == (200, 4800, "24000")
        assert headers["x-request-id"] and "other" in headers["x-speechkit-warnings"]
        assert page.evaluate(CALL, [url, "wrong", SPEECH])[0] == 401
        protocols = ["realtime", f"openai-insecure-api-key.{token}"]
        opened = page.evaluate(CONVERSE, [server.socket_url, protocols])
        assert opened["session"]["instructions"] == "Be brief."
        with pytest.raises(Exception, match="Failed to fetch"):
            visit("other.test").evaluate(CALL, [url, token, SPEECH])


@pytest.mark.slow
def test_another_site_s_page_can_do_nothing_that_a_local_page_can(scripted_server, visit):
    server, audio = scripted_server(), list((REFERENCE / "hello.wav").read_bytes())
    for name, is_allowed in (("other.test", False), ("localhost", True)):
        page = visit(name)
        page.evaluate(SNEAK, [server.url, audio])
        assert (len(server.kit.stored_voices()), len(server.engine.calls)) == (is_allowed,) * 2
        first = page.evaluate(CONVERSE, [server.socket_url, []])["type"]
        assert first == ("session.created" if is_allowed else "refused")

    page = visit("rebound.test", urlsplit(server.url).port)
    assert page.reply.status == 403 and "SPEECHKIT_CORS_ORIGINS" in page.content()
    assert page.evaluate("fetch('/v1/audio/voices').then((reply) => reply.status)") == 403
    own_socket = server.socket_url.replace("127.0.0.1", "rebound.test")
    assert page.evaluate(CONVERSE, [own_socket, []])["type"] == "refused"
