import asyncio
import json
import socket
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from speechkit.bench import load_generator as run
from speechkit.bench.load_plan import LoadPlan
from speechkit.cli import app
from speechkit.core.errors import InvalidRequestError, SetupError
from tests.helpers import answering
from tests.scripted import speech
from tests.serving import in_thread

SECOND = bytes(48_000)
PATIENT = ("--max-first-audio", 100, "--buffer", 100)


class Peer(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append((self.path, self.headers["authorization"], self.body))
        self.server.behave(self)

    def answer(self, data=SECOND, status=200, type="audio/pcm", missing=0):
        self.send_response(status)
        self.send_header("content-type", type)
        self.send_header("content-length", len(data) + missing)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class PeerServer(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def peer(behave=Peer.answer):
    with answering(PeerServer(("127.0.0.1", 0), Peer)) as server:
        server.behave, server.seen = behave, []
        yield f"http://127.0.0.1:{server.server_port}", server.seen


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(url, *options, status=0):
        arguments = ["bench", url, "--json", "out.json", "--duration", 0.2, *options]
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads((tmp_path / "out.json").read_text()) | {"output": result.output}

    return invoke


def count(rate):
    return len(list(LoadPlan(duration=0.2).arrivals(rate)))


@pytest.mark.slow
def test_our_server_gives_the_same_audio_as_pcm_and_wav(bench, scripted, tmp_path):
    (tmp_path / "texts.txt").write_text("Hello there.\n")
    options = ("--rates", 15, "--texts", "texts.txt", "--warm-up", 1, *PATIENT)
    with in_thread(scripted(lambda text: speech(6))[0].kit) as server:
        pcm = bench(server.url, *options, "--plot", "out.png")
        wav = bench(f"{server.url}/v1/", *options, "--format", "wav")
        with pytest.raises(SetupError, match="--sample-rate 16000"):
            bench(server.url, "--extra", '{"sample_rate": 16000}')
    for (step,) in (pcm["steps"], wav["steps"]):
        assert (step["requests"], step["failed_on"]) == (count(15), [])
        assert step["audio_seconds"] == pytest.approx(count(15) * 6 * 2048 / 24_000)
    assert "at least" in pcm["output"] and "100000 ms start buffer" in pcm["output"]
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_the_search_finds_a_peers_capacity(bench, monkeypatch):
    """The peer has ten slots, which come back between steps and not by the clock."""
    slots, run_step = [], run._run_step

    def with_free_slots(*arguments):
        slots[:] = [200] * 10
        return run_step(*arguments)

    def admit(request):
        with lock:
            status = slots.pop() if slots else 429
        request.answer(status=status)

    lock = threading.Lock()
    monkeypatch.setattr(run, "_run_step", with_free_slots)
    with peer(admit) as (url, seen):
        found = bench(url, "--start-rate", 20, "--warm-up", 0, *PATIENT)
    for step in found["steps"]:
        refused = count(step["rate"]) - 10
        assert step["errors"] == ({"HTTP 429": refused} if refused > 0 else {})
        assert bool(step["failed_on"]) == (refused > 0)
    assert len(seen) == sum(step["requests"] for step in found["steps"])
    assert found["found_limit"] and count(found["rate_held"]) <= 10
    assert "HTTP 429 (" in found["output"]


def test_arrivals_do_not_wait_for_replies(bench):
    everyone = threading.Barrier(count(700), timeout=30)
    assert everyone.parties > 100  # aiohttp's own limit on connections.
    with peer(lambda request: (everyone.wait(), request.answer())) as (url, _):
        assert bench(url, "--rates", 700, "--warm-up", 0)["steps"][0]["errors"] == {}


def test_the_request_is_as_asked_and_the_key_is_not_kept(bench, tmp_path):
    (tmp_path / "texts.txt").write_text("\nGrüße.\n\n", encoding="utf-8")
    options = ("--model", "m", "--voice", "v", "--extra", '{"stream": true}', "--rates", 0.01)
    with peer() as (url, seen):
        found = bench(
            url, *options, "--api-key", "s3cret", "--texts", "texts.txt", "--sample-rate", 8000
        )
    body = {"model": "m", "voice": "v", "response_format": "pcm", "stream": True, "input": "Grüße."}
    assert seen == [("/v1/audio/speech", "Bearer s3cret", body)] * 4
    assert found["steps"][0]["audio_seconds"] == pytest.approx(3)
    assert "s3cret" not in json.dumps(found)


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        ({"status": 503}, "HTTP 503"),
        ({"missing": 10}, "broken stream"),
        ({"data": b""}, "no audio"),
        ({"type": "audio/mpeg"}, "wrong format"),
    ],
)
def test_a_failure_is_counted_and_ends_a_warm_up(bench, answer, kind):
    with peer(lambda request: request.answer(**answer)) as (url, _):
        found = bench(url, "--rates", 15, "--warm-up", 0)
        with pytest.raises(SetupError, match=kind):
            bench(url)
    assert (found["steps"][0]["errors"], found["streams_held"]) == ({kind: count(15)}, 0)


def test_a_silent_or_absent_server_does_not_hang_the_run(bench):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(SetupError, match="no connection"):
            bench(url)
        silent.listen()
        found = bench(url, "--warm-up", 0, "--timeout", 0.1, "--max-time", 0.35)
    assert [step["errors"] for step in found["steps"]] == [{"timeout": 1}]
    assert found["stopped_by"] == "--max-time"


def test_the_request_budget_is_never_passed(bench):
    with peer() as (url, seen):
        found = bench(url, "--start-rate", 20, "--max-requests", 25, *PATIENT)
        assert len(seen) <= 25 and found["stopped_by"] == "--max-requests"
        assert "stopped early" in found["output"]
        with pytest.raises(InvalidRequestError, match="first step"):
            bench(url, "--rates", 1e12)


def test_a_list_of_rates_that_was_not_finished_is_exit_status_3(bench):
    with peer() as (url, _):
        whole = bench(url, "--rates", 20, *PATIENT)
        cut = bench(url, "--rates", "20,1000", "--max-requests", 25, *PATIENT, status=3)
    assert (whole["finish_reason"], cut["finish_reason"]) == ("stop", "length")
    assert len(cut["steps"]) == 1 and "stopped early" in "".join(cut["warnings"])


def test_a_blocked_generator_owns_up(bench, monkeypatch):
    record_reply = run.record_reply

    async def blocked(*arguments, **options):
        await asyncio.sleep(0)
        time.sleep(0.2)  # noqa: ASYNC251
        return await record_reply(*arguments, **options)

    monkeypatch.setattr(run, "record_reply", blocked)
    with peer() as (url, _):
        assert "generator itself lagged" in bench(url, "--rates", 0.01, "--warm-up", 0)["output"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--rates", "1,x"), "--rates"),
        (("--rates", "0"), "--rates"),
        (("--duration", "nan"), "--duration"),
        (("--max-time", 5), "--max-time"),
        (("--max-underruns", 5), "share"),
        (("--format", "mp3"), "pcm or wav"),
        (("--extra", "{"), "not JSON"),
        (("--extra", "[]"), "object"),
        (("--extra", '{"input": "a"}'), "--texts"),
        (("--texts", "empty.txt"), "no text"),
        (("--plot", "out.txt"), "image"),
        (("--plot", "absent/out.png"), "folder"),
    ],
)
def test_bad_options_are_refused_before_any_load(bench, tmp_path, options, words):
    (tmp_path / "empty.txt").write_text("\n")
    with peer() as (url, seen), pytest.raises(InvalidRequestError, match=words):
        bench(url, *options)
    assert seen == []


@pytest.mark.parametrize("form", ["{}", "ftp://{}", "http://me:word@{}", "http://{}x"])
def test_a_bad_url_is_refused(bench, form):
    with peer() as (url, _), pytest.raises(InvalidRequestError, match="URL"):
        bench(form.format(url.removeprefix("http://")))


@pytest.mark.parametrize("package", ["aiohttp", "matplotlib"])
def test_a_missing_package_names_the_extra(bench, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with peer() as (url, _), pytest.raises(SetupError, match=rf"{package}.*\[bench\]"):
        bench(url, "--plot", "out.png")
