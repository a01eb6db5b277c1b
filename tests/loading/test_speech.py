import pytest

from speechkit import EndpointHandler, Settings, SpeechKit
from speechkit.core.errors import SetupError
from speechkit.loading import memory
from speechkit.loading.device import Device
from speechkit.orpheus.voices import VoiceList

ORPHEUS_3B = {
    "num_hidden_layers": 28,
    "hidden_size": 3072,
    "intermediate_size": 8192,
    "num_attention_heads": 24,
    "num_key_value_heads": 8,
    "vocab_size": 156_940,
    "tie_word_embeddings": True,
}


def test_float16_is_never_chosen_unasked():
    assert Device("cuda", has_bfloat16=True).dtype("auto") == "bfloat16"
    assert Device("cuda", has_bfloat16=False).dtype("auto") == "float32"
    assert Device("cuda", has_bfloat16=False).dtype("float16") == "float16"


def test_a_t4_gets_a_clear_refusal():
    assert memory.llama_gib(ORPHEUS_3B, "bfloat16") == pytest.approx(6.6e9 / 2**30, rel=0.01)
    with pytest.raises(SetupError, match="SPEECHKIT_DTYPE=float16"):
        memory.speech_share(14.6, memory.llama_gib(ORPHEUS_3B, "float32"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config.json": '{"model_type": "bert"}'}, "not a model that speechkit knows"),
        ({"config.json": "{"}, "not a JSON object"),
        ({"adapter_config.json": "{}", "adapter_model.safetensors": ""}, "only a LoRA adapter"),
    ],
)
def test_a_wrong_repository_is_refused(files, message, tmp_path):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(SetupError, match=message):
        EndpointHandler(str(tmp_path))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tts_model": "/no/such/folder"}, "neither a folder nor a Hub id"),
        ({"tts_engine": "vllm"}, "which is a piper model"),
        ({"tts_engine": "espeak"}, "SPEECHKIT_TTS_ENGINE"),
        ({"vllm_args": "{bad"}, "SPEECHKIT_VLLM_ARGS"),
        ({"tts_modle": "x"}, "SPEECHKIT_TTS_MODLE"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(SetupError, match=message), SpeechKit(**settings) as kit:
        kit.warm_up()


def test_voices_follow_the_model_and_the_environment(monkeypatch):
    assert VoiceList.for_model("/repository", Settings()).default == "Eniola"
    assert VoiceList.for_model("unsloth/orpheus-3b-0.1-ft", Settings()).default == "tara"
    monkeypatch.setenv("SPEECHKIT_VOICES", "Ada, Bola")
    assert VoiceList.for_model("/repository", Settings()) == VoiceList(("Ada", "Bola"), "Ada")
