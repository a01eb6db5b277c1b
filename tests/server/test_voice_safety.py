"""Consents, quotas, the store's privacy, and transcripts that do not fit."""

import base64
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from speechkit.core.errors import ConflictError, NotFoundError
from speechkit.text.scoring import comparable_words
from speechkit.voices import library
from speechkit.voices.consents import ConsentStore
from speechkit.voices.store import VoiceStore
from speechkit.voices.transcript_check import MOST_WRONG_LETTERS, wrong_share
from tests.helpers import REFERENCE, STORY, wav16
from tests.models import handler_of
from tests.server.text_sockets import text_socket
from tests.serving import bearer

pytestmark = pytest.mark.slow

HELLO = (REFERENCE / "hello.wav").read_bytes()


def store_voice(client, name, consent="yes", audio=HELLO, transcript="Hello world", **fields):
    return client.audio.voices.create(
        name=name,
        consent=consent,
        audio_sample=audio,
        extra_body={"transcript": transcript, **fields},
    )


def store_consent(client, recording=HELLO):
    return client.audio.voice_consents.create(name="Ada", language="en", recording=recording)


def test_a_consent_s_id_that_was_pasted_badly_still_binds_the_voice(scripted_server):
    client = scripted_server().openai
    id = store_consent(client).id
    assert store_voice(client, "Ada", f" {id.upper()}\n").consent == id
    with pytest.raises(openai.ConflictError, match="Ada"):
        client.audio.voice_consents.delete(id)


def test_a_consent_that_goes_while_its_voice_is_enrolled_leaves_no_voice(
    scripted_server, monkeypatch
):
    server = scripted_server()
    id, create = store_consent(server.openai).id, VoiceStore.create

    def after_a_deletion(store, *arguments):
        ConsentStore(store).delete(id)
        return create(store, *arguments)

    monkeypatch.setattr(VoiceStore, "create", after_a_deletion)
    with pytest.raises(openai.NotFoundError, match="consent"):
        store_voice(server.openai, "Ada", id)
    assert server.kit.stored_voices() == []


def test_a_voice_that_comes_while_its_consent_is_deleted_keeps_it(tmp_path, monkeypatch):
    consents = ConsentStore(voices := VoiceStore(str(tmp_path)))
    consent, remove = consents.create("Ada", "en", HELLO), consents.files.remove

    def after_a_voice(key):
        voices.create("Ada", [("Hello world", HELLO)], consent.id)
        remove(key)

    monkeypatch.setattr(consents.files, "remove", after_a_voice)
    with pytest.raises(ConflictError):
        consents.delete(consent.id)
    assert consents.list() == [consent]


@pytest.mark.parametrize("on_another_replica", [False, True])
def test_an_open_socket_stops_speaking_in_a_deleted_voice(
    scripted_server, monkeypatch, on_another_replica
):
    server = scripted_server()
    store_voice(server.openai, "Ada")
    with text_socket(server, "Ada") as client:
        client.send("Hello there.", flush=True)
        client.until("audio")
        if on_another_replica:
            monkeypatch.setattr(library, "RECHECK_SECONDS", 0)
        (scripted_server() if on_another_replica else server).openai.audio.voices.delete("Ada")
        client.send("More words.", flush=True)
        assert client.until_closed() == 1008
    assert "deleted" in client.seen[-1]["message"] and len(server.engine.calls) == 1


def test_a_long_text_stops_at_the_part_in_which_its_voice_is_deleted(scripted_server):
    kit, text = scripted_server().kit, " ".join(STORY * 10)
    kit.create_voice("Ada", [("Hello world", HELLO)])
    whole, heard = len(kit.speak(text, voice="Ada").samples), 0
    with pytest.raises(NotFoundError, match="deleted"):
        for chunk in kit.stream(text, voice="Ada"):
            if not heard:
                kit.runtime.library.delete("Ada")
            heard += len(chunk)
    assert heard < whole / 2


def test_a_named_key_is_not_shown_a_shared_voice_s_consent(scripted_server):
    server = scripted_server(api_key="admin", api_keys="acme=a")
    store_voice(server.as_key("admin"), "Ada", "Signed by Ada Obi")
    shown = [server.get("/v1/audio/voices", headers=bearer(key)).text for key in ("admin", "a")]
    assert ["Ada Obi" in text for text in shown] == [True, False]


def test_recordings_are_private_on_disk_and_earlier_ones_become_so(scripted_server, tmp_path):
    folder, mask = tmp_path / "voices", os.umask(0)
    try:
        server = scripted_server(api_key="admin", api_keys="acme=a")
        for client in map(server.as_key, ("admin", "a")):
            id = store_consent(client).id
            store_voice(client, f"Ada {id}", id)
            client.audio.voice_consents.update(id, name="Renamed")
    finally:
        os.umask(mask)

    def modes():
        paths = [folder, *folder.rglob("*")]
        return {(path.suffix, stat.S_IMODE(path.stat().st_mode)) for path in paths}

    assert modes() == {("", 0o700), (".tar", 0o600)}
    (folder / "notes.txt").touch()
    for path in folder.rglob("*.*"):
        path.chmod(0o644)
    assert len(VoiceStore(str(folder)).list()) == 1
    assert modes() == {("", 0o700), (".tar", 0o600), (".txt", 0o644)}


def test_a_padded_recording_is_not_stored(scripted_server, tmp_path):
    client, padded = scripted_server().openai, HELLO + bytes(17 * 2**20)
    for store in (store_consent, lambda c, audio: store_voice(c, "Ada", audio=audio)):
        with pytest.raises(openai.APIStatusError, match=r"413.*MAX_STORED_RECORDING_BYTES"):
            store(client, padded)
    assert not [*tmp_path.rglob("*.tar")]


def test_each_key_has_a_quota_that_uploads_cannot_pass_together(scripted_server):
    server = scripted_server(api_keys="acme=a,bola=b", max_stored_voices=2)

    def refusal(name):
        try:
            store_voice(server.as_key("a"), name)
        except openai.BadRequestError as error:
            return str(error)

    with ThreadPoolExecutor(6) as pool:
        refusals = [*filter(None, pool.map(refusal, "ABCDEF"))]
    assert len(refusals) == 4 and "SPEECHKIT_MAX_STORED_VOICES" in refusals[0]
    assert store_voice(server.as_key("b"), "A").id
    assert [store_consent(server.as_key("a")) for _ in range(2)]
    with pytest.raises(openai.BadRequestError, match="2 consents"):
        store_consent(server.as_key("a"))
    server.as_key("a").audio.voices.delete(server.kit.stored_voices("acme")[0].id)
    assert refusal("G") is None


def test_voices_and_consents_share_their_owner_s_bytes(scripted_server):
    client = scripted_server(max_stored_bytes=len(HELLO) * 3 // 2).openai
    consent = store_consent(client)
    with pytest.raises(openai.BadRequestError, match="SPEECHKIT_MAX_STORED_BYTES"):
        store_voice(client, "Ada")
    client.audio.voice_consents.delete(consent.id)
    assert store_voice(client, "Ada").id


def test_a_wrong_transcript_is_refused_unless_the_caller_insists(scripted_server, spoken):
    server, clip = scripted_server(asr_engine="auto"), wav16(spoken(STORY[0]))
    encoded = base64.b64encode(clip).decode()
    with pytest.raises(openai.BadRequestError, match="check_transcript") as refused:
        store_voice(server.openai, "Ada", audio=clip)
    assert refused.value.param == "transcript" and server.kit.stored_voices() == []
    assert comparable_words(STORY[0]) == comparable_words(
        refused.value.body["message"].split('"')[1]
    )
    assert not store_voice(server.openai, "Ada", audio=clip, check_transcript=False).warnings
    assert server.openai.audio.speech.create(model="tts-1", voice="Ada", input="Hi").content
    assert not store_voice(server.openai, "Bo", audio=clip, transcript=STORY[0]).warnings

    body = {"input": "Hi", "reference_audio": encoded, "reference_text": "Hello world"}
    assert server.post("/v1/audio/speech", json=body).status_code == 400
    assert server.post("/v1/audio/speech", json=body | {"check_transcript": False}).ok

    with pytest.raises(Exception, match="Recording 2 sounds like"):
        server.kit.enroll([(STORY[0], clip), ("Hello world", clip)])
    assert server.kit.enroll([("Hello world", clip)], check_transcript=False).pairs

    legacy, pairs = handler_of(server.kit), [["Hello world", encoded]]
    for request in (
        {"enroll_user": True, "enrollments": pairs},
        {"inputs": "Hi", "clone": True, "clone_on_the_fly": True, "enrollments": pairs},
        {"inputs": "Hi", "parameters": {"task": "vc"} | body},
    ):
        assert "sounds like" in " ".join(legacy(request)["warnings"])
    with pytest.warns(UserWarning, match="sounds like"):
        assert legacy.enroll_user(pairs)


def test_a_language_that_the_recognizer_is_not_trusted_with_is_not_judged(scripted, spoken):
    handler, _ = scripted(asr_model="openai/whisper-tiny")
    text = "Ẹ káàárọ̀, ṣé dáadáa ni ẹ jí? Inú mi dùn láti rí yín lónìí."
    assert not handler.kit.enroll([(text, wav16(spoken(STORY[0])))]).warnings


@pytest.mark.parametrize(
    ("text", "heard"),
    [
        (
            "Pay ₦2,500 by 3/4/2025.",
            "pay two thousand five hundred naira by the third of April 2025",
        ),
        ("Call oh eight oh three, one two three, four five six seven", "Call 0803 123 4567."),
        ("DR. OKAFOR'S 2ND VISIT <laugh>", "Doctor Okafor's second visit."),
    ],
)
def test_ways_of_writing_are_no_difference(text, heard):
    assert wrong_share(text, heard, "en") < MOST_WRONG_LETTERS
    assert wrong_share(text, "The weather was fine all week.", "en") > MOST_WRONG_LETTERS
