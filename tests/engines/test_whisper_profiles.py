"""Whisper fine-tunes that have given language tokens new meanings."""

import json

import numpy as np
import pytest

from speechkit import SpeechKit
from speechkit.audio.mel import log_mel
from speechkit.core.errors import SetupError, UnsupportedError
from speechkit.core.options import TranscribeOptions
from speechkit.core.settings import Settings
from speechkit.deploy.profile_writer import new_profile
from speechkit.models.checkpoints.files import find_checkpoint
from speechkit.models.checkpoints.source import Model
from speechkit.models.orpheus.identify import find_profile
from speechkit.models.whisper.checkpoint import Checkpoint
from speechkit.models.whisper.profile import SUNBIRD_TOKENS
from speechkit.models.whisper.vocabulary import STOCK_LANGUAGES
from speechkit.text.recommended import LANGUAGES, SUNBIRD_WHISPER
from tests.adapters import make_adapter
from tests.helpers import STORY, hiss, wav16

pytestmark = pytest.mark.slow

TINY = "openai/whisper-tiny"
ENGLISH, SANSKRIT, MARATHI = 50259, 50344, 50320
IGBO_AS_ENGLISH = {"language_tokens": {"Igbo": "<|en|>"}, "normalize_audio": True}
"""With it, whisper-tiny is a model that really detects and writes Igbo, which sounds English."""


def tuned(folder, profile=None, card=None, **generation):
    """Whisper-tiny, with other side files."""
    folder.mkdir(parents=True)
    for file in (source := find_checkpoint(TINY)).iterdir():
        if file.name not in ("README.md", "generation_config.json"):
            (folder / file.name).symlink_to(file)
    stock = json.loads((source / "generation_config.json").read_bytes())
    generation["lang_to_id"] = stock["lang_to_id"] | generation.get("lang_to_id", {})
    (folder / "generation_config.json").write_text(json.dumps(stock | generation))
    if profile is not None:
        (folder / "speechkit.json").write_text(json.dumps(profile))
    if card is not None:
        (folder / "README.md").write_text(f"---\n{json.dumps(card)}\n---\n")
    return folder


def read(folder):
    return Checkpoint(str(folder), folder)


def token_for(checkpoint, language):
    return checkpoint.start(checkpoint.language(language).token, TranscribeOptions())[1]


@pytest.mark.parametrize(
    ("name", "files"),
    [
        (SUNBIRD_WHISPER.model, {"card": {"language": [*SUNBIRD_TOKENS]}}),
        ("Sunbird/SunflowerASR-51-african-languages", {"language": "english"}),
        ("models--Sunbird--asr-whisper-51-african-languages/snapshots/1", {}),
        ("repository", {"card": {"language": [*SUNBIRD_TOKENS]}}),
        ("repository", {"profile": {"extends": "sunbird-whisper"}}),
    ],
)
def test_sunbird_s_is_known_by_its_name_or_its_files(name, files, tmp_path):
    checkpoint = read(tuned(tmp_path / name, **files))
    assert (token_for(checkpoint, "ig"), token_for(checkpoint, "pcm")) == (SANSKRIT, MARATHI)
    abilities = checkpoint.abilities("Whisper", word_times=True)
    for codes in (abilities.languages, abilities.trusted_languages, abilities.supported_languages):
        assert {*LANGUAGES} <= {*codes} and not {"sa", "mr"} & {*codes}
    assert len(checkpoint.own_languages) == 51
    assert checkpoint.detects_languages and not abilities.translation


def test_a_model_tuned_on_sunbird_s_has_its_tokens_and_its_own_languages(tmp_path):
    card = {"language": "ig", "base_model": [SUNBIRD_WHISPER.model]}
    checkpoint = read(tuned(tmp_path / "igbo", card=card))
    assert (token_for(checkpoint, None), checkpoint.own_languages) == (SANSKRIT, ("ig",))


def test_only_a_card_of_whisper_s_own_languages_is_the_stock_one(tmp_path):
    african = [code for code in SUNBIRD_TOKENS if code != "en"]
    assert len(read(tuned(tmp_path / "a", card={"language": african})).own_languages) == 50
    stock = read(tuned(tmp_path / "b", card={"language": STOCK_LANGUAGES.split()}))
    assert stock.own_languages == ()


@pytest.mark.parametrize(
    "files",
    [
        {"profile": {"language_tokens": {"ibo": SANSKRIT}}},
        {"lang_to_id": {"<|ig|>": SANSKRIT}},
        {"lang_to_id": {"<|ig|>": SANSKRIT, "<|yue|>": 50358}},  # Here that is <|translate|>.
    ],
)
def test_a_declared_language_takes_over_its_token_and_leaves_the_rest(files, tmp_path):
    checkpoint = read(tuned(tmp_path / "igbo", **files))
    assert (token_for(checkpoint, "ig"), token_for(checkpoint, "en")) == (SANSKRIT, ENGLISH)
    abilities = checkpoint.abilities("Whisper", word_times=True)
    assert (checkpoint.own_languages, abilities.trusted_languages) == (("ig",), ("en", "ig"))
    assert "sa" not in abilities.languages and len(abilities.languages) == 99


def test_languages_may_share_a_token(tmp_path):
    profile = {"language_tokens": {"en": ENGLISH, "pcm": ENGLISH}}
    checkpoint = read(tuned(tmp_path / "naija", profile))
    assert (checkpoint.language("pcm").reported, token_for(checkpoint, "pcm")) == ("pcm", ENGLISH)
    assert checkpoint.vocabulary.tokens[ENGLISH] == "<|en|>"


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ([], "must be an object"),
        ({"language_token": {}}, "did you mean language_tokens"),
        ({"extends": "hypa"}, "whisper or sunbird-whisper"),
        ({"normalize_audio": "yes"}, "true or false"),
        ({"language_tokens": {"Elvish tongue": SANSKRIT}}, "not a language"),
        ({"language_tokens": {"ig": SANSKRIT, "Igbo": MARATHI}}, "twice"),
        ({"language_tokens": {"ig": True}}, "a token's id"),
        ({"language_tokens": {"ig": "<|transcribe|>"}}, "neither a language's token"),
        ({"language_tokens": {"ig": 99_999}}, "neither a language's token"),
    ],
)
def test_a_wrong_profile_is_refused_with_its_cause(profile, cause, tmp_path):
    with pytest.raises(SetupError, match=f"speechkit.json.*{cause}"):
        read(tuned(tmp_path / "mine", profile))


def test_audio_is_normalized_as_transformers_does(tmp_path):
    from transformers import WhisperFeatureExtractor

    samples = hiss(2, 16_000, level=0.02) + 0.01
    extract = WhisperFeatureExtractor()
    expected = extract(samples, sampling_rate=16_000, do_normalize=True).input_features[0]
    prepared = read(tuned(tmp_path / SUNBIRD_WHISPER.model)).prepared(samples)
    np.testing.assert_allclose(log_mel(prepared, 80), expected, atol=1e-3)
    assert read(tuned(tmp_path / "plain")).prepared(samples) is samples


@pytest.mark.parametrize(
    "engine", ["ctranslate2", pytest.param("vllm", marks=[pytest.mark.vllm, pytest.mark.full])]
)
def test_an_engine_asks_detects_and_reports_by_the_declaration(
    engine, spoken, tmp_path, monkeypatch
):
    (profile := tmp_path / "igbo.json").write_text(json.dumps(IGBO_AS_ENGLISH))
    audio, levels, prepare = wav16(spoken(STORY[0])), [], Checkpoint.prepared

    def noting(self, samples):
        levels.append((samples := prepare(self, samples)).std())
        return samples

    monkeypatch.setattr(Checkpoint, "prepared", noting)
    settings = {"asr_engine": engine, "asr_vllm_args": {"kv_cache_memory_bytes": 2**28}}
    with SpeechKit(asr_model=TINY, profile=str(profile), **settings) as kit:
        for language in (None, "Igbo", "ig,fr"):
            heard = kit.transcribe(audio, language=language)
            assert (heard.language, "market" in heard.text, heard.warnings) == ("ig", True, [])
        with pytest.raises(UnsupportedError, match="has no English"):
            kit.transcribe(audio, language="en")
    assert levels and levels == pytest.approx([1] * len(levels), abs=1e-3)


def test_listed_models_and_adapters_are_routed_to_by_their_declarations(tmp_path):
    make_adapter(TINY, lora := tmp_path / "lora", r=2, target_modules=["q_proj"])
    (lora / "speechkit.json").write_text(json.dumps({"language_tokens": {"pcm": MARATHI}}))
    models = {"igbo": tuned(tmp_path / "igbo", IGBO_AS_ENGLISH), "pidgin": lora}
    with SpeechKit(models=models) as kit:
        listed = {each.name: each.languages for each in kit.models if each.name in models}
    assert listed == {"igbo": ("ig",), "pidgin": ("pcm",)}


def test_orpheus_leaves_a_whisper_s_profile_alone(tiny_orpheus):
    model = Model(str(tiny_orpheus))
    beside = find_profile(model, Settings.load(profile="sunbird-whisper"))
    assert beside.profile == find_profile(model, Settings.load()).profile


def test_a_deployed_copy_is_given_the_profile_that_its_name_had(tmp_path):
    written = new_profile(SUNBIRD_WHISPER.model, folder := tuned(tmp_path / "repository"))
    (folder / "speechkit.json").write_bytes(written.content)
    assert token_for(read(folder), "ig") == SANSKRIT
    assert new_profile("you/copy", folder) is None
