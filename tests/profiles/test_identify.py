"""Which profile a model gets, and profiles that users write."""

import json
import logging
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from speechkit import Settings, SpeechKit
from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.source import Model
from speechkit.models.orpheus.identify import find_profile, identify
from speechkit.models.orpheus.profile import Profile, PromptLayout, read_profile, shipped
from speechkit.text.languages import TRANSLATION_CODES

CANOPY = "base_model: unsloth/orpheus-3b-0.1-ft"


@pytest.mark.parametrize(
    ("name", "card", "file", "profile", "is_own"),
    [
        ("hypaai/Hypa-Orpheus-3b-TTS-VC", CANOPY, "", "hypa", True),
        ("ada/Hypa-Orpheus-3b-TTS-VC", CANOPY, "", "hypa", True),
        ("sunbird/Orpheus-3b-tts-multilingual", "", "", "sunbird", True),
        (
            "unsloth/orpheus-3b-0.1-ft",
            "base_model: canopylabs/orpheus-3b-0.1-ft",
            "",
            "canopy",
            True,
        ),
        ("/hub/models--maya-research--Veena/snapshots/8b77", "", "", "veena", True),
        ("/models/maya1/", "", "", "maya1", True),
        ("lex-au/Orpheus-3b-FT-Q8_0.gguf", "", "", "canopy", True),
        ("lex-au/Orpheus-3b-German-FT-Q8_0.gguf", "", "", "canopy-de", True),
        ("ada/3b-es_it-ft-research_release-Q4_K_M-GGUF", "", "", "canopy-es-it", True),
        ("unsloth/orpheus-3b-0.1-ft-GGUF", CANOPY, "", "canopy", True),
        ("/models", "", "orpheus-3b-0.1-ft-UD-Q8_K_XL.gguf", "canopy", True),
        ("/models", "", "svara-tts-v1.i1-IQ4_XS.gguf", "svara", True),
        ("ada/small", f"{CANOPY}\nbase_model_relation: quantized", "", "canopy", True),
        ("me/orpheus-3b-0.1-ft-yoruba", "", "", "canopy", False),
        ("me/orpheus-3b-0.1-ft", CANOPY, "", "canopy", False),
        ("me/my-voice-GGUF", "", "orpheus-3b-0.1-ft.Q8_0.gguf", "canopy", False),
        ("me/Hypa-Orpheus-3b-TTS-VC-kanuri", "", "", "hypa", False),
        ("me/orpheus-3b-ft-fp16", f"{CANOPY}\nbase_model_relation: finetune", "", "canopy", False),
        ("me/my-veena", "base_model: canopylabs/orpheus-3b-0.1-pretrained", "", "orpheus", False),
        ("me/veena", CANOPY, "", "canopy", False),
        ("me/tamil", "base_model: [meta/llama, maya-research/veena]", "", "veena", False),
        ("me/voice", "base_model: unsloth/orpheus-3b-0.1-ft-unsloth-bnb-4bit", "", "canopy", False),
        ("/models/svara", "base_model: canopylabs/3b-hi-ft-research_release", "", "svara", False),
        ("me/maya1_finetuned", "base_model: {not: a name}", "", "maya1", False),
        ("/models/orpheus-3b-ft", "", "", "orpheus", False),
        ("/home/veena/maya10", "", "", "orpheus", False),
        ("/repository", "[not yaml", "", "orpheus", False),
    ],
)
def test_by_its_name_and_its_card(name, card, file, profile, is_own, tmp_path):
    (tmp_path / "README.md").write_text(f"---\n{card}\n---\n")
    assert identify(name, tmp_path, file) == (profile, is_own)


def test_hypa_s_catalogue():
    hypa = shipped("hypa").abilities
    assert len(hypa.voices) == 114 and {*hypa.languages} == {*TRANSLATION_CODES}
    assert {*hypa.translates_to} == {*TRANSLATION_CODES}
    assert hypa.languages_of("Eniola") == ("en", "yo", "pcm")
    assert {"Enoima", "Shettima", "zac", "Sèdjlo"} <= hypa.by_name.keys()


def found(folder, **settings):
    return find_profile(Model(str(folder)), Settings(**settings))


def test_the_setting_beats_the_file_which_beats_the_name(model_named, tmp_path):
    folder = model_named("maya1", profile={"extends": "veena", "voices": {"Tamil": ["ada"]}})
    own = found(folder)
    assert own.profile.prompt == shipped("veena").prompt and not own.abilities.takes_any_voice
    assert [(voice.name, voice.languages) for voice in own.abilities.voices] == [("ada", ("ta",))]
    assert found(folder, profile="Svara").abilities.default_voice == "English (Male)"
    (file := tmp_path / "mine.json").write_text('{"extends": "hypa", "extra_voices": ["Ngozi"]}')
    assert len(found(folder, profile=file).abilities.voices) == 115
    voices = found(folder, profile="hypa", voices="Ada, Moyo").abilities.voices
    assert [(voice.name, voice.languages) for voice in voices] == [("Ada", ()), ("Moyo", ("yo",))]
    with pytest.raises(SetupError, match="SPEECHKIT_PROFILE=hipa is neither a file nor one of"):
        found(folder, profile="hipa")


def test_a_fine_tune_has_its_base_s_prompt_and_no_voices_and_the_log_says_so_once(
    model_named, caplog
):
    folder = model_named("veena-tamil")
    with caplog.at_level(logging.WARNING), SpeechKit(tts_model=folder) as kit:
        assert kit.voices == ()
        tuned = found(folder)
    assert tuned.profile.prompt == shipped("veena").prompt
    assert tuned.abilities.takes_any_voice and tuned.abilities.default_voice is None
    assert caplog.text.count("speechkit.json") == 1


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('{"extends": "hypa",\n "voices": ["a",]}', "line 2 column 17"),
        ('{"voices": ["a"]}', '"extends" is one of canopy, '),
        ('{"extends": "hypa", "voices": {"yo": ["a"], "yo": ["b"]}}', "'yo' twice"),
        ('{"extends": "hypa", "voice": ["a"]}', r"at voice: .*did you mean voices"),
        ('{"extends": "hypa", "voices": {"Ada": ["yo"]}}', "at voices.Ada: .*not a language"),
        ('{"extends": "hypa", "voices": {"Bisi O": ["yo"]}}', "at voices.Bisi O: .*not a language"),
        ('{"extends": "hypa", "voices": {"yo": "Ada"}}', "at voices.yo: it must be a list"),
        ('{"extends": "hypa", "voices": ["a", " "]}', r"at voices\[1\]"),
        ('{"extends": "hypa", "sampling": {"top_p": 2}}', r"at sampling.top_p: .*\(0, 1\]"),
        ('{"extends": "hypa", "prompt": {"start": [1, -2]}}', r"at prompt.start\[1\]"),
        ('{"extends": "hypa", "prompt": {"voice_label": "{voice.__class__}"}}', "voice_label"),
        ('{"extends": "hypa", "prompt": {"voice_label": "{voice"}}', "voice_label"),
        ('{"extends": "hypa", "text_tokens": ["<|eot_id|>"]}', "a control token"),
        ('{"extends": "hypa", "stop_ids": [49158]}', "at stop_ids"),
    ],
)
def test_a_bad_profile_gets_an_error_with_its_place(text, place, tmp_path):
    (file := tmp_path / "speechkit.json").write_text(text)
    with pytest.raises(SetupError, match=place) as raised:
        read_profile(file)
    assert str(file) in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it(encoding, tmp_path):
    text = '{\r\n"extends": "Canopy",\r\n"voices": {"Yorùbá": [" Ade\u0301 "], "yo": ["Bísí"]}}'
    (file := tmp_path / "speechkit.json").write_text(text, encoding)
    assert [voice.name for voice in read_profile(file).abilities.speaking("yo")] == ["Adé", "Bísí"]


KEYS = st.sampled_from([*Profile.model_fields, *PromptLayout.model_fields, "top_p", "yo"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("{}voice<|>yo m1\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


@examples(max_examples=300)
@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_file_is_read_or_refused(tmp_path_factory, values):
    file = tmp_path_factory.getbasetemp() / "fuzzed.json"
    file.write_text(json.dumps({"extends": "veena"} | values))
    with suppress(SetupError):
        abilities = read_profile(file).abilities
        assert abilities.takes_any_voice or abilities.default_voice in abilities.by_name
