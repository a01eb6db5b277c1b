"""A request that is made to cost much gets its result, or a refusal, within the caps."""

import base64
import io

import pytest
import soundfile

from tests.limits.caps import needs_caps, server
from tests.serving import bearer

pytestmark = needs_caps
SPEECH, WORDS, ENCODE = "/v1/audio/speech", "/v1/playground/words", "/v1/playground/encode"
SECRETS = "/v1/realtime/client_secrets"
ELEVEN = "/v1/text-to-speech/low"
TIMED = f"{ELEVEN}/with-timestamps"
BREAK = '<speak>a <break time="300s"/> b</speak>'
LONG_WORD = {"a": "word " * 39}
DEFAULTS = f'<!DOCTYPE speak [<!ATTLIST sub alias CDATA "{"cat " * 25_000}">]>'

REFUSED = {
    "a DTD": (SPEECH, {"input": f"{DEFAULTS}<speak>{'<sub/>' * 16_000}</speak>"}, "DTD"),
    "quotations": (SPEECH, {"input": "> # a\nb\n" * 5000}, "MAX_MARKUP_ELEMENTS"),
    "a long break": (TIMED, {"text": 'a <break time="1799s"/> b'}, "MAX_EXTRA_PAUSE_SECONDS"),
    "many breaks": (ELEVEN, {"text": 'a <break time="99s"/> ' * 18}, "MAX_EXTRA_PAUSE_SECONDS"),
    "the pauses of headings": (
        "/predict",
        {"inputs": "# a\n" * 4000, "parameters": {"speed": 0.25, "response_format": "wav"}},
        "MAX_PAUSE_SECONDS",
    ),
    "a lexicon": (
        SPEECH,
        {"input": "a " * 1000, "lexicon": LONG_WORD, "stream": False},
        "MAX_TEXT_CHARACTERS",
    ),
    "a lexicon in a stream": (
        SPEECH,
        {"input": "a " * 100_000, "lexicon": LONG_WORD},
        "MAX_STREAM_CHARACTERS",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_would_expand_too_far_is_refused(case):
    path, body, cause = REFUSED[case]
    with server() as live:
        reply = live.post(path, json=body)
    assert 400 <= reply.status_code < 500 and cause in reply.text


SLOW_TEXTS = {
    "brackets": ({"input": "Go " + "![" * 100_000}, "Go " + "![" * 100_000),
    "nearly an entry": ({"input": "!" * 50_000 + "a", "lexicon": {"!" * 199 + "b": "c"}}, None),
    "warnings": ({"input": "\n" * 300_000 + f"<speak>{'<x/>' * 50_000}Hi</speak>"}, "Hi"),
    "a long hint": (
        {"input": f"<speak><sub alias='Hi'>{'𝔞bcdef<x/>' * 90_000}</sub></speak>"},
        "Hi",
    ),
}


@pytest.mark.parametrize("case", SLOW_TEXTS)
def test_repeated_markup_is_read(case):
    body, words = SLOW_TEXTS[case]
    with server() as live:
        assert live.post(WORDS, json=body).json()["lines"] == [words or body["input"]]


@pytest.mark.parametrize("format", ["mp3_44100_128", "wav_48000"])
def test_the_longest_break_is_given(format):
    with server() as live:
        body = {"text": 'a <break time="300s"/> b'}
        reply = live.post(f"{TIMED}?output_format={format}", json=body).json()
    audio = soundfile.info(io.BytesIO(base64.b64decode(reply["audio_base64"])))
    assert audio.duration == pytest.approx(300.1, abs=0.2)
    assert reply["alignment"]["character_start_times_seconds"][-1] == pytest.approx(300, abs=0.2)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/", {"inputs": BREAK, "parameters": {"response_format": "wav"}}),
        (SPEECH, {"input": BREAK, "response_format": "wav", "stream": False}),
    ],
)
def test_the_other_routes_give_it_too(path, body):
    with server() as live:
        audio = live.post(path, json=body).content
    assert soundfile.info(io.BytesIO(audio)).duration == pytest.approx(300.1, abs=0.2)


def test_a_longer_text_s_long_pauses_are_not_held_in_memory():
    text = f'<speak>{"Breathe in slowly. " * 100}<break time="1799s"/></speak>'
    body = {"input": text, "response_format": "wav", "stream": False}
    with server() as live:
        assert soundfile.info(io.BytesIO(live.post(SPEECH, json=body).content)).duration > 1799


def megabytes(count, piece=b"\0"):
    return (piece * 10**6 for _ in range(count))


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (f"{ENCODE}?format=mp3", "MAX_ENCODE_SECONDS"),
        (ELEVEN, "no text needs"),
        (SECRETS, "no text needs"),
    ],
)
def test_a_large_body_is_refused(path, cause):
    with server() as live:
        reply = live.post(path, data=megabytes(199))
    assert 400 <= reply.status_code < 500 and cause in reply.text


def test_a_client_secret_s_text_to_speak_is_not_as_large_as_an_upload():
    with server() as live:
        headers = bearer(live.post(SECRETS).json()["value"])
        assert live.post(SPEECH, data=megabytes(199), headers=headers).status_code == 413


def test_half_an_hour_is_converted():
    with server() as live:
        reply = live.post(f"{ENCODE}?format=flac", data=megabytes(86))
    assert soundfile.info(io.BytesIO(reply.content)).frames == 43 * 10**6
