import json
import shutil
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub.errors import GatedRepoError

from speechkit.check import comparison
from speechkit.check import round_trips as module
from speechkit.check.clients import ReplyError, ServerConnection
from speechkit.check.comparison import GreedyRun, compare
from speechkit.check.diagnosis import BY_CODE, diagnose
from speechkit.check.round_trips import RoundTripResult
from speechkit.cli import app
from speechkit.cli.check import run_check
from speechkit.core.errors import (
    EngineError,
    InvalidRequestError,
    SetupError,
    StoreError,
    UnsupportedError,
)
from speechkit.deploy.rollout import Rollout
from speechkit.handler import EndpointHandler
from speechkit.kit import SpeechKit
from speechkit.models.vllm.engine import VllmStartError
from tests.helpers import answering
from tests.serving import in_thread

pytestmark = pytest.mark.slow


def rows(text):
    return {line[1:17].strip(): line[17:].split() for line in text.splitlines() if line[0] == " "}


def test_the_cpu_default_passes(speechkit, steady_piper):
    table = rows(speechkit("check", "--model", steady_piper).stdout.decode())
    for client in ("Legacy JSON", "InferenceClient", "OpenAI stream"):
        outcome, wer, first_audio, _, factor = table[client]
        assert outcome == "ok" and int(wer[:-1]) <= 30 and int(first_audio.replace(",", "")) > 0
        assert float(factor) > 0
    assert table["Cloned voice"][0] == "skipped" and table["Voice store"][0] == "ok"


def test_a_model_that_makes_noise_fails_with_a_diagnosis(scripted, capsys):
    with in_thread(scripted()[0].kit) as server:
        assert not run_check(server.url, None)
    output = capsys.readouterr().out
    assert rows(output)["Cloned voice"][:2] == ["failed", "100%"]
    assert "does not say the text" in output


def check_store(kit):
    with in_thread(kit) as server:
        return module._check_store(ServerConnection(server.url, None))


def test_a_voice_is_stored_and_deleted(scripted, tmp_path, monkeypatch):
    kit = scripted(voice_store=tmp_path / "voices", asr_engine="none")[0].kit
    assert check_store(kit) == RoundTripResult("Voice store")
    assert not list((tmp_path / "voices").iterdir())  # Only a write makes the folder.

    def refuse(_):
        raise StoreError("Could not delete from the voice store (PermissionError: 403).")

    monkeypatch.setattr(kit.runtime.library.store, "delete", refuse)
    result = check_store(kit)
    (left,) = kit.stored_voices()
    assert result.outcome == "failed" and f"{left.name} was not deleted" in result.notes[0]
    assert result.advice == BY_CODE["store_error"]


def test_a_store_that_lists_as_empty_but_cannot_be_written_fails(scripted, tmp_path):
    (tmp_path / "voices").symlink_to(tmp_path / "unmounted")
    result = check_store(scripted(voice_store=tmp_path / "voices", asr_engine="none")[0].kit)
    assert (result.outcome, result.advice) == ("failed", BY_CODE["store_error"])
    assert "Could not write to the voice store" in result.notes[0]


def test_an_endpoint_without_a_store_passes(scripted, tmp_path, monkeypatch):
    monkeypatch.delenv("SPEECHKIT_VOICE_STORE")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("HF_MODEL_DIR", str(tmp_path))
    result = check_store(scripted(asr_engine="none")[0].kit)
    assert result.outcome == "ok" and "only read" in result.notes[0]


def check(*arguments):
    return app(["check", *map(str, arguments)], standalone_mode=False)


@pytest.mark.parametrize("way", ["MODEL_ID", "HF_MODEL", "argument"])
def test_the_model_is_found_as_serve_finds_it(way, tmp_path, monkeypatch, capsys):
    (tmp_path / "adapter_config.json").write_text("{}")
    (tmp_path / "adapter_model.safetensors").touch()
    if way != "argument":
        monkeypatch.setenv(way, str(tmp_path))
    assert (check(tmp_path) if way == "argument" else check()) == 1
    assert f"The adapter {tmp_path} cannot be served" in capsys.readouterr().out


def test_what_is_neither_a_url_nor_a_model_is_refused():
    with pytest.raises(InvalidRequestError, match="not an http or https URL"):
        check("localhost:8000")


@pytest.mark.parametrize("keys", [{"api_key": "key"}, {"api_keys": "acme=key"}])
def test_an_asr_endpoint_passes_with_its_key_only(keys, capsys):
    with SpeechKit(tts_engine="none", **keys) as kit, in_thread(kit) as server:
        assert run_check(server.url, "key")
        assert not run_check(server.url, None)
    output = capsys.readouterr().out
    assert "The token was refused" in output
    for client in ("Legacy JSON", "InferenceClient", "OpenAI stream"):
        assert f"{client}: It only transcribes" in output


def test_a_real_server_tells_whether_it_started_after_an_update(scripted):
    before = time.time() - 1
    with in_thread(scripted(api_key="key", asr_engine="none")[0].kit) as server:
        assert Rollout("running", before, True, "key").is_done(server.url)
        assert not Rollout("running", time.time() + 1, True, "key").is_done(server.url)


def test_a_dead_url_is_told(dead_address, capsys):
    assert not run_check(f"http://{dead_address}", None)
    assert "Nothing answers" in capsys.readouterr().out


def test_locally_it_compares_the_paths_and_notes_adapters(
    tiny_orpheus, narrow_codec, tmp_path, monkeypatch, capsys
):
    for owner in (module, comparison):  # The tiny model takes 7 tokens a letter.
        monkeypatch.setattr(owner, "SENTENCES", ("Hi",) * 4)
    folder = shutil.copytree(tiny_orpheus, tmp_path / "model")
    (folder / "adapter_config.json").write_text("{}")
    monkeypatch.setenv("MODEL_ID", str(folder))
    status = check("--tts-engine=transformers", "--codec-model", narrow_codec, "--asr-engine=none")
    output = capsys.readouterr()
    assert status == 0, output.out
    assert "All 15 greedy tokens equal" in output.out and "adapters too" in output.err


def test_a_tuned_path_that_alone_garbles_fails():
    def run(tokens, wer):
        return GreedyRun(tokens, 0, RoundTripResult("", wer=wer))

    tuned, _ = compare(run([1, 2, 3], 0.9), run([1, 2, 4], 0.0))
    assert tuned.outcome == "failed" and "after 2" in tuned.notes[0]


@contextmanager
def plain_container(handler):
    """As the default container: only the handler answers, always in JSON and with status 200."""

    class Host(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply("Ok" if self.path == "/health" else None)

        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            self.reply(handler(json.loads(body)) if self.path == "/" else None)

        def reply(self, body):
            self.send_response(404 if body is None else 200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with answering(HTTPServer(("127.0.0.1", 0), Host)) as server:
        yield f"http://127.0.0.1:{server.server_port}"


def outcomes(url):
    return [result.outcome for result in module.check_server(url, None)]


def test_a_plain_container_s_refusals_are_known_in_any_words(steady_piper, monkeypatch):
    monkeypatch.setattr(UnsupportedError, "__str__", lambda _: "No.")
    handler = EndpointHandler(tts_model=steady_piper, asr_engine="none")
    with handler.kit:
        with plain_container(handler) as url:
            assert outcomes(url) == ["ok", "skipped", "skipped", "skipped", "skipped"]
        with in_thread(handler.kit) as server:
            assert outcomes(server.url) == ["ok", "ok", "ok", "skipped", "ok"]
            # Where the routes answer, it needs no codes, which older servers lack.
            monkeypatch.setattr(ReplyError, "code", property(lambda _: "", lambda *_: None))
            assert outcomes(server.url) == ["ok", "ok", "ok", "skipped", "ok"]


def test_a_failure_in_the_words_of_a_refusal_is_a_failure(scripted):
    fault = EngineError("It does not speak, cannot clone and does not transcribe: 401, gated.")
    handler, _ = scripted(lambda _: [fault], asr_engine="none")
    with plain_container(handler) as url:
        legacy, _, _, cloning, _ = module.check_server(url, None)
    assert (legacy.outcome, cloning.outcome) == ("failed", "failed")
    assert legacy.advice == BY_CODE["engine_error"]


def test_the_handler_gives_a_code_only_when_asked(scripted):
    handler, _ = scripted(asr_engine="none")
    plain = handler({"inputs": ""})
    assert list(plain) == ["error"]
    assert handler({"inputs": "", "return_error_code": True}) == plain | {"code": "invalid_request"}
    assert handler({"inputs": "Hi", "return_error_code": True})["warnings"] == []


def test_a_server_that_gives_no_code_is_said_to_be_old(capsys):
    with plain_container(lambda _: {"error": "This service does not speak."}) as url:
        assert not run_check(url, None)
    assert "Deploy it again" in capsys.readouterr().out


def test_the_usual_failures_have_advice_by_their_type():
    import torch

    def advice(cause):
        error = SetupError("The model could not be loaded.")
        error.__cause__ = cause
        return diagnose(error)

    assert "HF_TOKEN" in advice(GatedRepoError.__new__(GatedRepoError))
    assert "too little memory" in advice(torch.OutOfMemoryError())
    assert "too little memory" in advice(MemoryError())
    assert "do not fit config.json" in diagnose(VllmStartError(""))


def test_a_refusal_that_holds_its_advice_gets_no_other():
    assert diagnose(SetupError("/models/gated/503 holds only a LoRA adapter. Merge it.")) is None
