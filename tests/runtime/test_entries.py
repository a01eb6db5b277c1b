"""Which engine each adapter is put on. Only the last test starts one."""

import json
import shutil
from contextlib import closing
from unittest.mock import patch

import pytest

from speechkit import EndpointHandler, Settings
from speechkit.core.errors import SetupError
from speechkit.models.device import Device
from speechkit.runtime.entries import ConfiguredModels
from tests.adapters import WHISPER, folders
from tests.helpers import REFERENCE

pytestmark = pytest.mark.slow


def configured(**settings):
    return ConfiguredModels(Settings(**settings))


def with_base(made, base, tmp_path):
    config = (folder := shutil.copytree(made.folder, tmp_path / "adapter")) / "adapter_config.json"
    config.write_text(
        json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": base})
    )
    return str(folder)


def test_whisper_s_adapters_share_their_base_s_engine_only_on_vllm(whisper_adapters):
    models = folders(whisper_adapters) | {"tiny": WHISPER}
    for engine, count in (("vllm", 1), ("ctranslate2", len(models))):
        specs = {entry.spec for entry in configured(asr_engine=engine, models=models).listed()}
        assert [(spec.choice().model.name, spec.is_default) for spec in specs] == [
            (WHISPER, False)
        ] * count
    beside = configured(asr_engine="vllm", asr_model=WHISPER, models=models)
    assert {entry.spec for entry in beside.listed()} == {beside.defaults["asr"]}


@pytest.mark.parametrize(
    ("base", "profile", "outcome"),
    [
        ("unsloth/orpheus-3b-0.1-ft-unsloth-bnb-4bit", "canopy", "served"),
        ("ada/orpheus-3b-0.1-ft", "canopy", "refused"),
        ("/gone", None, "refused"),
        ("unsloth/orpheus-3b-0.1-ft", "hypa", "refused"),
        ("unsloth/orpheus-3b-0.1-pretrained", "canopy", "refused"),
        ("someone/orpheus-copy", None, "refused"),
    ],
)
def test_an_adapter_for_another_base_is_refused(
    base, profile, outcome, orpheus_adapters, tiny_orpheus, tmp_path
):
    models = {"ada": with_base(orpheus_adapters["ada"], base, tmp_path)}
    planned = configured(tts_model=tiny_orpheus, tts_engine="vllm", profile=profile, models=models)
    if outcome == "refused":
        with pytest.raises(SetupError, match=f"was trained on {base}, and the model is"):
            planned.listed()
    else:
        assert planned.listed()[0].spec.is_default


def test_a_base_that_is_gone_can_be_vouched_for(orpheus_adapters, tiny_orpheus, tmp_path):
    (profile := tmp_path / "profile.json").write_text(
        '{"extends": "canopy", "models": ["/content/base"]}'
    )
    models = {"ada": with_base(orpheus_adapters["ada"], "/content/base", tmp_path)}
    planned = configured(
        tts_model=tiny_orpheus, tts_engine="vllm", profile=str(profile), models=models
    )
    assert planned.listed()[0].spec.is_default


@pytest.mark.parametrize("base", ["/gone", None])
def test_an_adapter_of_an_unknown_base_is_not_put_on_the_default(
    base, whisper_adapters, orpheus_adapters, tiny_orpheus, tmp_path
):
    for name, made in (("igbo", whisper_adapters["igbo"]), ("ada", orpheus_adapters["ada"])):
        models = {name: with_base(made, base, tmp_path / name)}
        planned = configured(
            tts_model=tiny_orpheus, tts_engine="vllm", asr_model=WHISPER, models=models
        )
        with pytest.raises(SetupError, match=r"adapter .* (base model|was trained on /gone)"):
            planned.listed()


def test_an_adapter_has_its_own_voices_and_never_its_base_s(
    orpheus_adapters, tiny_orpheus, tmp_path
):
    own = shutil.copytree(orpheus_adapters["ben"].folder, tmp_path / "ben")
    (own / "speechkit.json").write_text('{"extends": "hypa", "voices": {"kr": ["Bukar"]}}')
    models = {"ada": orpheus_adapters["ada"].folder, "kanuri": own}
    ada, kanuri = configured(
        tts_model=tiny_orpheus, tts_engine="vllm", profile="hypa", models=models
    ).listed()
    assert (ada.voices, ada.abilities.takes_any_voice) == (("ada",), True)
    assert (kanuri.voices, kanuri.languages) == (("kanuri", "Bukar"), ("kr",))


def test_an_adapter_with_no_place_says_what_to_do(orpheus_adapters, tiny_orpheus, tmp_path):
    models = {"ada": orpheus_adapters["ada"].folder}
    with pytest.raises(SetupError, match="Set SPEECHKIT_TTS_MODEL to that"):
        configured(models=models).listed()
    with pytest.raises(SetupError, match="SPEECHKIT_TTS_ENGINE=vllm, or merge"):
        configured(models=models, tts_model=tiny_orpheus, tts_engine="transformers").listed()
    with pytest.raises(SetupError, match=r"needs its base model.*base_model_name_or_path"):
        configured(tts_model=with_base(orpheus_adapters["ada"], "/gone", tmp_path)).defaults[
            "tts"
        ].choice()


def test_the_memory_plan_counts_adapters(orpheus_adapters, tiny_orpheus):
    def share(**more):
        planned = configured(
            tts_model=tiny_orpheus, tts_engine="vllm", asr_engine="vllm", asr_model=WHISPER, **more
        )
        return planned.gpu_share(planned.defaults["asr"])

    with (
        patch("speechkit.runtime.entries.has_gpu", lambda: True),
        patch("speechkit.runtime.entries.find_device", lambda: Device("cuda", memory_gib=24)),
    ):
        assert share(models=folders(orpheus_adapters)) < share()


def test_a_repository_of_a_whisper_adapter_serves_on_a_cpu(whisper_adapters):
    with closing(EndpointHandler(whisper_adapters["igbo"].folder)) as handler:
        assert handler({"inputs": (REFERENCE / "hello.wav").read_bytes()})["language"] == "ig"
