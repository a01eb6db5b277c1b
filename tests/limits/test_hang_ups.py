"""Work stops when its caller hangs up, and counts against the caller until it has."""

import asyncio
import socket
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
import requests

from speechkit.audio.read.source import FileView
from speechkit.core import tasks, threads
from speechkit.core.bridge import Bridge
from speechkit.core.request_work import new_request, outlasting_work
from speechkit.core.threads import checkpoint, on_thread
from speechkit.formats.markdown import markdown_blocks
from speechkit.formats.ssml import read_ssml
from speechkit.formats.subtitle_reader import read_subtitles
from speechkit.speak import reader
from speechkit.text.split import split_text
from speechkit.text.spoken.lexicon import Lexicon
from speechkit.text.spoken.normalizer import Normalizer
from tests.helpers import eventually, hiss, wav16
from tests.serving import bearer, with_tones

CUE = "00:00:01,000 --> 00:00:02,000\nHello.\n"


@contextmanager
def calling(live, path, **options):
    """It hangs up at the end of the block."""
    request = requests.Request("POST", live.url, **options).prepare()
    headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    address = urlsplit(live.url)
    with closing(socket.create_connection((address.hostname, address.port))) as caller:
        caller.sendall(f"POST {path} HTTP/1.1\r\nhost: x\r\n{headers}\r\n".encode() + request.body)
        yield


def test_jobs_that_take_turns_never_wait_for_each_other_s_locks(monkeypatch):
    monkeypatch.setattr(threads, "TURN_SECONDS", 0)
    text, parts = ("今天天气很好我们一起去公园散步" * 5 + "。") * 4, []

    def job():
        parts.append(threads._ThreadJob().run(split_text, text, 50))

    jobs = [threading.Thread(target=job, daemon=True) for _ in range(4)]
    for each in jobs:
        each.start()
    eventually(lambda: len(parts) == len(jobs))
    assert parts == [split_text(text, 50)] * len(jobs)


def is_told_to_stop():
    try:
        checkpoint()
    except asyncio.CancelledError:
        return True
    return False


@pytest.mark.parametrize(
    "work",
    [
        lambda: markdown_blocks("![" * 9),
        lambda: read_ssml("<speak>Hi</speak>"),
        lambda: read_subtitles(CUE, "a.srt"),
        lambda: Lexicon([("a", "b")]),
        lambda: Normalizer()("It is 5.", "en"),
        lambda: split_text("One. Two.", 5),
    ],
    ids=["markdown", "ssml", "subtitles", "lexicon", "normalizing", "splitting"],
)
def test_a_parser_stops_once_it_is_abandoned(work):
    started, steps = threading.Event(), []

    def job():
        started.set()
        eventually(is_told_to_stop)
        steps.append("told")
        work()
        steps.append("finished")

    async def abandon():
        task = asyncio.create_task(on_thread(job))
        await asyncio.to_thread(started.wait)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(abandon())
    assert steps == ["told"]


def test_parsing_holds_its_key_s_slot_until_it_stops_and_delays_no_other_key(monkeypatch):
    started, told, may_end = [], [], threading.Event()

    def slow_to_stop(text, **options):
        if len(text) > 100:
            started.append(text)
            eventually(is_told_to_stop)
            told.append(text)
            may_end.wait(120)
        return markdown_blocks(text, **options)

    monkeypatch.setattr(reader, "markdown_blocks", slow_to_stop)
    with with_tones(api_keys="ada=a-key,ben=b-key", max_requests_per_key=8) as live:

        def speak(key):
            return live.post("/v1/audio/speech", json={"input": "Hi"}, headers=bearer(key))

        try:
            for count in range(1, 9):
                body = {"input": "![" * 100_000}
                with calling(live, "/v1/audio/speech", json=body, headers=bearer("a-key")):
                    eventually(lambda count=count: len(started) == count)
            eventually(lambda: len(told) == 8)
            assert speak("a-key").status_code == 429
            heard = live.post("/", data=wav16(hiss(1, 16000)), headers=bearer("b-key"))
            assert "text" in heard.json() and speak("b-key").ok
        finally:
            may_end.set()
        eventually(lambda: speak("a-key").ok)


@pytest.mark.parametrize("path", ["/v1/audio/dubbing", "/v1/audio/transcriptions"])
def test_an_upload_stays_open_while_a_thread_reads_it(path, monkeypatch, caplog):
    reading, may_read, failures, read = threading.Event(), threading.Event(), [], FileView.at

    def held(view, *arguments):
        reading.set()
        may_read.wait(120)
        try:
            return read(view, *arguments)
        except ValueError as error:
            failures.append(error)
            raise

    def cancelled(task):
        hung_up.set()
        return cancel(task)

    hung_up, cancel = threading.Event(), tasks._cancel_once
    files = {"file": ("a.wav", wav16(hiss(3, 16000))), "script": ("a.srt", CUE)}
    with with_tones() as live:
        monkeypatch.setattr(FileView, "at", held)
        try:
            with calling(live, path, files=files, data={"to_language": "en", "clone": "false"}):
                assert reading.wait(120)
                monkeypatch.setattr(tasks, "_cancel_once", cancelled)
            assert hung_up.wait(120)
            # Each of these takes the server's loop through several turns.
            assert all(live.metric("speechkit_queue_requests") == 1 for _ in range(5))
        finally:
            may_read.set()
        eventually(lambda: live.metric("speechkit_queue_requests") == 0)
    assert not failures and not [each for each in caplog.records if each.exc_info]


def test_a_request_can_end_before_its_work_has_started():
    bridge, is_free = Bridge(), threading.Event()

    async def request():
        with new_request():
            async with outlasting_work():
                bridge.loop.call_soon_threadsafe(is_free.wait)
                bridge.submit(asyncio.Event().wait()).cancel()
                is_free.set()
        return asyncio.all_tasks(bridge.loop)

    with closing(bridge):
        assert asyncio.run(request()) == set()
