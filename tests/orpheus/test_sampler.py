"""The slot sampler, beside vLLM's own functions over the whole vocabulary."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from speechkit.core.options import Sampling
from speechkit.models.orpheus import sampler as sampler_module
from speechkit.models.orpheus import vocabulary as ids
from speechkit.models.orpheus.plain_draw import plain_draw
from speechkit.models.orpheus.sampler import Draw, SlotSampler, continued
from tests.helpers import ROOT

pytestmark = pytest.mark.compat

WIDTH = 156_939
DRAWS = 2000
CONFIG = SimpleNamespace(
    model_config=SimpleNamespace(dtype=torch.float32),
    scheduler_config=SimpleNamespace(max_num_seqs=2),
)


def random_logits(rows=1, seed=0):
    return 3 * torch.randn(rows, WIDTH, generator=torch.Generator().manual_seed(seed))


def allowed(slot):
    return [*(ids.STOP_IDS if slot == 0 else ()), *ids.slot_ids(slot)]


def draws(logits, sampling, positions, seen=()):
    sampler, positions = SlotSampler(1, "cpu"), np.asarray(positions)
    sampler.start(0, Draw.of(sampling))
    sampler.note(0, torch.tensor(seen, dtype=torch.long))
    return sampler.choose(logits.expand(len(positions), -1), 0 * positions, positions)


def varied_draws(device):
    """Each slot, cut and penalty, on smooth logits, on ties, and on logits that overflow."""
    rows, random = np.arange(35), np.random.RandomState(0)
    logits = torch.from_numpy(random.normal(0, 3, (len(rows), WIDTH))).float()
    logits[::7, ids.STOP_IDS] += 11
    logits[14:21] = logits[14:21].round().clamp(max=4)
    logits[21:28] = logits[21:28].round().clamp(max=0)  # With zeros of both signs.
    for row, junk in enumerate([torch.nan, torch.inf, -torch.inf, 3e38, torch.nan, -3e38], 28):
        logits[row, :: 1 if row > 31 else 3] = junk
    sampler = SlotSampler(len(rows), device)
    for n in rows.tolist():
        cuts = {"top_p": (0.5, 0.95, 1, 1e-60, 1)[n % 5], "top_k": (-1, 40, 4097)[n % 3]}
        heat, penalty = (0.6, 1, 2, 0, 1.5, 1.8)[n % 6], (1.1, 1, 1.6, 0.8)[n % 4]
        sampling = Sampling(temperature=heat, repetition_penalty=penalty, seed=n - 9, **cuts)
        sampler.start(n, Draw.of(sampling))
        sampler.note(n, sampler.to_device(ids.SPEECH_IDS[n % 5 :: 5]))
    return sampler, sampler.choose(logits.to(device), rows, rows * 8).tolist()


# fmt: off
RELEASED_DRAWS = [
    128262, 135358, 136568, 143331, 147286, 152719, 156913, 132342, 136335, 137513, 140786, 145576,
    152678, 155190, 128368, 132433, 138838, 142773, 144654, 150257, 154722, 128258, 136345, 136460,
    141070, 146228, 150553, 152842, 128258, 135672, 139619, 140709, 146856, 148746, 153248,
]
"""What the first release gave for `varied_draws`. A user's seed must go on giving the same."""
# fmt: on


def test_a_seed_draws_what_it_always_has():
    assert varied_draws("cpu")[1] == RELEASED_DRAWS


@pytest.mark.parametrize("temperature", [0, 1])
def test_only_the_profile_s_stop_ids_can_end_the_speech(temperature):
    logits = random_logits()
    logits[0, [ids.END_OF_AI, ids.END_OF_SPEECH]] = torch.tensor([90.0, 60.0])
    for stop_ids, expected in [(ids.STOP_IDS, 128262), ((ids.END_OF_SPEECH,), 128258)]:
        sampling = Sampling(temperature=temperature, stop_ids=stop_ids)
        assert draws(logits, sampling, [7, 14]).tolist() == [expected] * 2


@pytest.mark.slow
def test_the_kernel_proves_itself_and_draws_the_same_under_triton_s_interpreter():
    script = (
        "import json; from tests.orpheus.test_sampler import varied_draws;"
        "sampler, drawn = varied_draws('cpu'); print(json.dumps([sampler.is_fused, drawn]))"
    )
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment)
    assert json.loads(printed) == [True, RELEASED_DRAWS]


@pytest.mark.slow
@pytest.mark.parametrize(("architecture", "dtype"), [(90, "bf16"), (80, "fp32")])
def test_the_kernel_compiles_with_exact_arithmetic(architecture, dtype, tmp_path, monkeypatch):
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from speechkit.models.orpheus.fused_draw import OPTIONS, draw_kernel

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    types = (f"*{dtype}", "i32", "constexpr", "*u1", "*fp32", "*i64")
    signature = dict(zip(draw_kernel.arg_names, types, strict=True))
    source = ASTSource(draw_kernel, signature, {"column_stride": 1})
    ptx = triton.compile(source, GPUTarget("cuda", architecture, 32), OPTIONS).asm["ptx"]
    assert "div.rn.f32" in ptx and "div.full" not in ptx and "ex2.approx" not in ptx


def no_compiler(*_):
    raise RuntimeError("Failed to find C compiler.")


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (no_compiler, "C compiler"),
        (lambda logits, seen, rows: plain_draw(logits * 1.1, seen, rows), "differ"),
        (lambda logits, seen, rows: plain_draw(logits, seen.clone(), rows), "differ"),
    ],
    ids=["fails", "misdraws", "forgets"],
)
def test_a_kernel_that_is_not_proven_is_not_used(kernel, reason, monkeypatch, caplog):
    monkeypatch.setattr("speechkit.models.orpheus.fused_draw.fused_draw", kernel)
    monkeypatch.setattr(sampler_module, "_verified_draw", sampler_module._verified_draw.__wrapped__)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    assert not SlotSampler(1, "cpu").is_fused
    assert reason in caplog.text


def test_only_a_draw_that_is_kept_counts_for_the_penalty():
    sampler, rows = SlotSampler(2, "cpu"), np.arange(2)
    logits = random_logits()[:, ids.SPEECH_IDS.start : ids.SPEECH_IDS.stop].expand(2, -1)
    for row in rows:
        sampler.start(row, Draw(penalty=2))
    first = sampler.choose_speech(logits, rows, 0 * rows, is_kept=rows == 0)
    assert (sampler.choose_speech(logits, rows, 0 * rows) == first).tolist() == [False, True]


def vllm_s_distribution(logits, sampling, slot, seen):
    from vllm._custom_ops import apply_repetition_penalties
    from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p_pytorch

    scores, mask = torch.full_like(logits, -torch.inf), torch.zeros_like(logits, dtype=torch.bool)
    scores[0, allowed(slot)], mask[0, seen] = logits[0, allowed(slot)], True
    apply_repetition_penalties(scores, mask, mask, torch.tensor([sampling.repetition_penalty]))
    top_k = torch.tensor([sampling.top_k]) if sampling.top_k > 0 else None
    top_p = torch.tensor([sampling.top_p])
    return apply_top_k_top_p_pytorch(scores / sampling.temperature, top_k, top_p).softmax(1)[0]


@pytest.mark.vllm
@pytest.mark.parametrize(
    ("slot", "settings"),
    [
        (0, {}),
        (3, {"temperature": 1.0, "top_p": 0.5}),
        (6, {"temperature": 2.0, "top_k": 12, "top_p": 1.0}),
        (1, {"temperature": 1.5, "top_k": 40, "top_p": 0.7, "repetition_penalty": 1.6}),
        (2, {"temperature": 1.0, "top_p": 1.0, "repetition_penalty": 0.9}),
    ],
)
def test_draws_follow_vllm_s_distribution(slot, settings):
    logits, sampling = random_logits(seed=slot), Sampling(seed=slot, **settings)
    logits[0, ids.END_OF_SPEECH] = 10.5
    best = logits[0, ids.slot_ids(slot)].topk(6).indices + ids.slot_ids(slot).start
    seen = [5, *best[::2].tolist()]
    wanted = vllm_s_distribution(logits, sampling, slot, seen).double()
    counts = draws(logits, sampling, slot + 7 * np.arange(DRAWS), seen).bincount(minlength=WIDTH)

    assert counts[wanted == 0].sum() == 0
    expected = DRAWS * wanted / wanted.sum()
    is_common = expected >= 10
    assert is_common.sum() >= 3 and counts[is_common].min() > 0
    observed, expected = (
        torch.cat([values[is_common], values[~is_common].sum()[None] + 1e-9])
        for values in (counts.double(), expected)
    )
    chi_square = ((observed - expected) ** 2 / expected).sum()
    assert torch.special.gammaincc(is_common.sum().double() / 2, chi_square / 2) > 0.001


def test_greedy_is_argmax_even_among_the_ties_of_bfloat16():
    logits = random_logits(14).round().clamp(max=5).bfloat16()
    logits[7, ids.END_OF_SPEECH] = 5
    chosen = draws(logits, Sampling(temperature=0), range(14)).tolist()
    wanted = [allowed(n % 7)[logits[n, allowed(n % 7)].argmax()] for n in range(14)]
    assert chosen == wanted and chosen[7] == ids.END_OF_SPEECH


def test_top_k_keeps_what_ties_with_the_last():
    logits = torch.zeros(1, WIDTH)
    logits[0, ids.slot_ids(1)[:3]] = 1
    chosen = draws(logits, Sampling(top_k=2, top_p=1, seed=0), 1 + 7 * np.arange(100))
    assert set(chosen.tolist()) == set(ids.slot_ids(1)[:3])


@pytest.mark.parametrize("junk", [torch.nan, torch.inf, -torch.inf, 3e38])
@pytest.mark.parametrize("temperature", [0, 1e-5, 2])
def test_logits_that_overflow_still_give_an_id_of_the_slot(junk, temperature):
    logits = random_logits(14)
    logits[:7], logits[7:, ::3] = junk, junk
    sampling = Sampling(temperature=temperature, repetition_penalty=0.001)
    chosen = draws(logits, sampling, range(14), seen=ids.AUDIO_IDS[::5]).tolist()
    assert all(token in allowed(n % 7) for n, token in enumerate(chosen))


def test_a_row_s_draw_is_its_own_whatever_the_batch():
    logits, positions = random_logits(8), np.arange(8) * 5
    samplings = [Sampling(temperature=n / 4, top_k=10 * n or -1, seed=n - 4) for n in range(8)]
    sampler, indices = SlotSampler(20, "cpu"), np.arange(8)[::-1] * 2
    for index, sampling in zip(indices, samplings, strict=True):
        sampler.note(int(index), torch.tensor(ids.AUDIO_IDS[::2]))  # An earlier generation's.
        sampler.start(index, Draw.of(sampling))
    alone = [draws(logits[n : n + 1], samplings[n], positions[n : n + 1]) for n in range(8)]
    assert torch.equal(sampler.force_argmax(logits, indices, positions).argmax(1), torch.cat(alone))


@pytest.mark.parametrize("seed", [0, -1, 2**63 - 1, -(2**63)])
def test_a_continued_seed_draws_the_rest(seed):
    logits, sampling = random_logits(), Sampling(temperature=2, seed=seed)
    whole = draws(logits, sampling, range(42))
    assert torch.equal(draws(logits, continued(sampling, 21), range(21)), whole[21:])
    assert not torch.equal(whole[:21], whole[21:])


@pytest.mark.vllm
def test_the_v1_processor_follows_its_runner_s_lists():
    """The engines of the other tests replace vLLM's sampler, and so never apply it."""
    from vllm.v1.sample.logits_processor import BatchUpdate

    from speechkit.models.orpheus.on_vllm.params import slot_params
    from speechkit.models.orpheus.on_vllm.runner_v1 import SlotProcessorV1

    logits, params = random_logits(), slot_params(Sampling(temperature=0, repetition_penalty=2))
    first, second, third = (logits[0, allowed(2)].topk(3).indices + allowed(2)[0]).tolist()
    processor, output = SlotProcessorV1(CONFIG, torch.device("cpu"), False), [1]
    added = [(0, params, [third], []), (1, params, [first], output)]
    processor.update_state(BatchUpdate(batch_size=1, removed=[], added=added, moved=[(1, 0, None)]))
    output.append(second)
    assert processor.apply(logits).argmax() == third


@pytest.mark.vllm
def test_the_v2_adapter_reads_its_runner_s_state():
    """The runner itself needs Triton's interpreter here: see test_vllm_sampling.py."""
    interface = pytest.importorskip("vllm.v1.worker.gpu.sample.logits_processor.interface")
    from vllm import SamplingParams

    from speechkit.models.orpheus.on_vllm.params import slot_params
    from speechkit.models.orpheus.on_vllm.runner_v2 import SlotProcessorV2

    logits, greedy = random_logits(), Sampling(temperature=0, repetition_penalty=2)
    first, second, third = (logits[0, allowed(2)].topk(3).indices + allowed(2)[0]).tolist()
    history = torch.tensor([[0] * 5, [first, 1, 1, 1, second]], dtype=torch.int32)
    state = interface.LogitsProcRequestState(
        device=torch.device("cpu"),
        max_num_reqs=2,
        vocab_size=WIDTH,
        all_token_ids=SimpleNamespace(gpu=history),  # Its last id is an earlier request's.
        prompt_len=SimpleNamespace(np=np.array([0, 2])),
        prefill_len=SimpleNamespace(np=np.array([0, 4])),
        total_len=None,
    )
    row = torch.tensor([1], dtype=torch.int32)
    step = interface.LogitsContext(row, row, row.numpy(), None, None, None, np.array([4]))
    processor = SlotProcessorV2(CONFIG, state)

    assert not processor.add_request(1, SamplingParams.for_sampler_warmup())
    assert torch.equal(processor.apply(logits.clone(), step), logits)
    assert processor.add_request(1, slot_params(greedy))
    processor.apply_staged_writes()
    assert [processor.apply(logits.clone(), step).argmax() for _ in "ab"] == [second, third]


def test_without_a_seed_each_generation_draws_anew():
    first, second = (draws(random_logits(), Sampling(temperature=2), range(14)) for _ in "ab")
    assert not torch.equal(first, second)
