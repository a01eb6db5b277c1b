import errno
import logging
import os
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import AsyncMock, Mock

import fsspec
import pytest

from speechkit import SpeechKit, SpeechKitError
from speechkit.core.errors import ConflictError, InvalidRequestError, NotFoundError, StoreError
from speechkit.voices.consents import ConsentStore
from speechkit.voices.filesystem import VoiceFiles
from speechkit.voices.store import VoiceStore, check_name, is_voice_id
from tests.helpers import answering

RECORDINGS = [("Ẹ káàárọ̀.", b"first recording"), ("Hello.", bytes(range(256)) * 400)]


@pytest.fixture(scope="module")
def s3():

    from moto import server as moto
    from werkzeug.serving import make_server

    # One thread, because moto's conditional put, unlike S3's, checks and writes in two steps.
    app = moto.DomainDispatcherApplication(moto.create_backend_app)
    with (
        answering(make_server("127.0.0.1", 0, app)) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        fsspec.filesystem("s3", skip_instance_cache=True).mkdir("voices")
        yield


@pytest.fixture(params=["folder", "no links", pytest.param("s3", marks=pytest.mark.slow)])
def url(request, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "no hard links")

    if request.param == "s3":
        request.getfixturevalue("s3")
        return f"s3://voices/{uuid.uuid4().hex}"
    if request.param == "no links":
        monkeypatch.setattr(os, "link", refuse)
    return str(tmp_path / "new" / "voices")


def rewrite(url, voice, change):
    filesystem, path = fsspec.url_to_fs(f"{url}/{voice.id[6:38]}.tar", skip_instance_cache=True)
    filesystem.pipe_file(path, change(filesystem.cat_file(path)))


def test_a_replica_sees_each_change_at_once(url):
    store, replica = VoiceStore(url), VoiceStore(url)
    assert replica.list() == []
    assert replica.find("Ada") is None
    voice = store.create(" Ada ", RECORDINGS, "I agree.")
    assert (voice.name, voice.texts[1], voice.consent) == ("Ada", "Hello.", "I agree.")
    assert is_voice_id(voice.id)
    assert replica.list() == [voice]
    assert replica.find("ADA") == replica.find(voice.id) == voice
    assert replica.recordings(voice) == RECORDINGS
    assert store.delete(voice.id) == voice
    assert replica.list() == []
    with pytest.raises(NotFoundError):
        replica.delete("Ada")


def test_an_old_id_does_not_reach_a_new_voice_of_its_name(url):
    store = VoiceStore(url)
    old = store.create("Ada", RECORDINGS)
    store.delete("ada")
    new = store.create("Ada", RECORDINGS)
    assert store.find(old.id) is None
    with pytest.raises(NotFoundError):
        store.recordings(old)
    with pytest.raises(NotFoundError):
        store.delete(old.id)
    assert store.list() == [new]


def test_names_in_any_script_are_listed_oldest_first(url):
    store = VoiceStore(url)
    names = ["Ọlá", "Ọlà", "Ọla", "../../up", "a/b*?", "李", "Straße"]
    voices = [store.create(name, RECORDINGS[:1]) for name in names]
    assert store.list() == voices
    assert store.find("o\u0323LA\u0301") == voices[0]
    with pytest.raises(ConflictError):
        store.create("STRASSE", RECORDINGS)
    for text in ["", "..", "\0", "\ud800", "x" * 9999, "voice_0123abcd", "*"]:
        assert store.find(text) is None


def test_one_of_many_writers_wins(url):
    barrier = threading.Barrier(4)

    def create(number):
        store = VoiceStore(url)
        store.list()
        barrier.wait(60)
        try:
            return store.create("Ada", [(str(number), bytes([number]) * 500_000)])
        except ConflictError:
            return None

    with ThreadPoolExecutor(4) as pool:
        (winner,) = filter(None, pool.map(create, range(4)))
    ((text, audio),) = VoiceStore(url).recordings(winner)
    assert audio == bytes([int(text)]) * 500_000


def test_a_long_transcript(url):
    voice = VoiceStore(url).create("Ada", [("ọ" * 100_000, b"sound")])
    assert VoiceStore(url).find("Ada") == voice


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "not a tar file"),
        (lambda data: data[:600], "not valid JSON"),
        (lambda data: data.replace(b'"text"', b'"txet"'), "no valid 'text'"),
        (lambda data: data.replace(b'"Ada"', b'"Eve"'), "does not match its file name"),
        (lambda data: data.replace(b'"version": 1', b'"version": 2'), "version 2"),
    ],
)
def test_an_unreadable_voice_hides_no_other_and_can_be_deleted(url, change, cause, caplog):
    store = VoiceStore(url)
    bad, good = store.create("Ada", RECORDINGS), store.create("Obi", RECORDINGS)
    rewrite(url, bad, change)
    with pytest.raises(StoreError, match=cause):
        store.find("Ada")
    with caplog.at_level(logging.WARNING):
        assert store.list() == [good]
    assert cause in caplog.text
    with pytest.raises(ConflictError):
        store.create("Ada", RECORDINGS)
    store.delete(bad.id[:38])  # The id that the message offers.
    assert store.find("Ada") is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data.replace(b"first rec", b"other rec"), "1 does not match its hash"),
        (lambda data: data[:50_000], "cut short"),
    ],
)
def test_a_damaged_recording(url, change, cause):
    store = VoiceStore(url)
    voice = store.create("Ada", RECORDINGS)
    rewrite(url, voice, change)
    assert store.list() == [voice]
    with pytest.raises(StoreError, match=cause):
        store.recordings(voice)


@pytest.mark.parametrize("name", ["", " \u200b", "x" * 65, "a\nb", "\ud800", "Voice_0123ABCD"])
def test_bad_names(name):
    with pytest.raises(InvalidRequestError, match="name"):
        check_name(name)


def test_home_folder_is_made_by_the_first_write(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    store = VoiceStore("~/voices")
    assert store.list() == list(tmp_path.iterdir()) == []
    voice = store.create("../Ada", RECORDINGS)
    assert [path.name for path in tmp_path.rglob("*")] == ["voices", f"{voice.id[6:38]}.tar"]


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "a secret")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match="No space left") as raised:
        VoiceStore(str(tmp_path)).create("Ada", RECORDINGS)
    assert "secret" not in str(raised.value)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("url", ["s3://missing/voices", "s3://missing"])
def test_a_missing_bucket_is_not_an_empty_store(s3, url):
    for store in (VoiceStore(url), VoiceStore(url).owned_by("acme")):
        for use in (store.list, partial(store.find, "Ada"), partial(store.create, "A", RECORDINGS)):
            with pytest.raises(StoreError, match="NoSuchBucket"):
                use()


def test_nor_is_it_on_a_cloud_that_has_no_code_for_that(monkeypatch):
    memory = fsspec.filesystem("memory")
    memory.mkdir(bucket := uuid.uuid4().hex)
    monkeypatch.setattr(fsspec, "url_to_fs", lambda url, **_: (memory, url.removeprefix("gs://")))
    assert VoiceStore(f"gs://{bucket}/voices").find("Ada") is None
    with pytest.raises(StoreError, match="bucket does not exist"):
        VoiceStore("gs://missing/voices").find("Ada")


def test_a_race_that_is_lost_to_a_voice_that_is_deleted_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "link", Mock(side_effect=FileExistsError))
    with pytest.raises(ConflictError):
        VoiceStore(str(tmp_path)).create("Ada", RECORDINGS)


@pytest.mark.slow
@pytest.mark.parametrize("code", ["ConditionalRequestConflict", "PreconditionFailed"])
def test_a_race_that_is_lost_to_an_upload_under_way(s3, code, monkeypatch):
    from botocore.exceptions import ClientError
    from s3fs import S3FileSystem
    from s3fs.errors import translate_boto_error

    error = translate_boto_error(ClientError({"Error": {"Code": code}}, "PutObject"))
    monkeypatch.setattr(S3FileSystem, "_pipe_file", AsyncMock(side_effect=error))
    with pytest.raises(ConflictError):
        VoiceStore("s3://voices/racing").create("Ada", RECORDINGS)


def test_a_folder_named_like_a_voice_is_no_voice(url):
    store = VoiceStore(url)
    gone, kept = store.create("Ada", RECORDINGS), store.create("Obi", RECORDINGS)
    store.delete("Ada")
    filesystem, path = fsspec.url_to_fs(f"{url}/{gone.id[6:38]}.tar/a", skip_instance_cache=True)
    filesystem.makedirs(path.removesuffix("/a"), exist_ok=True)
    filesystem.pipe_file(path, b"unpacked")
    assert (store.list(), store.find("Ada")) == ([kept], None)


def test_a_list_reads_its_voices_side_by_side(tmp_path, monkeypatch):
    store, together, read = VoiceStore(str(tmp_path)), threading.Barrier(8), VoiceFiles.read
    voices = [store.create(f"Voice {number}", RECORDINGS[:1]) for number in range(8)]
    monkeypatch.setattr(VoiceFiles, "read", lambda *given: (together.wait(60), read(*given))[1])
    assert store.list() == voices


def test_owners_and_consents_have_their_own_places(url):
    store = VoiceStore(url)
    parts = [store, *map(store.owned_by, ("acme", "Acme", "../acme"))]
    voices = [part.create("Ada", RECORDINGS) for part in parts]
    consents = [ConsentStore(part).create("Ada", "en", b"sound") for part in parts]
    assert [part.list() for part in parts] == [[voice] for voice in voices]
    assert [ConsentStore(part).list() for part in parts] == [[consent] for consent in consents]
    renamed = ConsentStore(store).rename(consents[0].id, "Obi")
    assert ConsentStore(VoiceStore(url)).list() == [renamed]


@pytest.mark.parametrize(("protocol", "cause"), [("s3", "install s3fs"), ("s4", "fsspec knows")])
def test_a_missing_backend(protocol, cause, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, "s3", raising=False)
    with pytest.raises(StoreError, match=cause) as raised:
        VoiceStore(f"{protocol}://key:secret@bucket").list()
    assert "secret" not in str(raised.value)


def test_version_1_always_opens():
    """Never regenerate this fixture: it stands for the voices that users have stored."""
    store = VoiceStore(str(Path(__file__).parent / "data" / "voices"))
    (voice,) = store.list()
    assert (
        store.find("adéọlá")
        == store.find("voice_e7d9051f108f07a9e97285fa08e3fc57ba2314e9aed3c259")
        == voice
    )
    assert voice.consent == "A tone, not a person."
    ((text, audio),) = store.recordings(voice)
    assert (text, audio[:4], len(audio)) == ("Ẹ káàárọ̀.", b"RIFF", 844)


def test_an_owner_s_voices_and_consents_always_open():
    """Never regenerate this fixture either."""
    own = VoiceStore(str(Path(__file__).parent / "data" / "voices")).owned_by("Adé")
    (voice,), (consent,) = own.list(), ConsentStore(own).list()
    assert (voice.name, voice.consent, consent.language) == ("Guide", consent.id, "yo-NG")
    assert own.recordings(voice)[0][1][:4] == b"RIFF"


@pytest.mark.parametrize(
    ("recordings", "cause"),
    [([("Hi.", "gone.wav")], "gone.wav"), (["a.wav"], "pairs"), ([("Hi.", None)], "a path, bytes")],
)
def test_a_bad_recording_is_refused_with_its_cause(recordings, cause, tmp_path):
    with SpeechKit(voice_store=str(tmp_path)) as kit, pytest.raises(SpeechKitError, match=cause):
        kit.create_voice("Ada", recordings)
