"""Bad events, the key, and the limits."""

import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.helpers import eventually
from tests.realtime.parts import HOLD, WEATHER, calling, said

APPEND, CREATE = "input_audio_buffer.append", "conversation.item.create"
BAD_EVENTS = [
    ("nonsense", {}, "type"),
    (APPEND, {}, "audio"),
    (APPEND, {"audio": "%%%"}, "audio"),
    (APPEND, {"audio": "AA=="}, None),
    (APPEND, {"audio": "A" * (21 * 2**20)}, "audio"),
    (CREATE, {}, "item"),
    (
        CREATE,
        {"item": {"role": "user", "content": [{"type": "input_image"}]}},
        "item.content.0.type",
    ),
    (CREATE, {"item": {"role": "user", "content": [{"type": "input_text"}]}}, "item.content.0"),
    (
        CREATE,
        {"item": {"type": "function_call_output", "call_id": "a", "output": 1}},
        "item.output",
    ),
    ("conversation.item.delete", {"item_id": "a"}, "item_id"),
    ("conversation.item.truncate", {"item_id": "a", "audio_end_ms": -1}, "audio_end_ms"),
    ("response.create", {"response": 3}, "response"),
    ("session.update", {}, "session"),
    *(
        ("session.update", {"session": {"instructions": "Changed."} | session}, param)
        for session, param in [
            ({"speed": 9}, "session.audio.output.speed"),
            ({"voice": "random"}, "session.audio.output.voice"),
            ({"input_audio_format": "mp3"}, "session.audio.input.format.type"),
            ({"turn_detection": {"threshold": 2}}, "session.audio.input.turn_detection.threshold"),
            ({"input_audio_transcription": {"language": "Igbo"}}, "language"),
            ({"tools": [{"type": "mcp", "name": "a"}]}, "session.tools.0.type"),
            ({"tools": [WEATHER, WEATHER]}, "session"),
            ({"audio": 5, "voice": "alloy"}, "session.audio"),
        ]
    ),
]
FIELDS = """session item response audio input output format type role content text id item_id tools
name voice turn_detection transcription call_id audio_end_ms modalities tool_choice metadata
previous_item_id response_id function"""
KEYS = st.sampled_from(FIELDS.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


def socket_to(server, **options):
    return connect(server.url.replace("http", "ws") + "/v1/realtime", **options)


def test_a_bad_event_gets_an_error_changes_nothing_and_the_conversation_goes_on(caller):
    before = caller.update()["session"]
    for type, fields, param in BAD_EVENTS:
        error = caller.refusal(type, **fields)
        assert (error["type"], error["param"]) == ("invalid_request_error", param), error
    deep = '{"type": "session.update", "session": {"tools": ' + "[" * 900 + "]" * 900 + "}}"
    for message in ("{", "[]", "", b"\x00\x01", '{"type": "\\ud800"}', deep, "[" * 10**5):
        caller.send_raw(message)
        assert caller.until("error")["error"]["type"] == "invalid_request_error"
    assert caller.update(**before)["session"] == before
    caller.ask()
    assert said(caller.answer()) == "Very well."


def test_no_event_is_our_fault(serve):
    types = ["session.update", CREATE, "response.create", "response.cancel", APPEND]
    types += [f"conversation.item.{verb}" for verb in ("truncate", "delete", "retrieve")]
    with socket_to(serve()) as socket:

        @settings(max_examples=300)
        @given(st.sampled_from(types), VALUES)
        def check(type, value):
            fields = dict.fromkeys(("session", "item", "response", "item_id", "audio"), value)
            socket.send(json.dumps({"type": type, **fields}))
            socket.send('{"type": "input_audio_buffer.clear"}')
            while "cleared" not in (event := socket.recv(30)):
                assert "internal_error" not in event

        check()


def test_what_has_no_effect_is_named(caller):
    audio = {"input": {"noise_reduction": {"type": "near_field"}}}
    (noise,) = caller.update(audio=audio, tracing=None)["warnings"]
    assert noise.startswith("audio.input.noise_reduction was ignored")


def test_the_key_applies_to_programs_and_browsers(serve):
    server = serve(api_key=(key := "a key/é="))
    with pytest.raises(InvalidStatus, match="401"), calling(server, key="wrong"):
        pass
    for given_key, first in ((key, "session.created"), ("wrong", "error")):
        protocols = ["realtime", f"openai-insecure-api-key.{quote(given_key, safe='')}"]
        with socket_to(server, subprotocols=protocols, origin="https://app.example") as socket:
            assert (socket.subprotocol, json.loads(socket.recv())["type"]) == ("realtime", first)
    with calling(serve(api_key="plain"), key="plain") as caller:
        caller.until("session.created")


def test_connections_are_bounded(serve):
    server = serve(max_conversations=1)
    with socket_to(server), pytest.raises(InvalidStatus, match="429") as refusal:
        socket_to(server)
    assert b"SPEECHKIT_MAX_CONVERSATIONS" in refusal.value.response.body
    eventually(lambda: server.metric("speechkit_conversations") == 0)
    with calling(server) as caller:
        caller.until("session.created")


def test_an_idle_caller_is_told_and_dropped_but_not_while_it_waits_for_us(serve, chat):
    chat.scripts = [[HOLD]]
    with calling(serve(max_idle_seconds=3, chat_timeout_seconds=4.5)) as caller:
        caller.ask()
        assert caller.answer()["status"] == "failed"
        assert "SPEECHKIT_MAX_IDLE_SECONDS" in caller.until("error")["error"]["message"]
        caller.until("closed")
