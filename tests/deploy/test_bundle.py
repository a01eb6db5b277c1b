import json
import subprocess
import sys

import pytest
from fsspec.registry import known_implementations
from huggingface_hub import ModelCard

from speechkit.cli.deploy import write_bundle
from speechkit.core.errors import SetupError, StoreError
from speechkit.deploy.bundle import (
    MANIFEST,
    BundleOptions,
    blob_id,
    bundle_files,
    plan_changes,
    read_folder,
    write_folder,
)
from speechkit.models.checkpoints.files import card_languages
from speechkit.models.orpheus.profile import shipped
from speechkit.text.languages import TRANSLATION_LANGUAGES, language_code
from speechkit.voices.filesystem import BACKEND_PACKAGES
from speechkit.voices.store import VoiceStore
from tests.helpers import ROOT


def deploy_to(folder, overwrite=False):
    contents = read_folder(folder)
    changes = plan_changes(contents, contents.manifest, BundleOptions(overwrite))
    write_folder(folder, changes)
    return changes


def test_the_bundle_has_no_caches():
    assert not [path for path in bundle_files(set()) if "__pycache__" in path or "/." in path]


def test_blob_ids_are_gits():
    by_git = subprocess.check_output(["git", "hash-object", "--stdin"], input=b"\xffhello\n")
    assert blob_id(b"\xffhello\n") == by_git.decode().strip()


@pytest.mark.slow
def test_the_handler_imports_from_the_bundle(tmp_path):
    deploy_to(tmp_path)
    code = "import handler, speechkit.server.app as app; print(app.__file__)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert loaded.startswith(str(tmp_path))
    assert not deploy_to(tmp_path)


def test_the_running_package_is_not_deployed_onto_itself(tmp_path):
    (tmp_path / "speechkit").symlink_to(ROOT / "speechkit")
    with pytest.raises(SetupError, match="is being copied"):
        read_folder(tmp_path)


def test_only_our_unedited_stale_files_are_removed(tmp_path):
    folder = tmp_path / "model"
    (folder / "speechkit").mkdir(parents=True)
    listed = ["speechkit/stale.py", "speechkit/edited.py", "speechkit/../../outside", "config.json"]
    for path in [*listed, "speechkit/mine.py"]:
        (folder / path).write_bytes(b"old")
    (folder / "speechkit/edited.py").write_bytes(b"edited")
    (folder / MANIFEST).write_text(json.dumps({"files": dict.fromkeys(listed, blob_id(b"old"))}))

    changes = deploy_to(folder)
    assert "speechkit/edited.py" in changes.notes[0]
    gone = [path for path in [*listed, "speechkit/mine.py"] if not (folder / path).exists()]
    assert gone == ["speechkit/stale.py"]


def test_a_card_that_the_user_edited_stays(tmp_path):
    deploy_to(tmp_path)
    (tmp_path / "README.md").write_text("edited")
    deploy_to(tmp_path, overwrite=True)
    assert (tmp_path / "README.md").read_text() == "edited"
    assert (tmp_path / "README.speechkit.md").read_bytes() == (ROOT / "model_card.md").read_bytes()


def test_a_link_is_replaced_and_its_target_left(tmp_path):
    (cached := tmp_path / "blob").write_text("theirs")
    (folder := tmp_path / "snapshot").mkdir()
    (folder / "handler.py").symlink_to(cached)
    deploy_to(folder, overwrite=True)
    assert cached.read_text() == "theirs"
    assert "EndpointHandler" in (folder / "handler.py").read_text()


@pytest.mark.parametrize(
    "file", ["preprocessor_config.json", "processor_config.json", "parakeet.nemo"]
)
def test_a_recognizer_is_not_given_orpheus_languages(tmp_path, file):
    (tmp_path / file).touch()
    deploy_to(tmp_path)
    assert card_languages(tmp_path) == ()
    needs_nemo = file.endswith(".nemo")
    assert ("\nnemo-toolkit" in (tmp_path / "requirements.txt").read_text()) == needs_nemo


def test_the_speaker_encoder_is_opt_in_and_stays_until_it_is_declined(tmp_path):
    for asked, is_listed in [(None, False), (True, True), (None, True), (False, False)]:
        write_bundle(tmp_path, BundleOptions(diarize=asked), dry_run=False)
        assert ("\nresemblyzer==" in (tmp_path / "requirements.txt").read_text()) == is_listed


def test_a_store_brings_its_package_until_another_takes_its_place(tmp_path):
    for store, packages in [
        ("gs://bucket/voices", ["gcsfs"]),
        (None, ["gcsfs"]),
        ("abfss://voices@account.dfs.core.windows.net", ["adlfs"]),
        ("simplecache::s3a://bucket", ["s3fs"]),
        ("s3", []),
    ]:
        write_bundle(tmp_path, BundleOptions(voice_store=store), dry_run=False)
        listed = (tmp_path / "requirements.txt").read_text()
        assert [name for name in ("s3fs", "gcsfs", "adlfs") if f"\n{name}==" in listed] == packages


def test_every_alias_that_fsspec_has_for_those_stores_is_known():
    for protocol, backend in known_implementations.items():
        if backend["class"].endswith((".S3FileSystem", ".GCSFileSystem", ".AzureBlobFileSystem")):
            assert BACKEND_PACKAGES[protocol] == backend["class"].partition(".")[0]


@pytest.mark.parametrize("protocol", ["gs", "gcs", "az", "abfs", "abfss"])
def test_a_store_without_its_package_names_it(protocol, monkeypatch):
    package = "gcsfs" if protocol.startswith("g") else "adlfs"
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(StoreError, match=f"at {protocol}://, install {package}. Run: .* install "):
        VoiceStore(f"{protocol}://bucket").list()


def test_a_damaged_manifest_is_named(tmp_path):
    (tmp_path / MANIFEST).write_text("[")
    with pytest.raises(SetupError, match=MANIFEST):
        deploy_to(tmp_path)


def test_the_model_card_has_hub_metadata_and_the_models_languages_and_voices():
    card = ModelCard((ROOT / "model_card.md").read_text())
    assert (card.data.pipeline_tag, card.data.license) == ("text-to-speech", "llama3.2")
    assert set(card.data.language) == set(map(language_code, TRANSLATION_LANGUAGES))
    for name in (*TRANSLATION_LANGUAGES.values(), *shipped("hypa").abilities.by_name):
        assert name in card.text
