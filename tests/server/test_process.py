"""`speechkit serve` as a process: its settings, its signals and its engines."""

import json
import subprocess
import sys

import pytest
import requests

from tests.collector import collector, traceparent
from tests.helpers import eventually, is_alive, prose
from tests.serving import as_command

pytestmark = pytest.mark.slow


@pytest.mark.vllm
def test_it_survives_a_killed_engine_and_drains_on_sigterm_with_its_spans(
    orpheus_settings, tmp_path
):
    environment = {
        "MODEL_ID": orpheus_settings["tts_model"],
        "SPEECHKIT_CODEC_MODEL": orpheus_settings["codec_model"],
        "SPEECHKIT_VLLM_ARGS": json.dumps(orpheus_settings["vllm_args"]),
    }
    body = {"input": prose(40), "response_format": "pcm", "temperature": 0}
    with (
        collector() as spans,
        as_command(tmp_path, "--asr-engine", "none", **environment | spans.environment) as server,
    ):
        assert server.url.startswith("http://127.0.0.1:")
        doomed = server.post("/v1/audio/speech", json=body, stream=True)
        max(server.process.children(), key=lambda child: child.memory_info().rss).kill()
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            b"".join(doomed.iter_content(None))
        eventually(lambda: server.health() == 503)
        eventually(lambda: server.health() == 200, seconds=300)

        children = server.process.children(recursive=True)
        draining = server.post("/v1/audio/speech", json=body, headers=traceparent(1), stream=True)
        server.process.terminate()
        assert len(draining.content) == len(body["input"]) * 4096
        assert server.process.wait(120) == 0
        eventually(lambda: not any(map(is_alive, children)))
        (engine,) = spans.trace(1)["POST /v1/audio/speech > speak > part > llm_request"]
        assert engine.attributes["gen_ai.usage.completion_tokens"] > 7 * len(body["input"])
        assert b"river" not in spans.received


def test_a_model_that_cannot_load_ends_the_process_with_its_cause():
    command = [sys.executable, "-m", "speechkit", "serve", "--port", "0", "--model", "/no/model"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "error: '/no/model' is neither a folder" in done.stderr


@pytest.mark.full
def test_schemathesis_finds_no_server_error(scripted_server, tmp_path):
    server = scripted_server(asr_engine="auto", max_text_characters=300, max_stream_characters=300)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    options = (
        "--checks not_a_server_error --max-examples 40 --seed 1 --phases examples,coverage,fuzzing"
    )
    done = subprocess.run(
        [*command, *options.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
