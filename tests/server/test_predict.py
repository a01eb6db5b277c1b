"""POST /, through legacy clients and InferenceClient."""

import asyncio
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import soundfile
from huggingface_hub import InferenceClient
from huggingface_hub.errors import BadRequestError

from speechkit.audio.write.encode import encode
from speechkit.text.scoring import comparable_words
from tests.helpers import REFERENCE, STORY, b64, heard, prose, wav16

pytestmark = pytest.mark.slow

AXIOS = {"Accept": "application/json, text/plain, */*"}


@pytest.mark.parametrize(("path", "headers"), [("/", {}), ("/predict", AXIOS)])
def test_a_legacy_client_gets_the_handler_s_reply(path, headers, server):
    reply = server.post(path, json={"inputs": "Hi"}, headers=headers).json()
    assert len(heard(reply)) == len(reply["audio_sample"]) > 2000
    failed = server.post(path, json={"inputs": ""}, headers=headers)
    assert (failed.status_code, failed.json()) == (
        200,
        {"error": "Missing 'inputs' (target text)."},
    )


def test_inference_client_gets_audio_and_real_errors(server):
    client = InferenceClient(server.url)
    assert soundfile.info(io.BytesIO(client.text_to_speech("Hi"))).format == "WAV"
    flac = client.text_to_speech("Hi", extra_body={"response_format": "flac"})
    assert soundfile.info(io.BytesIO(flac)).format == "FLAC"
    with pytest.raises(BadRequestError, match="top_p"):
        client.text_to_speech("Hi", top_p=7)
    with pytest.raises(BadRequestError, match="Could not read the audio"):
        client.automatic_speech_recognition(b"\x01\x02\x03")


def test_inference_client_transcribes_bytes_paths_and_with_options(server, spoken, tmp_path):
    client, words = InferenceClient(server.url), comparable_words(STORY[0])
    (path := tmp_path / "a.m4a").write_bytes(encode(spoken(STORY[0]), 16000, "m4a"))
    for audio in (path.read_bytes(), path):
        assert comparable_words(client.automatic_speech_recognition(audio).text) == words
    timed = client.automatic_speech_recognition(path, extra_body={"return_timestamps": "word"})
    assert len(timed.chunks) == len(words)


def test_inference_client_enrolls_and_clones(scripted_server):
    client = InferenceClient(scripted_server().url)
    pairs = [["Hello world", b64((REFERENCE / "hello.wav").read_bytes())]]
    enrolled = client.text_to_speech("", extra_body={"enroll_user": True, "enrollments": pairs})
    features = json.loads(enrolled)["cloning_features"]
    cloned = client.text_to_speech("Hi", extra_body={"clone": True, "cloning_features": features})
    assert cloned.startswith(b"RIFF")


@pytest.mark.parametrize(
    ("query", "headers", "settings", "media_type"),
    [
        ("", {"Accept": "audio/mpeg"}, {}, "audio/mpeg"),
        ("?response_format=json", {"Accept": "audio/wav"}, {}, "application/json"),
        ("", {"User-Agent": "@huggingface/inference/4.13"}, {}, "audio/wav"),
        ("", {"User-Agent": "hf_hub/0.30.2", **AXIOS}, {}, "application/json"),
        ("", {"User-Agent": "hf_hub/0.30.2"}, {"audio_for_hub_clients": False}, "application/json"),
    ],
)
def test_the_first_matching_rule_decides(query, headers, settings, media_type, scripted_server):
    server = scripted_server(asr_engine="none", **settings)
    reply = server.post("/" + query, json={"inputs": "Hi"}, headers=headers)
    assert (reply.status_code, reply.headers["content-type"]) == (200, media_type)


def test_bodies_are_read_by_content(cpu_server, spoken):
    audio = wav16(spoken(STORY[0]))
    legacy = json.dumps({"inputs": b64(audio), "stream": True})
    for body, label in [
        (audio, "application/json"),
        (legacy, "audio/wav"),
        (legacy.encode("utf-16"), ""),
    ]:
        reply = cpu_server.post(
            "/?return_timestamps=true", data=body, headers={"Content-Type": label}
        )
        assert "market" in reply.json()["chunks"][0]["text"]
    broken = cpu_server.post("/", data='{"inputs": ')
    assert broken.status_code == 400 and "not valid JSON" in broken.json()["error"]


def test_overlapping_calls_and_long_texts_each_get_their_own_audio(scripted_server):
    server = scripted_server()
    texts = [prose(5000), prose(1200).replace(".", ""), *(f"Call {chr(65 + i)}" for i in range(30))]

    def call(text):
        return server.post("/", json={"inputs": text, "parameters": {"return_tokens": True}}).json()

    with ThreadPoolExecutor(32) as pool:
        replies = list(pool.map(call, texts))
    for text, reply in zip(texts, replies, strict=True):
        assert reply["gen_token_ids"] == server.kit.speak(text).token_ids


def test_a_hundred_calls_in_a_row_leave_nothing_behind(scripted_server):
    server = scripted_server(asr_engine="none")

    def held_after(calls):
        assert all(
            "audio_b64" in server.post("/", json={"inputs": "Hi"}).json() for _ in range(calls)
        )
        return len(asyncio.all_tasks(server.kit.bridge.loop)), threading.active_count()

    (_, threads), (tasks, later_threads) = held_after(10), held_after(100)
    assert tasks == 0 and later_threads <= threads + 4
