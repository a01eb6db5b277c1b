"""No key and no client secret can take all the slots, by any way of holding one."""

import asyncio
import http.client
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from speechkit.core.caller import Caller
from speechkit.server import guards, keys
from speechkit.server.elevenlabs import connection
from tests.helpers import eventually
from tests.server.test_keys import KEYS, speak, token_of
from tests.server.text_sockets import text_socket
from tests.serving import bearer, with_tones

QUEUE = "speechkit_queue_requests"


def hold_contexts(held, server, key, count):
    """Gives the refusals. Each context that is admitted stays open."""
    client = held.enter_context(text_socket(server, multi=True, headers=bearer(key)))
    refusals = []
    for name in map(str, range(count)):
        client.send("a", context_id=name, flush=True)
        while not ((reply := client.next()).get("contextId") == name and not reply["isFinal"]):
            pass
        refusals += [reply["message"]] if reply.get("error") else []
    return refusals


def test_contexts_count_against_their_key():
    with with_tones(**KEYS, max_requests_per_key=8) as server, ExitStack() as held:
        refusals = hold_contexts(held, server, "new", 16)
        assert len(refusals) == 8 and "SPEECHKIT_MAX_REQUESTS_PER_KEY" in refusals[0]
        assert (speak(server, "old").status_code, speak(server, "b==").status_code) == (429, 200)


def test_one_secret_s_sockets_leave_room_for_its_key_and_its_other_pages():
    with with_tones(**KEYS, max_requests_per_key=8) as server, ExitStack() as held:
        with patch.object(time, "time", return_value=time.time()):
            greedy, other = token_of(server, "new"), token_of(server, "new")
        refusals = hold_contexts(held, server, greedy, 16)
        with pytest.raises(InvalidStatus, match="429"):
            hold_contexts(held, server, greedy, 1)
        assert server.metric(QUEUE, "admin") == 4
        assert all("This client secret has its share" in text for text in refusals)
        assert all(speak(server, key).ok for key in (other, "new", "b==", "admin"))


def test_a_socket_that_was_admitted_can_always_speak_once():
    with with_tones(**KEYS, max_requests_per_key=8) as server, ExitStack() as held:
        idle = [held.enter_context(text_socket(server, headers=bearer("new"))) for _ in range(6)]
        assert len(hold_contexts(held, server, "new", 8)) == 6
        assert idle[0].say("Hello.").audio()


def test_under_a_small_cap_a_page_can_both_listen_and_speak():
    with with_tones(**KEYS, max_requests_per_key=3) as server:
        token = token_of(server, "new")
        with connect(server.socket_url, additional_headers=bearer(token), proxy=None):
            assert speak(server, token).ok


def test_with_no_cap_each_greedy_key_leaves_room_for_the_next():
    with with_tones(**KEYS, max_requests=16) as server, ExitStack() as held:
        assert len(hold_contexts(held, server, "new", 16)) == 4
        assert "This key has its share" in speak(server, "old").text
        assert len(hold_contexts(held, server, "admin", 16)) == 13
        assert speak(server, "b==").ok


def test_a_server_s_only_key_has_every_slot_and_its_secret_half():
    with with_tones(api_key="only", max_requests=8) as server:
        for key, refused in (("only", 0), (token_of(server, "only"), 4)):
            with ExitStack() as held:
                assert len(hold_contexts(held, server, key, 8)) == refused
            eventually(lambda: not server.metric(QUEUE, "only"))


@pytest.mark.parametrize("path", ["/v1/realtime", "/v1/text-to-speech/low/stream-input"])
def test_a_key_cannot_take_every_conversation_or_socket(path):
    with with_tones(**KEYS, max_conversations=4, max_text_sockets=4) as server, ExitStack() as held:

        def call(key):
            url = server.url.replace("http", "ws") + path
            held.enter_context(connect(url, additional_headers=bearer(key), proxy=None))

        for _ in range(3):
            call("new")
        with pytest.raises(InvalidStatus, match="429"):
            call("old")
        call("b==")


def test_a_key_s_unfinished_uploads_leave_room_for_another_s(monkeypatch):
    monkeypatch.setattr(guards, "LEAST_BODY_BUDGET", 0)
    size = 2**20
    with with_tones(**KEYS, max_upload_bytes=size) as server, ExitStack() as held:
        for _ in range(3):
            line = http.client.HTTPConnection(server.url.removeprefix("http://"))
            held.callback(line.close)
            headers = bearer("new") | {"content-length": str(size)}
            line.request("POST", "/v1/audio/speech", b" " * (size - 1), headers)

        def upload(key):
            return speak(server, key, padding=" " * (size // 2))

        eventually(lambda: "This key has its share" in upload("old").text)
        assert upload("b==").ok


@given(
    capacity=st.integers(2, 200),
    asks=st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([None, b"1", b"2"]))),
)
def test_only_a_caller_s_first_slot_can_be_the_last_one(capacity, asks):
    held = Counter()
    for key, secret in asks:
        caller = Caller(key, secret, has_other_keys=True)
        while (more := held + Counter([caller])).total() <= capacity:
            if caller.over_share(more, capacity):
                break
            held = more
            of_key = sum(count for each, count in held.items() if each.key_name == key)
            assert held.total() < capacity or of_key == 1
        has_none = not any(each.key_name == key for each in held)
        assert held.total() == capacity or not has_none


@contextmanager
def later(seconds):
    with patch.object(keys, "time") as clock:
        clock.time.return_value = time.time() + seconds
        yield


class TestExpiry:
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls):
        with with_tones(**KEYS) as live:
            yield live

    @pytest.mark.parametrize("multi", [False, True])
    def test_no_new_text_is_spoken_and_what_came_in_time_is(self, server, multi):
        tones, named = (
            server.kit.runtime.catalog.loaded_synthesizer,
            {"context_id": "a"} if multi else {},
        )
        tones.gates["In time."] = gate = asyncio.Event()
        with text_socket(server, multi=multi, headers=bearer(token_of(server, "new"))) as client:
            client.send("First. In time.", flush=True, **named)
            client.until("audio", named.get("context_id"))
            with later(601):
                client.send("Too late.", flush=True, **{"context_id": "b"} if multi else {})
                client.socket.ping().wait()
                server.kit.bridge.loop.call_soon_threadsafe(gate.set)
                assert client.until_closed() == 1008
        assert client.text(named.get("context_id")) == "First. In time."
        assert not client.audio("b") and "expired" in client.seen[-1]["message"]

    def test_a_text_that_is_under_way_is_finished(self, server):
        with text_socket(server, headers=bearer(token_of(server, "new"))) as client:
            client.send("Hello there. Your balance ")
            client.until("audio")
            with later(601):
                client.send("is low.")
                client.send("")
                assert client.until_closed() == 1000
        assert client.text() == "Hello there. Your balance is low."

    @pytest.mark.parametrize(("seconds", "status"), [(630, 200), (661, 401)])
    def test_a_body_that_is_held_back_starts_nothing(self, server, seconds, status):
        headers, body = bearer(token_of(server, "new")), b'{"input": "Written too late."}'
        eventually(lambda: not server.metric(QUEUE, "admin"))
        with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as line:
            line.request("POST", "/v1/audio/speech", headers=headers | {"content-length": "30"})
            eventually(lambda: server.metric(QUEUE, "admin"))
            with later(seconds):
                line.send(body)
                assert line.getresponse().status == status

    def test_it_holds_no_slot_for_long(self, server, monkeypatch):
        monkeypatch.setattr(connection, "EXPIRY_GRACE_SECONDS", -599)
        with text_socket(server, multi=True, headers=bearer(token_of(server, "new"))) as client:
            assert client.until_closed() == 1008
        eventually(lambda: not server.metric("speechkit_text_sockets", "admin"))
