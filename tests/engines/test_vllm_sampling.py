"""The slot sampler beside stock vLLM, on a merge that transformers 5 saved.

The tuned engine runs as on a GPU: async scheduling, prompts read in chunks, and too little cache.
With SPEECHKIT_TEST_V2=1 it runs on the V2 model runner, under Triton's interpreter.
On a real GPU nothing is emulated, and VLLM_USE_V2_MODEL_RUNNER=0 chooses V1.
"""

import os
import random
from pathlib import Path

import pytest

from speechkit import EndpointHandler
from speechkit.core.options import Sampling
from speechkit.core.tasks import gather_or_cancel
from speechkit.models.device import has_gpu
from speechkit.models.orpheus import vocabulary as ids
from speechkit.models.orpheus.frames import FrameParser
from speechkit.models.orpheus.prompts import build_prompt
from speechkit.models.orpheus.sampler import continued
from tests.engines.gpu_modes import sitecustomize as gpu_modes
from tests.helpers import resolve
from tests.saved_models import greedy_tokens
from tests.scripted import Spy

ON_GPU = has_gpu()
ON_V2 = bool(os.environ.get("SPEECHKIT_TEST_V2"))
pytestmark = [pytest.mark.vllm, pytest.mark.compat, pytest.mark.timeout(3600 if ON_V2 else 600)]

BLOCK = 128
TOKENS = 35


@pytest.fixture(scope="module")
def merged_settings(orpheus_settings, saved_by):
    return orpheus_settings | {"tts_model": str(saved_by(5) / "merged"), "asr_engine": "none"}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    (path := tmp_path_factory.mktemp("modes") / "log").touch()
    return path


@pytest.fixture(scope="module")
def tuned(merged_settings, log):
    arguments = merged_settings["vllm_args"] | {
        "block_size": BLOCK,
        "num_gpu_blocks_override": 6,
        "max_model_len": 5 * BLOCK,
        "max_num_batched_tokens": 96,
        "max_num_seqs": 5,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(gpu_modes.__file__).parent), prepend=os.pathsep)
        patch.setenv("GPU_MODES_LOG", str(log))
        if not ON_GPU:
            patch.setenv("GPU_MODES_EMULATED", "1")
            gpu_modes.keep_async_scheduling(patch.setattr)
        if ON_V2 and not ON_GPU:
            patch.setenv("VLLM_USE_V2_MODEL_RUNNER", "1")
            patch.setenv("TRITON_INTERPRET", "1")
            patch.setenv("SPEECHKIT_CODEC_VARIANT", "plain")  # The interpreter is slow.
            patch.setattr("vllm.config.vllm.HAS_TRITON", True)
        handler = EndpointHandler(**merged_settings | {"vllm_args": arguments})
    yield handler
    handler.close()


@pytest.fixture(scope="module")
def stock(merged_settings):
    handler = EndpointHandler(**merged_settings, tuned=False)
    yield handler
    handler.close()


@pytest.fixture(scope="module")
def prompts(merged_model):
    """Each outgrows a block as it speaks, and holds tokens that it would otherwise say."""
    draw, made = random.Random(0), []
    for _ in range(6):
        text = [draw.randrange(256) for _ in range(draw.randrange(85, 105))]
        said = greedy_tokens(merged_model, build_prompt(text, None), 14, penalty=1.0)
        made.append([*said[3:], *build_prompt(text, None)])
    return made


def orpheus_of(handler):
    return handler.kit.runtime.catalog.loaded_synthesizer


def chunks(handler, jobs):
    """What the engine yields for each prompt and sampling, all at once."""

    async def one(number, prompt, sampling):
        source = orpheus_of(handler).engine.generate(prompt, sampling, number % 2)
        return [list(chunk) async for chunk in source]

    return handler.kit.bridge.call(gather_or_cancel(one(n, *job) for n, job in enumerate(jobs)))


def tokens(handler, jobs):
    return [[token for chunk in job for token in chunk] for job in chunks(handler, jobs)]


def preemptions(log):
    """Those that came in the middle of speech, under async scheduling."""
    lines = [line.split() for line in log.read_text().splitlines()]
    return sum("Async" in line[0] and int(line[-1]) > 0 for line in lines)


def test_the_engines_are_the_ones_meant(tuned, stock):
    from speechkit.models.orpheus.on_vllm.tuning import model_runner

    ours, theirs = (orpheus_of(handler).engine.engine.llm for handler in (tuned, stock))
    assert tuned.kit.bridge.call(ours.collective_rpc("speech_head_is_sliced")) == [True]
    assert tuned.kit.bridge.call(ours.collective_rpc("speech_sampler")) == [[True, ON_V2 or ON_GPU]]
    runner = model_runner(ON_GPU or ON_V2, has_own_processors=False)
    assert ours.model_config.logits_processors[0].count(f"v{runner}") == 1
    assert theirs.model_config.architectures == ["LlamaForCausalLM"]
    assert not theirs.model_config.logits_processors
    assert orpheus_of(tuned).engine.cache_tokens == 6 * BLOCK


@pytest.mark.parametrize("penalty", [1.3, 0.6], ids=["avoiding", "seeking"])
def test_greedy_tokens_equal_stock_vllm_s_with_the_penalty(penalty, tuned, stock, prompts, log):
    """Below 1 it draws the model to all that it has said, so a token that is forgotten shows."""

    def jobs(penalty):
        sampling = Sampling(temperature=0, repetition_penalty=penalty, max_new_tokens=TOKENS)
        return [(prompt, sampling) for prompt in prompts]

    before, wanted = preemptions(log), tokens(stock, jobs(penalty))
    assert tokens(tuned, jobs(penalty)) == wanted
    assert preemptions(log) > before
    assert wanted != tokens(stock, jobs(1.0))


@pytest.mark.parametrize("engine", ["tuned", "stock"])
def test_the_handler_speaks_the_merge_as_it_was_trained(engine, merged_model, request, monkeypatch):
    handler = request.getfixturevalue(engine)
    monkeypatch.setattr(orpheus_of(handler), "engine", spy := Spy(orpheus_of(handler).engine))
    greedy = {"temperature": 0, "return_tokens": True, "max_new_tokens": 28}
    cloning = {"clone": True, "cloning_features": resolve("@features/one_pair.b64")}
    for fields in ({"inputs": "Ẹ káàárọ̀"}, {"inputs": "Hi you", **cloning}):
        reply = handler(fields | {"parameters": greedy})
        assert reply["gen_token_ids"] == greedy_tokens(merged_model, spy.calls[-1].prompt, 28)


def test_a_seed_s_draws_depend_on_neither_the_batch_nor_a_pause(tuned, prompts, log):
    jobs = [(prompt, Sampling(seed=n, max_new_tokens=TOKENS)) for n, prompt in enumerate(prompts)]
    before, crowd = preemptions(log), tokens(tuned, jobs)
    assert preemptions(log) > before
    for number in (3, 5):  # Their priority is the lowest, so they are the ones to be preempted.
        assert tokens(tuned, [jobs[number]]) == [crowd[number]]
    prompt, sampling = jobs[0]
    resumed = ([*prompt, *crowd[0][:14]], continued(sampling, 14))
    rest, other = tokens(tuned, [resumed, (prompt, jobs[1][1])])
    assert rest == crowd[0][14:]
    assert other != crowd[0]


def test_a_model_that_would_leave_its_slots_is_held_to_them(tuned, stock, prompts):
    """These prompts end in the middle of a frame, so the model goes on from there."""
    jobs = [
        ([*prompt, ids.slot_ids(n)[0]], Sampling(temperature=n % 2, max_new_tokens=14))
        for n, prompt in enumerate(prompts[:4])
    ]
    assert [len(FrameParser().push(each)) for each in tokens(tuned, jobs)] == [2] * 4
    assert [len(FrameParser().push(each)) for each in tokens(stock, jobs)] == [1] * 4
