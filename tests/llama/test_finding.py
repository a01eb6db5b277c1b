"""Which file a model's name means, and which engine takes it. None of this needs llama.cpp."""

import json
import os
import shutil

import pytest
from huggingface_hub import constants

from speechkit import Settings, SpeechKit
from speechkit.cli import app
from speechkit.core.errors import SetupError
from speechkit.deploy.bundle import BundleOptions, Contents, Manifest, plan_changes
from speechkit.models import device
from speechkit.models.checkpoints.gguf_files import find_gguf
from speechkit.models.checkpoints.source import Model
from speechkit.models.orpheus.sizes import llama_cache_tokens
from speechkit.runtime.fingerprints import files_fingerprint
from speechkit.runtime.registry import choose
from tests.deploy.mock_hub import mock_hub

QUANTIZATIONS = ("Q4_K_M", "Q4_K_S", "Q8_0", "BF16", "F16", "UD-Q6_K_XL")
FILES = {f"orpheus-{name}.gguf": f"GGUF {name}".encode() for name in QUANTIZATIONS}


@pytest.fixture
def hub(monkeypatch, tmp_path, tiny_orpheus):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    with mock_hub(monkeypatch, tmp_path) as hub:
        hub.push("ada/quants", FILES | {"config.json": (tiny_orpheus / "config.json").read_bytes()})
        hub.push("ada/Orpheus-Q8_0.gguf", {"Orpheus-Q8_0.gguf": b"GGUF Q8_0", "README.md": b""})
        yield hub


def engine_for(model, **settings):
    return choose("tts", Settings(tts_model=model, **settings)).backend.engine


@pytest.mark.parametrize(
    ("name", "quantization"),
    [
        ("ada/quants", "Q4_K_M"),
        ("ada/quants:q8_0", "Q8_0"),
        ("ada/quants:F16", "F16"),
        ("hf.co/ada/quants:F16", "F16"),
        ("ada/quants:Q6_K_XL", "UD-Q6_K_XL"),
        ("ada/quants:orpheus-Q4_K_S.gguf", "Q4_K_S"),
        ("ada/quants/orpheus-BF16.gguf", "BF16"),
        ("ada/Orpheus-Q8_0.gguf", "Q8_0"),
    ],
)
def test_only_the_chosen_file_downloads_and_is_found_offline(
    name, quantization, hub, tmp_path, monkeypatch
):
    assert engine_for(name) == "llama"
    assert (found := find_gguf(Model(name))).read_text() == f"GGUF {quantization}"
    assert list(tmp_path.glob("hub/*/snapshots/*/*")) == [found]

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.refusals = dict.fromkeys(("info", "download"), (500, "Down"))
    assert engine_for(name) == "llama" and find_gguf(Model(name)) == found


@pytest.mark.parametrize("choice", ["Q5_K_M", "Q4_K", "Q4"])
def test_a_quantization_that_is_not_there_gets_the_list(choice, hub):
    with pytest.raises(SetupError, match=rf"no files for {choice}\..* orpheus-Q8_0\.gguf"):
        find_gguf(Model(f"ada/quants:{choice}"))


def test_a_folder_is_chosen_from_as_a_repository_is(tmp_path):
    for name in (
        "a.Q8_0.gguf",
        "._a.Q8_0.gguf",
        "a.imatrix.gguf",
        "training_args.bin",
        "snac.onnx",
    ):
        (tmp_path / name).write_bytes(b"GGUF")
    assert engine_for(tmp_path) == "llama"
    assert find_gguf(Model(str(tmp_path))).name == "a.Q8_0.gguf"
    (tmp_path / "b.Q8_0.gguf").write_bytes(b"GGUF")
    with pytest.raises(SetupError, match="no files for Q4_K_M"):
        find_gguf(Model(str(tmp_path)))
    with pytest.raises(SetupError, match="2 files for Q8_0"):
        find_gguf(Model(f"{tmp_path}:Q8_0"))
    assert find_gguf(Model(f"{tmp_path}:b.Q8_0")).name == "b.Q8_0.gguf"


def test_a_file_is_told_by_its_contents_too(tmp_path):
    (blob := tmp_path / "sha256-0123").write_bytes(b"GGUF\x03")
    assert engine_for(blob) == "llama"


def test_a_missing_file_is_named(tmp_path):
    path = tmp_path / "a.gguf"
    assert engine_for(path) == "llama"
    with pytest.raises(SetupError, match=r"There is no file .*a\.gguf"):
        find_gguf(Model(str(path)))


def test_a_book_does_not_resume_on_another_file_of_the_same_name(tmp_path):
    (file := tmp_path / "a-Q8_0.gguf").write_bytes(b"GGUF")
    before = files_fingerprint(name := f"{tmp_path}:Q8_0")
    os.utime(file, (0, 0))
    assert files_fingerprint(name) != before


def test_a_deploy_says_that_it_cannot_run_one():
    def notes(*files):
        contents = Contents(dict.fromkeys(files, ""), Manifest(), None, None)
        return " ".join(plan_changes(contents, Manifest(), BundleOptions()).notes)

    assert "no llama.cpp" in notes("config.json", "a.gguf")
    assert "no llama.cpp" not in notes("config.json", "a.gguf", "model.safetensors")


def test_a_checkpoint_goes_before_a_gguf_beside_it(tiny_orpheus, tmp_path):
    folder = shutil.copytree(tiny_orpheus, tmp_path / "merged")
    (folder / "unsloth.Q4_K_M.gguf").write_bytes(b"GGUF")
    assert engine_for(folder) in ("vllm", "transformers")
    assert engine_for(folder, tts_engine="llama") == engine_for(f"{folder}:Q4_K_M") == "llama"
    (folder / "config.json").write_text(json.dumps({"model_type": "whisper"}))
    assert choose("asr", Settings(asr_model=folder)).backend.family == "whisper"


def test_an_engine_that_cannot_read_the_format_says_so(tiny_orpheus, tmp_path):
    (file := tmp_path / "a.gguf").write_bytes(b"GGUF")
    with pytest.raises(SetupError, match="which is a GGUF: only orpheus on llama"):
        engine_for(file, tts_engine="vllm")
    with pytest.raises(SetupError, match="which is a GGUF: only orpheus on llama"):
        choose("asr", Settings(asr_model=file))
    with pytest.raises(SetupError, match="SPEECHKIT_TTS_MODEL to a GGUF"):
        engine_for(tiny_orpheus, tts_engine="llama")


def test_without_the_extra_no_weights_download_and_the_command_is_given(
    hub, monkeypatch, capsys, tmp_path
):
    monkeypatch.setattr(device, "find_spec", lambda _: None)
    with (
        SpeechKit(tts_model="ada/quants") as kit,
        pytest.raises(SetupError, match=r"Run: .* install .*\[llama\]"),
    ):
        kit.speak("Hello")
    assert app(["check", "ada/quants:Q8_0"], standalone_mode=False) == 1
    assert "[llama]" in capsys.readouterr().out.replace("\n", "")
    assert not list(tmp_path.glob("hub/**/*.gguf"))


def test_a_profile_beside_a_gguf_on_the_hub_is_found_offline_too(hub, monkeypatch):
    def voices(model):
        with SpeechKit(tts_model=model) as kit:
            return list(kit.voices)

    hub.push("ada/quants", {"speechkit.json": b'{"extends": "canopy", "voices": ["Ada"]}'})
    assert voices("ada/quants:Q8_0") == ["Ada"]
    # An earlier release left only the GGUF in the cache.
    for model in ("ada/quants:Q8_0", "ada/Orpheus-Q8_0.gguf"):
        assert engine_for(model) == "llama" and find_gguf(Model(model))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert (voices("ada/quants:Q8_0"), voices("ada/Orpheus-Q8_0.gguf")) == (["Ada"], [])


def test_the_name_of_the_file_in_a_folder_tells_the_voices(tmp_path):
    (tmp_path / "orpheus-3b-0.1-ft-q4_k_m.gguf").write_bytes(b"GGUF")
    with SpeechKit(tts_model=tmp_path) as kit:
        assert kit.voices[0] == "tara"


def test_the_cache_holds_at_least_one_generation():
    assert llama_cache_tokens(Settings(max_model_len=20_000)) == 20_000
    with pytest.raises(SetupError, match="SPEECHKIT_MAX_MODEL_LEN"):
        llama_cache_tokens(Settings(llama_cache_tokens=2048))
