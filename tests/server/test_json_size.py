import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechkit.core.errors import TooLargeError
from speechkit.wire import json_reader
from speechkit.wire.json_reader import check_json_size
from tests.realtime.parts import calling
from tests.serving import with_tones

TEXTS = st.text('\\",[]{}:aẹ', max_size=8)
VALUES = st.recursive(
    TEXTS | st.none() | st.integers(0, 9),
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TEXTS, inner, min_size=1),
)
FLOODS = {
    "lists": "[" + "[]," * 300_000 + "[]]",
    "floats": "[" + "0.5," * 300_000 + "0]",
    "depth": "[" * 300_000,
    "digits": "[" + ("9" * 4000 + ",") * 2000 + "0]",
}


def count(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(1 + count(each) for each in inner)


@given(VALUES, st.integers(1, 9))
def test_values_are_counted_as_a_parser_would_wherever_a_block_ends(value, block):
    text, values = json.dumps(value := [value, 0]), count(value)
    with patch.object(json_reader, "BLOCK_CHARACTERS", block):
        check_json_size(text, values)
        with pytest.raises(TooLargeError):
            check_json_size(text, values - 1)


@pytest.fixture(scope="module")
def server():
    with with_tones() as live:
        yield live


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_is_refused_without_being_parsed(server, flood):
    text = f'{{"type": "input_audio_buffer.append", "inputs": {FLOODS[flood]}}}'
    paths = ["/", "/v1/audio/speech", "/v1/realtime/client_secrets", "/v1/audio/voice_consents/a"]
    with patch("speechkit.wire.json_reader.json.loads", side_effect=AssertionError):
        replies = [server.post(path, data=text) for path in paths]
        replies.append(server.post("/", data=text.encode("utf-16")))
    assert {reply.status_code for reply in replies} == {413}
    assert all("SPEECHKIT_MAX_JSON_VALUES" in reply.text for reply in replies)
    with calling(server) as caller:
        for message in (text, text.encode()):
            caller.send_raw(message)
            assert caller.until("error")["error"]["code"] == "too_large"
        caller.settle()


def test_commas_in_a_text_are_text(server):
    body = {"input": "Hi", "response_format": "pcm", "instructions": '\\",[{' * 200_000}
    assert server.post("/v1/audio/speech", json=body).ok


@pytest.mark.parametrize("path", ["transcriptions", "voices", "voice_consents"])
def test_a_form_that_can_hold_no_file_is_not_read(server, path):
    reply = server.post(f"/v1/audio/{path}", data={"a": ["1"] * 5000})
    assert reply.status_code == 400 and "multipart/form-data" in reply.text
