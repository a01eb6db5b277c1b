"""ElevenLabs' plain HTTP routes."""

import asyncio
import base64
import io
import json
import unicodedata

import numpy as np
import pytest
import requests
import soundfile

from speechkit.core.speech import PartResult
from tests.helpers import eventually
from tests.serving import with_tones
from tests.tones import SECONDS_PER_CHARACTER

KEY = {"xi-api-key": "the-secret-key"}
ROUTES = ("", "/stream", "/with-timestamps", "/stream/with-timestamps")


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    store = tmp_path_factory.mktemp("voices")
    with with_tones(api_key="the-secret-key", max_text_characters=500, voice_store=store) as live:
        live.engine = live.kit.runtime.catalog.loaded_synthesizer
        yield live


def speak(live, route, text="Twenty letters here.", format="pcm_16000", key=KEY, **fields):
    path = f"/v1/text-to-speech/low{route}?output_format={format}"
    return live.post(path, json={"text": text, **fields}, headers=key, stream=True)


def audio_of(reply):
    if not reply.url.partition("?")[0].endswith("timestamps"):
        return reply.content
    return b"".join(base64.b64decode(line["audio_base64"]) for line in lines(reply))


def lines(reply):
    return [json.loads(line) for line in reply.content.splitlines()]


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_speaks_with_its_settings_and_warns_of_the_rest(live, route):
    text, settings = 'Twenty letters here. <break time="0.5s"/>', {"speed": 2, "style": 0.2}
    reply = speak(live, route, text, voice_settings=settings, model_id="eleven_turbo_v2_5")
    assert len(audio_of(reply)) == pytest.approx(32_000, abs=4)
    assert json.loads(reply.headers["x-speechkit-warnings"]) == [
        "voice_settings.style was ignored: the models have no such control."
    ]


def test_a_whole_file_has_its_exact_length_and_mp3_is_the_default(live):
    assert soundfile.info(io.BytesIO(speak(live, "", format="wav_22050").content)).frames == 22_050
    reply = live.post("/v1/text-to-speech/low", json={"text": "Hello."}, headers=KEY)
    assert reply.headers["content-type"] == "audio/mpeg"
    assert soundfile.info(io.BytesIO(reply.content)).samplerate == 44_100


@pytest.mark.parametrize("route", ROUTES[2:])
@pytest.mark.parametrize(
    "text",
    [
        " Well, it costs $5.\n\n- **Pay** now 😊\n---\n",
        unicodedata.normalize("NFD", "Ọ̀rẹ́ mi, ẹ káàárọ̀. Ṣé dáadáa ni?"),
        "你好，今天很好。再见",
        "It goes on and on with no end in sight for anyone at all " * 7,
    ],
)
def test_times_cover_the_text_as_it_was_sent_and_all_its_audio(live, route, text):
    live.engine.started.clear()
    reply = speak(live, route, text)
    assert audio_of(reply)
    spoken = " ".join(live.engine.started).replace("anyone,", "anyone")  # That was for the voice.
    for key, expected in (("alignment", text), ("normalized_alignment", spoken)):
        pieces = [line[key] for line in lines(reply) if line[key]]
        characters, starts, ends = ([v for p in pieces for v in p[name]] for name in pieces[0])
        assert "".join(characters) == expected
        edges = np.column_stack([starts, ends]).ravel()
        assert len(edges) == 2 * len(expected)
        assert (np.diff(edges) >= 0).all()
        assert ends[-1] == pytest.approx(len(audio_of(reply)) / 32_000, abs=SECONDS_PER_CHARACTER)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("fields", "status", "param"),
    [
        ({"key": {}}, 401, None),
        ({"text": " "}, 400, "text"),
        ({"format": "ulaw"}, 400, "output_format"),
        ({"voice_settings": {"speed": "fast"}}, 400, "voice_settings.speed"),
        ({"language_code": "zzzz"}, 400, "language_code"),
        ({"text": "Fail."}, 500, None),
    ],
)
def test_an_error_has_their_shape(live, route, fields, status, param):
    reply = speak(live, route, **fields)
    detail = reply.json()["detail"]
    assert (reply.status_code, detail["param"]) == (status, param)
    assert detail["status"]
    assert detail["message"]


def test_a_whole_reply_has_the_smaller_limit(live):
    text = "Twenty letters here. " * 25
    assert "SPEECHKIT_MAX_TEXT_CHARACTERS" in speak(live, "", text).text
    assert speak(live, "/stream", text).content


@pytest.mark.parametrize("route", ROUTES[1::2])
def test_a_stream_is_cancelled_by_a_hang_up_and_broken_by_lost_words(live, route, monkeypatch):
    async def cut_short(text, options, priority):
        yield np.ones(1600, np.float32)
        yield PartResult("cap")

    live.engine.gates["It waits."] = asyncio.Event()
    with speak(live, route, "First.\n\nIt waits."):
        eventually(lambda: "It waits." in live.engine.running)
    eventually(lambda: not live.engine.running)
    monkeypatch.setattr(live.engine, "synthesize", cut_short)
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        audio_of(speak(live, route))


def test_voices_and_models_are_listed(live):
    def get(path, headers=KEY):
        return live.get(path, headers=headers).json()

    voices = get("/v1/voices")["voices"]
    assert [(v["voice_id"], v["name"], v["category"]) for v in voices] == [
        ("low", "low", "premade"), ("high", "high", "premade")
    ]  # fmt: skip
    first = get("/v2/voices?page_size=1")
    second = get(f"/v2/voices?page_size=1&next_page_token={first['next_page_token']}")
    assert (first["voices"] + second["voices"], second["has_more"]) == (voices, False)
    assert get("/v2/voices?search=HI")["voices"] == [get("/v1/voices/high")] == voices[1:]
    assert get("/v1/voices/low/settings") == get("/v1/voices/settings/default") == {"speed": 1}
    assert get("/v1/voices/nobody")["detail"]["status"] == "not_found"
    assert [model["model_id"] for model in get("/v1/models")] == ["tones"]
    assert get("/v1/models", {"Authorization": "Bearer the-secret-key"})["object"] == "list"
    paths = get("/openapi.json")["paths"]
    assert all(f"/v1/text-to-speech/{{voice}}{route}" in paths for route in ROUTES)


def test_a_client_secret_speaks_but_lists_no_voices(live):
    key = {"xi-api-key": live.post("/v1/realtime/client_secrets", headers=KEY).json()["value"]}
    assert speak(live, "", key=key).ok
    assert live.get("/v1/voices", headers=key).status_code == 403
