import json
from dataclasses import astuple, replace
from types import SimpleNamespace

import pytest

from speechkit import EndpointHandler, Settings, SpeechKit
from speechkit.core.errors import SetupError
from speechkit.models.backend import LoadRequest
from speechkit.models.checkpoints.source import Model
from speechkit.models.device import Device, find_device
from speechkit.models.memory import ENGINE_GIB, GpuNeed, plan_memory
from speechkit.models.nemo import loader as nemo_loader
from speechkit.models.orpheus import capacity
from speechkit.models.orpheus.loader import _on_vllm
from speechkit.models.orpheus.on_vllm import token_engine
from speechkit.models.orpheus.sizes import (
    CODEC_GIB,
    llama_gib,
    orpheus_need,
    orpheus_traffic,
    vllm_need,
    with_fp8,
)
from speechkit.models.whisper.loader import whisper_need, windows_per_step

ORPHEUS_3B = {
    "num_hidden_layers": 28,
    "hidden_size": 3072,
    "intermediate_size": 8192,
    "num_attention_heads": 24,
    "num_key_value_heads": 8,
    "vocab_size": 156_940,
    "tie_word_embeddings": True,
}
LARGE_V3 = {"d_model": 1280, "encoder_layers": 32, "decoder_layers": 32, "vocab_size": 51_866}
ORPHEUS = orpheus_need(ORPHEUS_3B, Settings(), Device("cuda", has_bfloat16=True))
WHISPER = whisper_need(LARGE_V3)


def test_float16_is_never_chosen_unasked():
    assert Device("cuda", has_bfloat16=True).dtype("auto") == "bfloat16"
    assert Device("cuda", has_bfloat16=False).dtype("auto") == "float32"
    assert Device("cuda", has_bfloat16=False).dtype("float16") == "float16"


def test_a_t4_gets_a_clear_refusal():
    assert llama_gib(ORPHEUS_3B, "bfloat16") == pytest.approx(6.6e9 / 2**30, rel=0.01)
    with pytest.raises(SetupError, match="SPEECHKIT_DTYPE=float16"):
        plan_memory(14.6, orpheus_need(ORPHEUS_3B, Settings(), Device("cuda")), GpuNeed())


@pytest.mark.parametrize("nemo", [False, True])
@pytest.mark.parametrize("total", [15.0, 22.0, 44.5, 79.2], ids=["16", "24", "48", "80"])
def test_the_card_is_shared_within_its_size(total, nemo):
    orpheus, whisper = 6.6e9 / 2**30, 3.09e9 / 2**30
    assert WHISPER.pool - ENGINE_GIB == pytest.approx(whisper, rel=0.02)
    plan = plan_memory(total, ORPHEUS, nemo_loader.NEED if nemo else WHISPER)
    (share,) = plan.recognizer_shares
    assert isinstance(share, str) == (not nemo and total < 16)
    share = 0 if isinstance(share, str) else share
    assert (share == 0) == (nemo or total < 16)
    assert plan.speech_share * total > orpheus + 2
    assert share == 0 or share * total > whisper + 2
    left = total * (1 - plan.speech_share - share)
    assert left >= CODEC_GIB + nemo * nemo_loader.NEED.fixed


def test_a_24_gb_card_keeps_room_for_three_cuda_contexts_and_the_codec():
    small, large = (plan_memory(total, ORPHEUS, WHISPER) for total in (22.0, 79.2))
    assert 22 * (1 - small.speech_share - small.recognizer_shares[0]) > 3.5
    assert windows_per_step(22 * small.recognizer_shares[0]) == 4
    assert windows_per_step(79.2 * large.recognizer_shares[0]) == 8


def test_a_card_s_bandwidth_comes_from_its_clock_and_its_bus(monkeypatch):
    h100 = SimpleNamespace(
        major=9,
        minor=0,
        total_memory=80 * 2**30,
        memory_clock_rate=2_619_000,
        memory_bus_width=5120,
    )
    monkeypatch.setattr("speechkit.models.device.has_gpu", lambda: True)
    monkeypatch.setattr("torch.cuda.get_device_properties", lambda _: h100)
    assert find_device().bytes_per_second == pytest.approx(3.35e12, rel=0.01)
    assert find_device().has_fp8


H100 = Device("cuda", True, 79.2, 3.35e12, has_fp8=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bandwidth", "cache_tokens", "settings", "batch", "permits", "in_real_time"),
    [
        pytest.param(0.30e12, 42_000, {}, 144, 46, 0, id="L4"),
        pytest.param(0.30e12, 42_000, {"max_streams": 60}, 64, 60, 0, id="L4-asked"),
        pytest.param(0.864e12, 206_000, {}, 144, 128, 14, id="L40S"),
        pytest.param(0.864e12, 412_000, {"fp8": True}, 208, 194, 68, id="L40S-fp8"),
        pytest.param(3.35e12, 450_000, {}, 512, 500, 231, id="H100"),
        pytest.param(3.35e12, 450_000, {"max_streams": 8}, 16, 8, 8, id="H100-asked"),
        pytest.param(3.35e12, 180_000, {"vllm_processes": 2}, 512, 400, 231, id="H100-two"),
        pytest.param(8e12, 1_120_000, {}, 512, 511, 511, id="B200"),
    ],
)
def test_the_first_limits_follow_the_card(
    bandwidth, cache_tokens, settings, batch, permits, in_real_time, tmp_path, monkeypatch
):
    started = []
    monkeypatch.setattr(token_engine, "EmbeddedEngine", lambda given, _: started.append(given))
    monkeypatch.setattr(token_engine.VllmTokenEngine, "cache_tokens", cache_tokens)
    (tmp_path / "config.json").write_text(json.dumps(ORPHEUS_3B))
    request = LoadRequest(Model(str(tmp_path)), Settings(**settings), lambda: 0.8)
    _, admission = _on_vllm(tmp_path, replace(H100, bytes_per_second=bandwidth), request)
    assert {arguments["max_num_seqs"] for arguments in started} == {batch}
    assert sum(arguments["gpu_memory_utilization"] for arguments in started) == 0.8
    assert (admission.total, admission.capacity) == (permits, in_real_time)


def test_fp8_is_for_cards_that_have_it_and_yields_to_the_checkpoint_and_the_operator():
    def arguments(config=ORPHEUS_3B, device=H100, **settings):
        return with_fp8(config, Settings(**settings), device).vllm_args

    assert arguments(fp8=True) == {"kv_cache_dtype": "fp8", "quantization": "fp8"}
    assert arguments() == arguments(device=Device("cuda", True), fp8=True) == {}
    quantized = ORPHEUS_3B | {"quantization_config": {"quant_method": "awq"}}
    assert arguments(quantized, fp8=True) == {"kv_cache_dtype": "fp8"}
    assert arguments(fp8=True, vllm_args={"kv_cache_dtype": "auto"})["kv_cache_dtype"] == "auto"


def test_the_memory_plan_follows_fp8_and_the_number_of_processes():
    plain, fp8, two = (
        vllm_need(ORPHEUS_3B, Settings(**settings), H100)
        for settings in ({}, {"fp8": True}, {"vllm_processes": 2})
    )
    assert plain.pool - fp8.pool == pytest.approx(2.82e9 / 2**30, abs=0.01)  # A byte a weight.
    assert two.pool == 2 * plain.pool and two.fixed > plain.fixed
    with pytest.raises(SetupError, match="SPEECHKIT_VLLM_PROCESSES=2"):
        plan_memory(15.0, two)


def test_the_estimate_for_deploying_is_that_of_orpheus_s_config():
    traffic = orpheus_traffic(ORPHEUS_3B, Settings(), Device("cuda", has_bfloat16=True))
    assert astuple(traffic) == pytest.approx(astuple(capacity.ORPHEUS_3B), rel=0.005)


def test_a_recognizer_alone_has_the_card():
    plan = plan_memory(15.0, GpuNeed(), WHISPER)
    assert plan.speech_share == 0
    assert 0.8 < plan.recognizer_shares[0] < 0.95


def test_with_auto_a_broken_recognizer_leaves_speech_serving(tmp_path):
    handler = EndpointHandler(asr_model=str(tmp_path / "missing"))
    assert "audio_b64" in handler({"inputs": "Hi"})
    assert "neither a folder" in handler({"inputs": b"RIFF"})["error"]
    handler.close()
    with pytest.raises(SetupError, match="neither a folder"):
        EndpointHandler(asr_model=str(tmp_path / "missing"), asr_engine="ctranslate2")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config.json": '{"model_type": "bert"}'}, "not a model that speechkit knows"),
        ({"config.json": "{"}, "not a JSON object"),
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
