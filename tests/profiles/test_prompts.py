"""Each profile's prompt is the one that its makers' code or card builds, id for id."""

from contextlib import closing

import pytest
from tokenizers import Tokenizer

from speechkit import EndpointHandler
from speechkit.core.errors import SetupError
from speechkit.core.option_values import ClonedVoice, VoicePair
from speechkit.models.orpheus.profile import profile_names, shipped
from speechkit.models.orpheus.prompts import TextEncoder, build_prompt
from speechkit.text.length import EMOTION_TAG
from tests.helpers import heard
from tests.scripted import BYTE_OF_ID, Spy
from tests.serving import in_thread


def ids(*pieces):
    """The tiny tokenizer has an id for each byte of a text."""
    as_ids = ([p] if isinstance(p, int) else map(BYTE_OF_ID.index, p.encode()) for p in pieces)
    return [token for piece in as_ids for token in piece]


def as_canopy(*text):
    """From engine_class.py in canopyai/Orpheus-TTS, which Hypa, Sunbird and Maya1 follow."""
    return ids(128259, 128000, *text, 128009, 128260, 128261, 128257)


USUAL, BOTH, ONE = (0.6, 0.95, -1, 1.1), (128258, 128262), (128258,)
MODELS = {
    "Hypa-Orpheus-3b-TTS-VC": ("Kamau", as_canopy("Kamau: Hi <laugh>"), USUAL, BOTH),
    "hypaai_orpheus_v5": ("Lovelyn", as_canopy("Lovelyn: Hi <laugh>"), USUAL, BOTH),
    "orpheus-3b-tts-multilingual": (
        "waxal_yor_0002", as_canopy("waxal_yor_0002: Hi <laugh>"), USUAL, ONE,
    ),
    "orpheus-3b-0.1-ft": (None, as_canopy("tara: Hi <laugh>"), USUAL, ONE),
    "3b-de-ft-research_release": (None, as_canopy("jana: Hi <laugh>"), USUAL, ONE),
    "3b-fr-ft-research_release": (None, as_canopy("pierre: Hi <laugh>"), USUAL, ONE),
    "3b-es_it-ft-research_release": ("giulia", as_canopy("giulia: Hi <laugh>"), USUAL, ONE),
    "3b-hi-ft-research_release": (None, as_canopy("ऋतिका: Hi <laugh>"), USUAL, ONE),
    "3b-ko-ft-research_release": (None, as_canopy("유나: Hi <laugh>"), USUAL, ONE),
    "3b-zh-ft-research_release": (None, as_canopy("长乐: Hi <laugh>"), USUAL, ONE),
    "maya1": (
        "Male, 40s", as_canopy('<description="Male, 40s"> Hi ', 156942), (0.4, 0.9, -1, 1.1), ONE,
    ),
    "Veena": (
        None, ids(128259, 156940, " Hi <laugh>", 128260, 128261, 128257), (0.4, 0.9, -1, 1.05),
        BOTH,
    ),
    "svara-tts-v1": (
        "Hindi (Female)",
        ids(128000, 128259, 156939, "Hindi (Female): Hi <laugh>", 128260, 128009, 128261, 128257),
        (0.75, 0.9, 40, 1.1),
        ONE,
    ),
    "my-model": ("Ada", as_canopy("Ada: Hi <laugh>"), USUAL, BOTH),
}  # fmt: skip


def speaks_as_trained(handler, name):
    voice, prompt, sampling, stop_ids = MODELS[name]
    orpheus = handler.kit.runtime.catalog.loaded_synthesizer
    orpheus.engine = spy = Spy(orpheus.engine)
    asked = {"voice": voice, "max_new_tokens": 14}
    assert len(heard(handler({"inputs": "Hi <laugh>", "parameters": asked})))
    with in_thread(handler.kit) as server:
        body = {"model": "tts-1", "input": "Hi <laugh>", "voice": voice or "alloy"}
        assert server.openai.audio.speech.create(**body, extra_body={"max_new_tokens": 14}).content
    first, last = spy.calls[0], spy.calls[-1]
    assert first.prompt == last.prompt == prompt
    for used in (first.sampling, last.sampling):
        assert (used.temperature, used.top_p, used.top_k, used.repetition_penalty) == sampling
        assert used.stop_ids == stop_ids


@pytest.fixture
def settings(orpheus_settings):
    return orpheus_settings | {
        "tts_model": None,
        "tts_engine": "transformers",
        "asr_engine": "none",
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_the_tiny_model_speaks_through_the_handler_and_openai_s_route(name, model_named, settings):
    with closing(EndpointHandler(model_named(name), **settings)) as handler:
        speaks_as_trained(handler, name)


@pytest.mark.full
@pytest.mark.vllm
@pytest.mark.parametrize("name", ["Veena", "svara-tts-v1"])
def test_on_vllm_too(name, model_named, settings):
    with closing(
        EndpointHandler(model_named(name), **settings | {"tts_engine": "vllm"})
    ) as handler:
        speaks_as_trained(handler, name)


@pytest.mark.full
@pytest.mark.parametrize("name", ["Veena", "maya1", "svara-tts-v1"])
def test_and_on_llama_cpp(name, wider_orpheus, settings, tmp_path, monkeypatch):
    from scripts.test_models.gguf import write_float32

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_float32(wider_orpheus, file := tmp_path / f"{name}.F32.gguf")
    with closing(EndpointHandler(file, **settings | {"tts_engine": "llama"})) as handler:
        speaks_as_trained(handler, name)


def test_every_profile_is_among_those():
    published = [shipped(name).models[:1] for name in profile_names()]
    assert {m[0].partition("/")[2] if m else "my-model" for m in published} == MODELS.keys()


def test_svara_s_reference_turn_is_that_of_its_encoder():
    voice = ClonedVoice((VoicePair((1, 2), (130000, 130001)),))
    assert build_prompt([3], voice, shipped("svara").prompt) == [
        128000,
        128259, 156939, 1, 2, 128260, 128009,
        128261, 128257, 130000, 130001, 128258, 128262, 128009,
        128259, 156939, 3, 128260, 128009, 128261, 128257,
    ]  # fmt: skip


def test_only_the_allowed_added_tokens_are_read_and_as_the_tokenizer_reads_them(wider_orpheus):
    encode, allowed = TextEncoder(wider_orpheus, 156_944), shipped("maya1").text_tokens
    theirs = Tokenizer.from_file(str(wider_orpheus / "tokenizer.json"))
    for text in ("<laugh>", "a<laugh_harder><laugh> b", "<laugh <laugh>>"):
        expected = theirs.encode(f"<spk_kavya> {text}", add_special_tokens=False).ids
        assert list(encode(text, "<spk_kavya> ", allowed)) == expected
    typed = "<spk_agastya> <|eot_id|><custom_token_2>"
    assert list(encode(typed, "<laugh>: ", [*allowed, "<|eot_id|>"])) == ids(f"<laugh>: {typed}")
    assert list(encode("Hi", "<custom_token_2> ")) == ids("<custom_token_2> Hi")
    assert "<laugh>" not in TextEncoder(wider_orpheus, 156_942).added_tokens


def test_captions_and_verifying_know_each_shipped_tag():
    assert all(map(EMOTION_TAG.fullmatch, shipped("maya1").text_tokens))


def test_what_a_request_sets_beats_the_profile_even_at_another_model_s_default(scripted):
    handler, engine = scripted(profile="maya1")
    handler.kit.speak("Hi", temperature=0.6)
    assert (engine.calls[0].sampling.temperature, engine.calls[0].sampling.top_p) == (0.6, 0.9)


def test_an_id_that_the_weights_lack_is_refused_at_the_start(model_named, settings):
    folder = model_named("a", profile={"extends": "orpheus", "prompt": {"start": [200_000]}})
    with pytest.raises(SetupError, match=r"prompt\.start has the id 200000"):
        EndpointHandler(folder, **settings)
