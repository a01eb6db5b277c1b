"""The default container's rules for loading a handler, on a host app of the same shape."""

import asyncio
import json
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import InferenceClient
from starlette.applications import Starlette
from starlette.routing import Route
from websockets.sync.client import connect

from scripts.harness.servers import serving
from speechkit import SpeechKit
from speechkit.core.errors import SetupError
from speechkit.core.version import version
from speechkit.deploy.bundle import Changes, bundle_files, write_folder
from speechkit.server.container import take_over_routes
from speechkit.wire.realtime.audio import MAX_AUDIO_BYTES
from tests.collector import collector, traceparent
from tests.helpers import REFERENCE, b64, eventually, is_alive
from tests.server.text_sockets import text_socket
from tests.serving import Live

pytestmark = [pytest.mark.slow, pytest.mark.compat]

HOST = """
import contextlib, importlib.util, logging, os, sys
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.routing import Route

logging.basicConfig(level=logging.INFO)

async def load_handler():
    folder = os.environ["HF_MODEL_DIR"]
    sys.path.insert(0, folder)
    spec = importlib.util.spec_from_file_location("handler.EndpointHandler", f"{folder}/handler.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    app.state.handler = module.EndpointHandler(folder)
    assert sys.modules["speechkit"].__file__.startswith(folder)

async def predict(request):
    return JSONResponse(await run_in_threadpool(app.state.handler, await request.json()))

routes = [Route(path, lambda _: PlainTextResponse("Ok")) for path in ("/", "/health", "/metrics")]
routes += [Route(path, predict, methods=["POST"]) for path in ("/", "/predict")]
"""
OWN_START = """
from transformers.file_utils import is_tf_available, is_torch_available
app = Starlette(routes=routes, on_startup=[load_handler])
"""
"""What huggingface-inference-toolkit 0.5.6 asks of the libraries that requirements.txt replaces."""
NEWER_START = """
@contextlib.asynccontextmanager
async def lifespan(app):
    await load_handler()
    yield

app = Starlette(routes=routes, lifespan=lifespan)
"""
HAS_CONTAINER_S_VERSIONS = Path(sys.prefix, "requirements.txt").exists()
"""scripts/test --compat leaves there the file that it installed."""


@contextmanager
def container(model, folder, **environment):
    """A repository with the package beside the weights, served from another working folder."""
    repository = shutil.copytree(model, folder / "repository")
    write_folder(repository, Changes(write=bundle_files(set())))
    start = OWN_START if HAS_CONTAINER_S_VERSIONS else NEWER_START
    (folder / "webservice_starlette.py").write_text(HOST + start)
    command = [sys.executable, "-m", "uvicorn", "webservice_starlette:app"]
    environment = os.environ | {"HF_MODEL_DIR": str(repository), "PYTHONPATH": ""} | environment
    with serving(*command, start_seconds=300, cwd=folder, env=environment) as server:
        try:
            yield Live(server.url, process=server.process, log=server.log)
        finally:
            print(server.log.read_text())  # pytest shows it if the test has failed.


@pytest.mark.vllm
@pytest.mark.compat(only=True)
def test_our_routes_serve_every_client_from_the_host_s_app(tiny_orpheus, narrow_codec, tmp_path):
    settings = {
        "SPEECHKIT_ROUTES": "true",
        "SPEECHKIT_PROFILE": "hypa",
        "SPEECHKIT_CODEC_MODEL": str(narrow_codec),
        "SPEECHKIT_ASR_MODEL": "openai/whisper-tiny",
    }
    hello = (REFERENCE / "hello.wav").read_bytes()
    with (
        collector() as spans,
        container(tiny_orpheus, tmp_path, **settings | spans.environment) as server,
    ):
        client = InferenceClient(server.url)
        with ThreadPoolExecutor(3) as pool:
            assert {wav[:4] for wav in pool.map(client.text_to_speech, "ABC")} == {b"RIFF"}
        assert "world" in client.automatic_speech_recognition(hello).text.lower()
        enrollment = {"enroll_user": True, "enrollments": [["Hello world", b64(hello)]]}
        assert "cloning_features" in server.post("/", json=enrollment).json()
        body = {"input": "Hi", "response_format": "pcm"}
        streamed = server.post("/v1/audio/speech", json=body, headers=traceparent(1))
        assert streamed.headers["transfer-encoding"] == "chunked"
        assert len(streamed.content) == 10 * 4096
        assert "POST /v1/audio/speech > speak > part > llm_request" in spans.trace(1)
        with connect(server.url.replace("http", "ws") + "/v1/realtime") as socket:
            assert "session.created" in socket.recv(60)
        with text_socket(server, "default") as streamed_text:
            assert len(streamed_text.say("H", "i").audio()) == len(streamed.content)
        assert "inf_queue_size" in server.get("/metrics").text

        children = server.process.children(recursive=True)
        server.process.send_signal(signal.SIGTERM)
        server.process.wait(60)
        eventually(lambda: not any(map(is_alive, children)))


@pytest.mark.skipif(not HAS_CONTAINER_S_VERSIONS, reason="It needs scripts/test --compat.")
def test_the_containers_own_server_still_starts(tmp_path):
    (empty := tmp_path / "empty").mkdir()
    settings = {"SPEECHKIT_TTS_ENGINE": "none", "SPEECHKIT_ASR_MODEL": "openai/whisper-tiny"}
    with container(empty, tmp_path, **settings) as server:
        assert server.get("/health").text == "Ok"


def test_without_the_setting_it_is_a_plain_handler(tmp_path):
    (empty := tmp_path / "empty").mkdir()
    settings = {"SPEECHKIT_TTS_ENGINE": "none", "SPEECHKIT_ASR_MODEL": "openai/whisper-tiny"}
    with container(empty, tmp_path, **settings) as server:
        assert f"speechkit {version()}" in server.log.read_text()
        reply = server.post("/", json={"inputs": b64((REFERENCE / "hello.wav").read_bytes())})
        assert "world" in reply.json()["text"].lower()
        assert server.get("/v1/models").status_code == 404


def test_the_host_s_server_takes_the_largest_append_that_we_promise(tmp_path):
    (empty := tmp_path / "empty").mkdir()
    settings = {"SPEECHKIT_TTS_ENGINE": "none", "SPEECHKIT_ASR_MODEL": "openai/whisper-tiny"}
    with (
        container(empty, tmp_path, SPEECHKIT_ROUTES="true", **settings) as server,
        connect(server.socket_url, compression=None) as socket,
    ):
        session = {"audio": {"input": {"format": {"type": "audio/pcm", "rate": 48_000}}}}
        socket.send(json.dumps({"type": "session.update", "session": session}))
        for size in (MAX_AUDIO_BYTES, MAX_AUDIO_BYTES + 6):
            socket.send(
                json.dumps({"type": "input_audio_buffer.append", "audio": b64(bytes(size))})
            )
        socket.send('{"type": "input_audio_buffer.clear"}')
        events = [json.loads(socket.recv(120))["type"] for _ in range(4)]
        assert events[2:] == ["error", "input_audio_buffer.cleared"]
        flood = server.post("/v1/audio/transcriptions", data={"a": ["1"] * 5000})
        assert "multipart/form-data" in flood.text


@pytest.mark.parametrize(
    ("app", "reason"),
    [(None, "no Starlette app"), (Starlette(routes=[Route("/v2", print)]), "routes are not those")],
)
def test_an_unknown_host_is_left_alone(app, reason, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "webservice_starlette", SimpleNamespace(app=app))

    async def build(**settings):
        with SpeechKit(**settings) as kit:
            return take_over_routes(kit)

    assert not asyncio.run(build())
    assert reason in caplog.text and "plain handler" in caplog.text
    assert app is None or len(app.routes) == 1
    with pytest.raises(SetupError, match="SPEECHKIT_API_KEY cannot be enforced"):
        asyncio.run(build(api_key="key"))
    with pytest.raises(SetupError, match="SPEECHKIT_API_KEYS cannot be enforced"):
        asyncio.run(build(api_keys="acme=key"))
