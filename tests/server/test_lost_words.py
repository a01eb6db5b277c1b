"""A reply that lost words is no success to a client that sees only its audio."""

import json

import numpy as np
import openai
import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

from speechkit.core.speech import PartResult
from speechkit.server.elevenlabs import connection
from tests.realtime.parts import calling, chat_server
from tests.server.text_sockets import text_socket
from tests.serving import with_tones

TEXT = "Too long."
QUOTED = "'Too long.' was cut short"


async def cut_short(text, options, priority):
    yield np.ones(16_000, np.float32)
    yield PartResult("cap")


@pytest.fixture(scope="module")
def live():
    with chat_server() as chat, with_tones(chat_url=chat.url) as live:
        chat.answer = lambda _: [TEXT]
        live.kit.runtime.catalog.loaded_synthesizer.synthesize = cut_short
        yield live


@pytest.mark.parametrize("asked", [{}, {"max_new_tokens": 70}])
def test_inference_client_gets_an_error_and_a_legacy_client_its_reply(live, asked):
    with pytest.raises(HfHubHTTPError, match=QUOTED):
        InferenceClient(live.url).text_to_speech(TEXT, **asked)
    reply = live.post("/", json={"inputs": TEXT, "parameters": asked}).json()
    assert reply["finish_reason"] == "length" and reply["audio_b64"]
    audio = live.post("/?response_format=wav", json={"inputs": TEXT, "parameters": asked})
    assert audio.headers.get("x-speechkit-finish-reason") == ("length" if asked else None)
    assert audio.status_code == (200 if asked else 500)


def test_a_whole_file_fails_unless_the_cut_was_asked_for(live):
    asked = {"model": "tts-1", "voice": "low", "input": TEXT}
    with pytest.raises(openai.InternalServerError, match=QUOTED):
        live.openai.audio.speech.create(**asked, extra_body={"stream": False})
    capped = {"stream": False, "max_new_tokens": 70}
    assert live.openai.audio.speech.create(**asked, extra_body=capped).content


def test_events_for_openais_sdk_break_off_after_they_have_told_why(live):
    asked = {"model": "tts-1", "voice": "low", "input": TEXT, "stream_format": "sse"}
    lines, errors = [], 'speechkit_errors_total{code="engine_error"}'
    before = live.metric(errors)
    with (
        live.openai.audio.speech.with_streaming_response.create(**asked) as reply,
        pytest.raises(Exception, match="incomplete chunked read"),
    ):
        lines += filter(None, reply.iter_lines())
    done, error = (json.loads(line.removeprefix("data: ")) for line in lines[-2:])
    assert done["finish_reason"] == "length" and QUOTED in error["error"]["message"]
    assert live.metric(errors) == before + 1
    assert '"speech.audio.done"' in live.post("/v1/audio/speech", json=asked).text.splitlines()[-2]


@pytest.mark.parametrize("route", ["", "/with-timestamps"])
def test_elevenlabs_whole_file_that_lost_words_is_an_error(live, route):
    reply = live.post(f"/v1/text-to-speech/low{route}", json={"text": TEXT})
    assert reply.status_code == 500 and QUOTED in reply.json()["detail"]["message"]


def test_lost_words_close_a_socket_once_its_other_contexts_have_ended(live, monkeypatch):
    monkeypatch.setattr(connection, "FAULT_AFTER_SECONDS", 0.3)
    with text_socket(live, multi=True) as client:
        client.send(" ", context_id="other")
        client.send(TEXT, context_id="cut", close_context=True)
        assert QUOTED in client.until("error", "cut")["message"]
        client.send(context_id="other", close_context=True)
        client.until("isFinal", "other")
        assert client.until_closed() == 1011


def test_a_young_socket_goes_on_after_lost_words(live, monkeypatch):
    monkeypatch.setattr(connection, "FAULT_AFTER_SECONDS", 600)
    with text_socket(live, multi=True) as client:
        for context in "ab":
            client.send(TEXT, context_id=context, close_context=True)
            client.until("isFinal", context)
        client.send(close_socket=True)
        assert client.until_closed() == 1011


def test_a_realtime_response_that_lost_words_has_failed(live):
    with calling(live) as caller:
        caller.ask()
        done = caller.until("response.done")
    assert done["response"]["status"] == "failed" and QUOTED in done["warnings"][0]
    assert done["response"]["status_details"]["error"]["code"] == "engine_error"
