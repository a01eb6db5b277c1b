"""Orpheus on a real vLLM engine."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch

from speechkit import EndpointHandler, SpeechKit
from speechkit.core.speech import Sampling
from speechkit.orpheus import vocabulary as ids
from speechkit.orpheus.frames import FrameParser
from tests.helpers import ROOT, eventually, heard, is_alive, prose, resolve, snr_db

pytestmark = [pytest.mark.vllm, pytest.mark.compat]

FEATURES = resolve("@features/two_pairs.b64")
GREEDY = {"temperature": 0, "return_tokens": True}


def llm_of(kit):
    return kit.pipelines.synthesizer.loaded.engine.engine.llm


def head_is_sliced(kit):
    return kit.bridge.call(llm_of(kit).collective_rpc("speech_head_is_sliced")) == [True]


def test_greedy_tokens_equal_stock_vllm_s(vllm_handler, orpheus_settings):
    requests = [
        {"inputs": ["Hi there", "Ẹ káàárọ̀", prose(80)], "parameters": GREEDY},
        {"inputs": ["Hi you"], "clone": True, "cloning_features": FEATURES, "parameters": GREEDY},
    ]

    def tokens(handler):
        return [reply["gen_token_ids"] for request in requests for reply in handler(request)]

    stock = EndpointHandler(**orpheus_settings, tuned=False)
    try:
        assert llm_of(stock.kit).model_config.architectures == ["LlamaForCausalLM"]
        assert tokens(vllm_handler) == tokens(stock)
    finally:
        stock.close()
    assert head_is_sliced(vllm_handler.kit)


def test_a_junk_model_yields_only_whole_frames(random_orpheus, orpheus_settings, tmp_path):
    """Also with an untied head, adapter files beside the weights, and prompts read in chunks."""
    from safetensors.torch import load_file, save_file

    folder = shutil.copytree(random_orpheus, tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"].flip(0).contiguous()
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    config = folder / "config.json"
    config.write_text(config.read_text().replace('embeddings": true', 'embeddings": false'))
    save_file({"lora_A.weight": torch.zeros(2)}, folder / "adapter_model.safetensors")
    (folder / "adapter_config.json").write_text("{}")
    arguments = orpheus_settings["vllm_args"] | {"max_num_seqs": 4, "max_num_batched_tokens": 64}

    with SpeechKit(**orpheus_settings | {"tts_model": str(folder), "vllm_args": arguments}) as kit:
        voice = kit.import_features(FEATURES)

        def speak(index):
            return kit.speak(
                f"Text {index}",
                voice=voice if index % 3 == 0 else None,
                max_new_tokens=14 + 5 * index,
                temperature=index % 2,
            )

        with ThreadPoolExecutor(12) as pool:
            results = list(pool.map(speak, range(12)))
        assert head_is_sliced(kit)
    for result in results:
        assert len(FrameParser().push(result.token_ids)) == len(result.token_ids) // 7 >= 2


def test_overlapping_calls_each_get_their_own_audio(vllm_handler, vllm_spy):
    def call(index):
        return vllm_handler({"inputs": chr(65 + index) * (1 + index % 5), "parameters": GREEDY})

    with ThreadPoolExecutor(32) as pool:
        together = list(pool.map(call, range(32)))
    assert vllm_spy.most_running > 8
    assert len({tuple(reply["gen_token_ids"]) for reply in together}) == 32
    for index in range(0, 32, 5):
        alone = call(index)
        assert together[index]["gen_token_ids"] == alone["gen_token_ids"]
        assert snr_db(heard(together[index]), heard(alone)) > 60


def test_a_paragraph_is_spoken_whole(vllm_handler, vllm_spy):
    reply = vllm_handler({"inputs": prose(600), "parameters": GREEDY})
    assert " ".join(call.text.removeprefix("Eniola: ") for call in vllm_spy.calls) == prose(600)
    assert len(heard(reply)) == sum(len(call.text) for call in vllm_spy.calls) * 2048
    assert reply["finish_reason"] == "stop"


@pytest.mark.parametrize("seed", [7, -1])
def test_a_seed_repeats_and_streaming_changes_nothing(seed, vllm_handler):
    kit, options = vllm_handler.kit, {"temperature": 1.5, "voice": "none"}
    whole = kit.speak("Hi there", seed=seed, **options)
    chunks = list(kit.stream("Hi there", seed=seed, **options))
    assert len(chunks) > 1
    assert snr_db(np.concatenate(chunks), whole.samples) > 60
    assert kit.speak("Hi there", **options).token_ids != whole.token_ids


def test_extreme_sampling_leaves_the_engine_alive(vllm_handler):
    extreme = {"top_k": 10**30, "top_p": 1e-60, "repetition_penalty": 1e-3, "max_new_tokens": 30}
    vllm_handler({"inputs": "Hi", "parameters": extreme})
    assert vllm_handler({"inputs": "Hi"})["finish_reason"] == "stop"


def test_closing_a_stream_aborts_the_engine_s_requests(vllm_handler):
    llm = llm_of(vllm_handler.kit)
    with vllm_handler.kit.stream(prose(2000)) as stream:
        next(stream)
        assert llm.output_processor.get_num_unfinished_requests() > 1
    eventually(lambda: llm.output_processor.get_num_unfinished_requests() == 0, seconds=5)


def test_a_cloned_voice_s_prefix_is_cached(vllm_handler, vllm_spy):
    from speechkit.engines.vllm.tokens import _params

    kit = vllm_handler.kit
    voice = kit.import_features(FEATURES)
    kit.speak("First", voice=voice, temperature=0)
    prompt = {"prompt_token_ids": [*vllm_spy.calls[0].prompt[:-6], 5, ids.START_OF_SPEECH]}

    async def cached_tokens():
        outputs = llm_of(kit).generate(prompt, _params(Sampling(max_new_tokens=1)), "cached")
        return [output.num_cached_tokens async for output in outputs]

    assert kit.bridge.call(cached_tokens())[0] >= 128


def test_an_unsafe_head_stays_whole():
    from speechkit.engines.vllm.tuning import reason_to_keep_whole

    def reason(method="UnquantizedEmbeddingMethod", tp_size=1, rows=156_940):
        head = SimpleNamespace(
            quant_method=type(method, (), {})(), tp_size=tp_size, weight=torch.empty(rows, 1)
        )
        return reason_to_keep_whole(head, torch.float32)

    assert reason() is None
    assert "quantized" in reason(method="Fp8LinearMethod")
    assert "sharded" in reason(tp_size=2)
    assert "repacked" in reason(rows=0)


SCRIPT = """
import sys
sys.path.insert(0, sys.argv[1])
from handler import EndpointHandler
handler = EndpointHandler(sys.argv[2])
print(handler({"inputs": "Hi"})["gen_ids_len"], flush=True)
input()
"""


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_a_plain_script_leaves_no_process(ending, tiny_orpheus, narrow_codec, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, "script.py", ROOT, tiny_orpheus],
        cwd=tmp_path,
        env=os.environ | {"SPEECHKIT_CODEC_MODEL": str(narrow_codec)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=(tmp_path / "log").open("w"),
    ) as script:
        assert b"71\n" in iter(script.stdout.readline, b"")
        children = psutil.Process(script.pid).children(recursive=True)
        assert children
        if ending == "kill":
            script.send_signal(signal.SIGKILL)
        else:
            script.communicate(b"\n")
            assert script.returncode == 0
            assert "Traceback" not in (tmp_path / "log").read_text()
    eventually(lambda: not any(map(is_alive, children)))
