"""The routes that only the playground calls. Its own tests use them through a browser."""

import pytest

from speechkit.models.speakers import loader as speaker_encoders
from tests.serving import bearer, with_tones

STATE, WORDS, ENCODE = (f"/v1/playground/{name}" for name in ("state", "words", "encode"))


def test_they_need_a_key_and_the_page_does_not():
    with with_tones(api_key="secret") as server:
        assert server.get("/playground/main.js").ok
        replies = [server.get(STATE), server.get("/v1/playground/recognizer?model=parrot")]
        replies += [server.post(WORDS, json={"input": "Hi"}), server.post(ENCODE, data=b"00")]
        assert [reply.status_code for reply in replies] == [401] * 4
        assert server.get(STATE, headers=bearer("secret")).ok


@pytest.mark.parametrize(
    ("settings", "speech", "recognizers", "answerer"),
    [
        ({"tts_engine": "none"}, [], ["parrot"], None),
        ({"asr_engine": "none"}, ["tones"], [], None),
        ({"asr_engine": "none", "duplex_url": "ws://127.0.0.1:1"}, ["tones"], [], "duplex"),
    ],
)
def test_a_server_with_one_task_cannot_dub(settings, speech, recognizers, answerer):
    with with_tones(**settings) as server:
        state = server.get(STATE).json()
    assert [model["name"] for model in state["speech_models"]] == speech
    assert state["recognizers"] == recognizers
    assert (state["dub_languages"], state["answerer"]) == ([], answerer)


def test_the_state_tells_of_a_missing_speaker_encoder(monkeypatch):
    monkeypatch.setattr(speaker_encoders, "find_spec", lambda _: None)
    with with_tones() as server:
        assert server.get(STATE).json()["default_recognizer"]["tells_speakers"] is False


def test_bad_input_gets_its_cause():
    with with_tones(max_stream_characters=30) as server:
        for reply, cause in [
            (server.post(f"{ENCODE}?format=exe", data=b"00"), "Unknown audio format"),
            (server.post(f"{ENCODE}?format=mp3", data=b"000"), "even number of bytes"),
            (server.post(f"{ENCODE}?format=mp3"), "no speech"),
            (server.post(WORDS, json={"input": "<speak>Hi"}), "line 1"),
            (server.post(WORDS, json={"input": "Hi " * 20}), "MAX_STREAM_CHARACTERS"),
        ]:
            assert reply.status_code == 400 and cause in reply.json()["error"]["message"]
