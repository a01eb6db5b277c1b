"""Named keys, and the client secrets that they sign."""

import asyncio
import base64
import json
import secrets
import time
import zlib
from contextlib import ExitStack
from unittest.mock import patch

import openai
import pytest
import requests
from itsdangerous import base64_encode
from openai.types.realtime import ClientSecretCreateResponse
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from speechkit.core.errors import SetupError
from speechkit.server import keys
from tests.helpers import REFERENCE, eventually, resolve
from tests.realtime.parts import calling, chat_server
from tests.serving import bearer, with_tones
from tests.tones import SECONDS_PER_CHARACTER

KEYS = {"api_key": "admin", "api_keys": "acme=old,acme=new, bola = b=="}
HELLO = (REFERENCE / "hello.wav").read_bytes()
VOICES = "/v1/audio/voices"


@pytest.fixture(scope="module")
def server():
    with chat_server() as chat, with_tones(**KEYS, chat_url=chat.url) as live:
        live.chat = chat
        yield live


def speak(server, key, text="Hi", stream=False, **fields):
    body = {"input": text, "response_format": "pcm", **fields}
    return server.post("/v1/audio/speech", json=body, headers=bearer(key), stream=stream)


def token_of(server, key, **options):
    return server.as_key(key).realtime.client_secrets.create(**options).value


def test_each_key_works_and_nothing_else(server):
    for key in ("admin", "old", "new", "b=="):
        assert speak(server, key).ok
    for key in ("acme", "acme=old", "b", "", "ek_", "ek_" + "0" * 50):
        assert speak(server, key).status_code == 401


def test_usage_is_counted_by_name_in_every_way_in(server):
    def usage(name):
        metrics = [f'characters_total{{key="{name}"}}']
        metrics += [
            f'audio_seconds_total{{key="{name}",task="{t}"}}' for t in ("speak", "transcribe")
        ]
        return [server.metric(f"speechkit_key_{metric}", "admin") for metric in metrics]

    before, others = usage("acme"), usage("bola")
    speak(server, "old", "Ẹ káàárọ̀")
    speak(server, token_of(server, "new"), "Four")
    speak(server, "new", "Refused", speed=9)
    server.post("/", json={"inputs": ["Five.", "Six..."]}, headers=bearer("new"))
    heard = server.post("/", data=HELLO, headers=bearer("old")).json()["duration_seconds"]
    server.chat.scripts = [["Seven.."]]
    with calling(server, key="new") as caller:
        caller.ask()
        caller.answer()
    characters = len("Ẹ káàárọ̀") + 4 + 5 + 6 + 7
    expected = [characters, characters * SECONDS_PER_CHARACTER, heard]
    used = [now - then for now, then in zip(usage("acme"), before, strict=True)]
    assert (used, usage("bola")) == (pytest.approx(expected, abs=0.01), others)


@pytest.mark.parametrize("name", ["SPEECHKIT_API_KEY", "SPEECHKIT_API_KEYS"])
def test_a_key_that_did_not_arrive_leaves_no_server_open(name, monkeypatch):
    monkeypatch.setenv(name, "")
    with pytest.raises(SetupError, match=f"{name} is empty"), with_tones():
        pass
    with with_tones(**KEYS) as guarded:
        assert speak(guarded, "admin").ok


def test_a_named_key_never_reads_the_metrics(server):
    assert server.get("/metrics", headers=bearer("new")).status_code == 403
    with with_tones(api_keys="acme=new") as without:
        assert without.get("/metrics", headers=bearer("new")).status_code == 403
        assert without.get("/metrics").status_code == 401


def test_a_key_s_cap_counts_its_requests_tokens_and_conversations_and_no_other_s():
    with with_tones(**KEYS, max_requests_per_key=2) as server, ExitStack() as held:
        tones, token = server.kit.runtime.catalog.loaded_synthesizer, token_of(server, "new")
        tones.gates["Wait."] = asyncio.Event()
        text = "a" * 79 + ". Wait."
        held.enter_context(connect(server.socket_url, additional_headers=bearer(token)))
        held.enter_context(speak(server, "old", text, stream=True))
        refused = speak(server, "new")
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert "SPEECHKIT_MAX_REQUESTS_PER_KEY" in refused.text
        with pytest.raises(InvalidStatus, match="429"):
            connect(server.socket_url, additional_headers=bearer("new"))
        assert speak(server, "b==").ok
        held.close()
        eventually(lambda: speak(server, "new").ok)


def test_one_request_after_another_never_meets_a_cap_of_one():
    with with_tones(api_keys="a=k", max_requests_per_key=1) as server, requests.Session() as line:
        url, body = server.url + "/v1/audio/speech", {"input": "Hi", "response_format": "pcm"}
        assert {line.post(url, json=body, headers=bearer("k")).status_code for _ in range(100)} == {
            200
        }


@pytest.mark.slow
def test_a_named_key_s_voice_is_its_own(scripted_server):
    server = scripted_server(**KEYS)

    def create(key, name, transcript="Hello world"):
        return server.as_key(key).audio.voices.create(
            name=name, consent="yes", audio_sample=HELLO, extra_body={"transcript": transcript}
        )

    def listed(key):
        data = server.get(VOICES, headers=bearer(key)).json()["data"]
        return [voice["id"] for voice in data if voice["type"] == "audio_sample"]

    def prompt(key, voice):
        assert speak(server, key, voice=voice).ok
        return server.engine.calls[-1].prompt

    shared, acme, bola = create("admin", "All"), create("old", "Ada"), create("b==", "Ada", "Other")
    assert listed("new") == [shared.id, acme.id]
    assert (listed("b=="), listed("admin")) == ([shared.id, bola.id], [shared.id])
    assert prompt("new", "Ada") == prompt(token_of(server, "old"), acme.id) == prompt("b==", "All")
    assert prompt("new", "Ada") != prompt("b==", "Ada")
    assert speak(server, "admin", voice="Ada").status_code == 404
    for key in ("b==", "admin"):
        assert speak(server, key, voice=acme.id).status_code == 404
        legacy = {"inputs": "Hi", "parameters": {"voice": acme.id}}
        assert (
            "no stored voice" in server.post("/", json=legacy, headers=bearer(key)).json()["error"]
        )
        with calling(server, key=key) as caller:
            assert (
                caller.refusal("session.update", session={"voice": acme.id})["code"] == "not_found"
            )
        with pytest.raises(openai.NotFoundError):
            server.as_key(key).audio.voices.delete(acme.id)
    with pytest.raises(openai.ConflictError):
        create("new", "all")
    with pytest.raises(openai.PermissionDeniedError, match="shared"):
        server.as_key("new").audio.voices.delete("All")
    assert [voice.id for voice in server.kit.stored_voices(owner="acme")] == [acme.id]
    assert server.as_key("new").audio.voices.delete("Ada").id == acme.id
    assert (listed("new"), listed("b==")) == ([shared.id], [shared.id, bola.id])
    with pytest.raises(openai.PermissionDeniedError, match="shared"):
        scripted_server(api_keys="acme=new").as_key("new").audio.voices.delete("All")
    assert listed("admin") == [shared.id]


def test_a_token_opens_its_session_on_any_replica_until_its_key_is_revoked(server):
    audio = {"output": {"voice": "high"}, "input": {"turn_detection": None}}
    session = {
        "type": "realtime",
        "model": "gpt-realtime",
        "instructions": "Ọ dị mma",
        "audio": audio,
    }
    raw = server.as_key("old").realtime.client_secrets.with_raw_response.create(
        session=session, expires_after={"anchor": "created_at", "seconds": 60}
    )
    secret = ClientSecretCreateResponse.model_validate_json(raw.text)
    assert secret.expires_at == pytest.approx(time.time() + 60, abs=30)
    with with_tones(api_keys="acme=newer,acme=old") as replica:
        with calling(replica, key=secret.value) as caller:
            opened = caller.until("session.created")["session"]
        assert opened["instructions"] == "Ọ dị mma"
        assert (opened["audio"]["output"]["voice"], opened["audio"]["input"]["turn_detection"]) == (
            "high",
            None,
        )
    with with_tones(api_keys="acme=new,other=old") as rotated:
        assert speak(rotated, secret.value).status_code == 401


def test_a_token_can_only_speak_hear_and_converse(server):
    token = token_of(server, "admin")
    paths = server.get("/openapi.json", headers=bearer("admin")).json()["paths"]
    refused = {
        path
        for path in paths
        for method in paths[path]
        if "can only" in requests.request(method, server.url + path, headers=bearer(token)).text
    }
    managing = {path for path in paths if "/voice" in path}
    assert refused == {*managing, "/v1/realtime/client_secrets", "/v1/audio/dubbing", "/metrics"}


def test_a_token_that_is_changed_or_old_is_refused(server):
    token = token_of(server, "new")
    other = token_of(server, "b==", expires_after={"seconds": 7200})
    for forged in (
        token[:-3],
        other[:11] + token[11:],
        other.rpartition(".")[0] + token[token.rindex(".") :],
    ):
        assert speak(server, forged).status_code == 401
    with patch.object(keys, "time") as clock:
        clock.time.return_value = time.time() + 601
        assert "expired" in speak(server, token).text and speak(server, other).ok
        with pytest.raises(InvalidStatus, match="401"):
            connect(server.socket_url, additional_headers=bearer(token))


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ([2**40, {}], 200),
        ([2**40, {"flood": [[]] * 100_000}], 401),
        ([1, 2, 3], 401),
        (["soon", {}], 401),
    ],
)
def test_what_a_key_s_holder_signs_itself_is_not_trusted(server, claims, status):
    key = keys.ApiKey("acme", b"new")
    signed = key.signer.sign(base64_encode(zlib.compress(json.dumps(claims).encode())))
    assert speak(server, f"ek_{key.hint}{signed.decode()}").status_code == status


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ({"expires_after": {"seconds": 7201}}, "expires_after.seconds"),
        ({"session": {"speed": 9}}, "session.audio.output.speed"),
        ({"session": {"voice": "voice_0123456789"}}, "voice"),
        ({"session": {"input_audio_transcription": {"language": "Nonesuch"}}}, "language"),
        ({"session": {"instructions": secrets.token_hex(8000)}}, "session"),
        ({"session": {"instructions": "\ud800"}}, None),
        ({"session": {"instructions": "a" * 70_000}}, "session"),
        ({"session": 5}, "session"),
        ([], None),
    ],
)
def test_a_bad_session_is_refused_to_the_key_s_holder(server, body, param):
    reply = server.post("/v1/realtime/client_secrets", json=body, headers=bearer("new"))
    assert (reply.status_code in (400, 404), reply.json()["error"]["param"]) == (True, param)


def test_a_server_without_keys_gives_a_token_that_no_other_takes(server):
    with with_tones() as keyless:
        token = token_of(keyless, "unused", session={"type": "transcription"})
        with connect(keyless.socket_url, additional_headers=bearer(token)) as socket:
            assert json.loads(socket.recv())["session"]["type"] == "transcription"
    assert speak(server, token).status_code == 401


@pytest.mark.slow
def test_a_secret_gets_only_a_stored_voice_s_sound(scripted_server):
    server = scripted_server(**KEYS)
    for name, transcript in (("Ada", "My PIN is private"), ("Bo", "Hi")):
        server.as_key("new").audio.voices.create(
            name=name, consent="yes", audio_sample=HELLO, extra_body={"transcript": transcript}
        )
    token = token_of(server, "new")

    def reply(key, voice, **more):
        body = {"inputs": "Hi", "parameters": {"voice": voice, "return_tokens": True, **more}}
        return server.post("/", json=body, headers=bearer(key)).json()

    assert reply("new", "Ada")["reference_text"] == "My PIN is private"
    ada, bo = reply(token, "Ada"), reply(token, "Bo")
    assert ada.pop("audio_b64") and bo.pop("audio_b64")
    assert ada == bo and "transcripts" not in ada
    long = "\N{GRINNING FACE}" * 1000
    refusal = reply(token, "Ada", translate_to=long)
    assert "exceeds budget" in refusal["error"] and refusal == reply(token, "Bo", translate_to=long)
    assert reply("new", "Ada")["input_ids_len"] > reply("new", "Bo")["input_ids_len"]


@pytest.mark.slow
def test_a_secret_cannot_clone_a_recording_in_any_way(scripted_server):
    server, clip = scripted_server(**KEYS), base64.b64encode(HELLO).decode()
    token, pairs = token_of(server, "admin"), [["Hello world", clip]]
    reference = {"reference_audio": clip, "reference_text": "Hello world"}
    for path, body in (
        ("/", {"inputs": "-", "enroll_user": True, "enrollments": pairs}),
        ("/", {"inputs": "Hi", "clone": True, "clone_on_the_fly": True, "enrollments": pairs}),
        ("/predict", {"inputs": "Hi", "parameters": {"task": "vc", **reference}}),
        ("/v1/audio/speech", {"input": "Hi", **reference}),
    ):
        assert server.post(path, json=body, headers=bearer(token)).status_code == 403
        assert server.post(path, json=body, headers=bearer("admin")).ok
    assert speak(server, token, cloning_features=resolve("@features/one_pair.b64")).ok


class TestWhatASecretSets:
    TOOL = {"type": "function", "name": "balance"}  # noqa: RUF012

    def test_a_page_cannot_replace_it(self, server):
        session = {"type": "realtime", "instructions": "Only banking.", "tools": [self.TOOL]}
        token = token_of(server, "new", session=session | {"max_output_tokens": 50})
        others = {"instructions": "Anything.", "tools": [], "max_response_output_tokens": "inf"}
        system = {"role": "system", "content": [{"type": "input_text", "text": "Anything."}]}
        server.chat.scripts = [["Yes."]]
        with calling(server, key=token) as caller:
            assert not caller.update(**session)["warnings"]
            updated = caller.update(**others, speed=1.5)
            assert caller.refusal("conversation.item.create", item=system)["code"] == "forbidden"
            aside = {"input": [system]}
            assert caller.refusal("response.create", response=aside)["code"] == "forbidden"
            caller.ask(**others)
            assert "client secret" in caller.until("response.done")["warnings"][0]
        assert (updated["session"]["audio"]["output"]["speed"], len(updated["warnings"])) == (
            1.5,
            3,
        )
        asked = server.chat.requests[-1]
        assert asked["messages"][0]["content"] == "Only banking."
        assert (asked["tools"][0]["function"]["name"], asked["max_tokens"]) == ("balance", 50)

    def test_a_page_sets_what_it_leaves_open(self, server):
        with calling(server, key=token_of(server, "new", session={"type": "realtime"})) as caller:
            updated = caller.update(instructions="Be brief.", tools=[self.TOOL])
        assert (updated["session"]["instructions"], updated["warnings"]) == ("Be brief.", [])

    def test_one_for_transcribing_never_reaches_the_chat_model(self, server):
        token = token_of(server, "new", session={"type": "transcription"})
        with calling(server, key=token) as caller:
            assert caller.update(type="realtime")["session"]["type"] == "transcription"
            assert caller.refusal("response.create")["code"] == "unsupported"
