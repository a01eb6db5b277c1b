"""Orpheus on a real vLLM engine."""

import asyncio
import copy
import gc
import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from pkgutil import resolve_name
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import psutil
import pytest
import torch

from speechkit import Settings
from speechkit.core.errors import SetupError
from speechkit.core.options import Sampling
from speechkit.core.priority import LIVE, NEXT
from speechkit.models.orpheus import vocabulary as ids
from speechkit.models.orpheus.admission import AdmissionControl
from speechkit.models.orpheus.prompts import build_prompt
from tests.helpers import ROOT, eventually, heard, is_alive, prose, resolve, snr_db
from tests.models import VLLM_MAX_STREAMS

pytestmark = [pytest.mark.vllm, pytest.mark.compat]

FEATURES = resolve("@features/two_pairs.b64")
GREEDY = {"temperature": 0, "return_tokens": True}


def llm_of(kit):
    return kit.runtime.catalog.loaded_synthesizer.engine.engine.llm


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


def test_a_part_that_gives_way_goes_on_as_it_would_have(vllm_handler, vllm_spy, monkeypatch):
    kit, text = vllm_handler.kit, "A sentence that is long enough."
    alone = kit.speak(text, temperature=0)
    monkeypatch.setattr(
        kit.runtime.catalog.loaded_synthesizer, "admission", AdmissionControl(2, paced=1)
    )
    vllm_spy.calls.clear()
    generate, has_listener = vllm_spy.inner.generate, asyncio.Event()

    async def held_after_a_frame(prompt, sampling, priority):
        if int(priority) == LIVE:
            has_listener.set()
        async with aclosing(generate(prompt, sampling, priority)) as source:
            async for tokens in source:
                yield tokens
                if len(tokens) > 1:
                    await has_listener.wait()

    monkeypatch.setattr(vllm_spy.inner, "generate", held_after_a_frame)
    with ThreadPoolExecutor(2) as pool:
        wholes = pool.map(lambda _: kit.speak(text, temperature=0), range(2))
        eventually(lambda: sum(len(call.tokens) >= 7 for call in vllm_spy.calls) == 2)
        list(kit.stream("Hi"))
        for whole in wholes:
            assert whole.token_ids == alone.token_ids
            assert snr_db(whole.samples, alone.samples) > 60
    first, _, _, resumed = vllm_spy.calls
    assert len(resumed.prompt) > len(first.prompt)


def test_tokens_cross_a_frame_at_a_time(vllm_handler, monkeypatch):
    engine = vllm_handler.kit.runtime.catalog.loaded_synthesizer.engine

    async def count():
        source = engine.generate(build_prompt([1] * 20, None), Sampling(max_new_tokens=31), 0)
        return sum([len(tokens) async for tokens in source])

    processor, crossed = llm_of(vllm_handler.kit).output_processor, []
    process = processor.process_outputs

    def noting(outputs, *arguments, **keywords):
        ours = (output for output in outputs if output.request_id in processor.request_states)
        crossed.extend(len(output.new_token_ids) for output in ours)
        return process(outputs, *arguments, **keywords)

    monkeypatch.setattr(processor, "process_outputs", noting)
    assert vllm_handler.kit.bridge.call(count()) == 31
    assert crossed == [1, 6, 7, 7, 7, 3]


class SchedulerRig:
    """A real scheduler with no engine. A stream's tokens follow from its name and its length."""

    BLOCK = 16

    def __init__(self, kit, scheduler_class, blocks, is_async=True):
        from vllm.v1 import kv_cache_interface as caches
        from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
        from vllm.v1.structured_output import StructuredOutputManager

        config = copy.deepcopy(llm_of(kit).vllm_config)
        config.scheduler_config.async_scheduling = is_async
        config.scheduler_config.max_num_seqs = 100
        config.model_config.max_model_len = 90
        config.cache_config.num_gpu_blocks, config.cache_config.block_size = blocks, self.BLOCK
        shape = {"block_size": self.BLOCK, "num_kv_heads": 1, "head_size": 1, "dtype": torch.float}
        group = caches.KVCacheGroupSpec(["layer"], caches.FullAttentionSpec(**shape))
        self.scheduler = scheduler_class(
            vllm_config=config,
            kv_cache_config=caches.KVCacheConfig(blocks, [], [group]),
            structured_output_manager=StructuredOutputManager(config),
            block_size=self.BLOCK,
        )
        init_none_hash(digest := lambda value: repr(value).encode())
        self._hasher = get_request_block_hasher(self.BLOCK, lambda value: digest(hash(value)))
        self._depth, self._in_flight, self._added = int(is_async), [], 0
        self.received = {}

    def add(self, name, prompt, cap=1000, priority=LIVE):
        from vllm.v1.request import Request

        from speechkit.models.orpheus.on_vllm.params import slot_params

        self._added += 1
        params = slot_params(Sampling(max_new_tokens=cap))
        order = {"priority": priority, "arrival_time": self._added}
        self.scheduler.add_request(
            Request(name, prompt, params, None, block_hasher=self._hasher, **order)
        )

    def step(self):
        """Gives how many tokens of each stream were read."""
        from vllm.v1.outputs import ModelRunnerOutput

        step = self.scheduler.schedule()
        names = list(step.num_scheduled_tokens)
        tokens = [self._tokens(self.scheduler.requests[name]) for name in names]
        rows = {name: row for row, name in enumerate(names)}
        self._in_flight.append((step, ModelRunnerOutput(names, rows, tokens)))
        if len(self._in_flight) > self._depth:
            for message in self.scheduler.update_from_output(*self._in_flight.pop(0)).values():
                for output in message.outputs:
                    self.received.setdefault(output.request_id, []).append(output.new_token_ids)
        return step.num_scheduled_tokens

    @staticmethod
    def _tokens(request):
        draw = random.Random(f"{request.request_id} {request.num_computed_tokens}")
        token = ids.END_OF_SPEECH if draw.random() < 0.02 else draw.choice(ids.AUDIO_IDS)
        return [] if request.is_prefill_chunk else [token]

    def counters(self):
        """All of each request's plain numbers, and the state of the cache."""
        pool = self.scheduler.kv_cache_manager.block_pool
        return pool.get_num_free_blocks(), {
            name: {key: value for key, value in vars(request).items() if isinstance(value, int)}
            | {"ids": list(request.all_token_ids), "hashes": len(request.block_hashes)}
            for name, request in self.scheduler.requests.items()
        }


@pytest.mark.parametrize("is_async", [True, False])
@pytest.mark.parametrize("blocks", [30, 200], ids=["preempting", "roomy"])
def test_our_scheduler_s_shortcuts_leave_the_state_that_vllm_would(is_async, blocks, vllm_handler):
    from vllm.v1.core.sched.async_scheduler import AsyncScheduler
    from vllm.v1.core.sched.scheduler import Scheduler
    from vllm.v1.request import RequestStatus

    from speechkit.models.orpheus.on_vllm.frame_scheduler import FrameScheduler

    ours, theirs = rigs = [
        SchedulerRig(vllm_handler.kit, each, blocks, is_async)
        for each in (FrameScheduler, AsyncScheduler if is_async else Scheduler)
    ]
    record = ours.scheduler._update_request_with_output
    ours.scheduler._update_request_with_output = whole_way = Mock(wraps=record)
    draw, aborted, was_preempted = random.Random(0), set(), False
    for number in range(400):
        if number < 200 and draw.random() < 0.3:
            prompt, cap = [number] * draw.randrange(1, 50), draw.randrange(1, 80)
            for rig in rigs:
                rig.add(str(number), prompt, cap, number % 2)
        if number % 25 == 24 and theirs.scheduler.requests:
            aborted.add(name := draw.choice(list(theirs.scheduler.requests)))
            for rig in rigs:
                rig.scheduler.finish_requests(name, RequestStatus.FINISHED_ABORTED)
        assert ours.step() == theirs.step()
        assert ours.counters() == theirs.counters()
        was_preempted |= any(each.num_preemptions for each in ours.scheduler.requests.values())

    assert was_preempted == (blocks == 30)
    assert not ours.scheduler.requests and not ours.scheduler._unsent
    for name in theirs.received.keys() - aborted:
        chunks = ours.received[name]
        assert [[token] for chunk in chunks for token in chunk] == theirs.received[name]
        assert [len(chunk) for chunk in chunks[:-1]] == [1, 6, *[7] * 20][: len(chunks) - 1]
    assert whole_way.call_count < sum(map(len, theirs.received.values())) * 2 / 3


@pytest.fixture
def crowded(vllm_handler, monkeypatch):
    """Makes a rig whose streams have just entered, on a clock that a test moves."""
    from speechkit.models.orpheus.on_vllm import frame_scheduler

    def make(streams, blocks=500):
        rig = SchedulerRig(vllm_handler.kit, frame_scheduler.FrameScheduler, blocks)
        rig.now, rig._tokens = 0.0, lambda _: [ids.AUDIO_IDS.start]
        monkeypatch.setattr(frame_scheduler, "monotonic", lambda: rig.now)
        for number in range(streams):
            rig.add(f"playing {number}", [number] * 12)
        assert len(rig.step()) == streams
        return rig

    thresholds = gc.get_threshold()
    yield make
    gc.set_threshold(*thresholds)


def entering(step):
    return [name for name, tokens in step.items() if tokens > 1]


@pytest.mark.parametrize(("streams", "is_held"), [(63, False), (64, True)])
def test_prompts_enter_together_under_load_only(streams, is_held, crowded):
    rig = crowded(streams)
    rig.now = 0.039
    rig.add("new", [1, 2])
    assert entering(rig.step()) == ([] if is_held else ["new"])


def test_held_prompts_enter_soon_and_by_priority(crowded):
    rig = crowded(64)
    for name, priority in (("book", NEXT), ("call", LIVE)):
        rig.add(name, [1, 2], priority=priority)
        assert len(rig.step()) == 64
    rig.now = 0.04
    assert entering(rig.step()) == ["call", "book"]
    rig.now = 1
    rig.add("after a lull", [1, 2])
    assert entering(rig.step()) == ["after a lull"]


def test_full_collections_wait_until_the_crowd_has_gone(crowded):
    from vllm.v1.request import RequestStatus

    usual, rig = gc.get_threshold(), crowded(64)
    rig.step()
    assert gc.get_threshold()[:2] == usual[:2] and gc.get_threshold()[2] > 10**9
    rig.scheduler.finish_requests("playing 0", RequestStatus.FINISHED_ABORTED)
    rig.step()
    assert gc.get_threshold() == usual


def test_a_preempted_stream_is_not_held(crowded):
    from vllm.v1.request import RequestStatus

    rig = crowded(70, blocks=1 + 2 * 68)
    while not rig.scheduler.waiting:
        rig.step()
    preempted = {request.request_id for request in rig.scheduler.waiting}
    for number in range(3):
        rig.scheduler.finish_requests(f"playing {number}", RequestStatus.FINISHED_ABORTED)
    assert len(rig.scheduler.running) >= 64
    assert {*rig.step()} >= preempted


def test_the_engine_has_the_stream_limit_that_was_asked_for(vllm_handler):
    assert vllm_handler.kit.runtime.catalog.loaded_synthesizer.admission.total == VLLM_MAX_STREAMS
    assert (
        llm_of(vllm_handler.kit).vllm_config.scheduler_config.max_num_seqs == VLLM_MAX_STREAMS + 1
    )


@pytest.mark.parametrize(
    ("share", "batch", "own", "sequences", "largest_graph"),
    [
        (0.5, 164, {}, 176, None),
        (0.5, 601, {}, 608, 608),
        (0.5, 321, {"max_num_batched_tokens": 256}, 256, None),
        (None, 129, {"max_num_seqs": 4}, 4, None),
    ],
)
def test_the_engine_s_batch_fits_its_graphs_and_the_user_s_limits(
    share, batch, own, sequences, largest_graph, monkeypatch
):
    from vllm import AsyncEngineArgs

    from speechkit.models.orpheus.on_vllm import token_engine as tokens

    monkeypatch.setattr(tokens, "EmbeddedEngine", lambda given, _: AsyncEngineArgs(**given))
    engine = tokens.VllmTokenEngine(ROOT, "float32", share, Settings(vllm_args=own), batch)
    assert engine.batch == engine.engine.max_num_seqs == sequences
    assert engine.engine.compilation_config.max_cudagraph_capture_size == largest_graph


@pytest.mark.parametrize(
    ("on_gpu", "own", "variable", "wants_v2"),
    [
        (True, [], None, True),
        (False, [], None, False),
        (True, ["their:Processor"], None, False),
        (True, [], "0", False),
        (False, [], "1", True),
    ],
)
def test_the_sampler_is_the_one_for_the_runner(on_gpu, own, variable, wants_v2, monkeypatch):
    import vllm

    from speechkit.models.orpheus.on_vllm.tuning import RUNNER_VARIABLE, tuned

    if variable is not None:
        monkeypatch.setenv(RUNNER_VARIABLE, variable)
    arguments, environment = tuned({"logits_processors": own}, on_gpu)
    is_v2 = wants_v2 and not vllm.__version__.startswith("0.19")
    assert environment == {RUNNER_VARIABLE: "1" if is_v2 else "0"}
    *theirs, ours = arguments["logits_processors"]
    interface = resolve_name(ours).__base__.__module__
    assert theirs == own and interface.startswith("vllm.v1.worker.gpu.") == is_v2


def test_a_vllm_with_only_the_v2_runner_is_not_told_which(monkeypatch):
    from speechkit.models.orpheus.on_vllm import tuning

    monkeypatch.setattr(tuning, "installed_runners", lambda: {2})
    arguments, environment = tuning.tuned({}, on_gpu=False)
    assert "runner_v2" in arguments["logits_processors"][0] and not environment


@pytest.mark.parametrize("own", [{"speculative_config": {"method": "ngram"}}, {"spec_tokens": 3}])
def test_speculative_decoding_is_refused_by_name(own):
    from speechkit.models.orpheus.on_vllm.token_engine import VllmTokenEngine

    with pytest.raises(SetupError, match=f"{next(iter(own))}.*speculative decoding"):
        VllmTokenEngine(ROOT, "float32", None, Settings(vllm_args=own), 8)


@pytest.mark.parametrize(
    ("processors", "workers", "reason"),
    [(["their:Processor"], 1, "other logits"), ([], 2, "several workers"), ([], 1, "not one that")],
)
def test_vllm_s_sampler_stays_where_ours_cannot_replace_it(processors, workers, reason):
    from speechkit.models.orpheus.on_vllm.tuning import tuned
    from speechkit.models.orpheus.on_vllm.worker import replace_sampler

    narrowed = []
    runner = SimpleNamespace(
        model_config=SimpleNamespace(**tuned({"logits_processors": processors}, False)[0]),
        parallel_config=SimpleNamespace(world_size=workers),
        get_model=lambda: SimpleNamespace(narrow_logits=lambda: narrowed.append(True)),
        sampler="vLLM's",
    )
    assert reason in replace_sampler(runner)
    assert runner.sampler == "vLLM's" and not narrowed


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
    with vllm_handler.kit.stream(prose(2000), voice="Ada") as stream:
        next(stream)
        assert llm.output_processor.get_num_unfinished_requests() > 1
    eventually(lambda: llm.output_processor.get_num_unfinished_requests() == 0, seconds=5)


def test_a_cloned_voice_s_prefix_is_cached(vllm_handler, vllm_spy):
    from speechkit.models.orpheus.on_vllm.params import slot_params

    kit = vllm_handler.kit
    voice = kit.import_features(FEATURES)
    kit.speak("First", voice=voice, temperature=0)
    prompt = {"prompt_token_ids": [*vllm_spy.calls[0].prompt[:-6], 5, ids.START_OF_SPEECH]}

    async def cached_tokens():
        outputs = llm_of(kit).generate(prompt, slot_params(Sampling(max_new_tokens=1)), "cached")
        return [output.num_cached_tokens async for output in outputs]

    assert kit.bridge.call(cached_tokens())[0] >= 128


def test_an_unsafe_head_stays_whole():
    from speechkit.models.orpheus.on_vllm.tuning import reason_to_keep_whole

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


@pytest.mark.compat(only=True)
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
