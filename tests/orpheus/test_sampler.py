"""The slot sampler, beside vLLM's own functions over the whole vocabulary."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from speechkit.core.speech import Sampling
from speechkit.models.orpheus import vocabulary as ids
from speechkit.models.orpheus.sampler import Draw, SlotSampler, continued

pytestmark = pytest.mark.compat

WIDTH = 156_939
DRAWS = 2000


def random_logits(rows=1, seed=0):
    return 3 * torch.randn(rows, WIDTH, generator=torch.Generator().manual_seed(seed))


def allowed(slot):
    return [*(ids.STOP_IDS if slot == 0 else ()), *ids.slot_ids(slot)]


def draws(logits, sampling, positions, seen=()):
    sampler, positions = SlotSampler(1, "cpu"), np.asarray(positions)
    sampler.start(0, Draw.of(sampling))
    sampler.note(0, torch.tensor(seen, dtype=torch.long))
    return sampler.choose(logits.expand(len(positions), -1), 0 * positions, positions)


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
    assert torch.equal(sampler.impose(logits, indices, positions).argmax(1), torch.cat(alone))


@pytest.mark.parametrize("seed", [0, -1, 2**63 - 1, -(2**63)])
def test_a_continued_seed_draws_the_rest(seed):
    logits, sampling = random_logits(), Sampling(temperature=2, seed=seed)
    whole = draws(logits, sampling, range(42))
    assert torch.equal(draws(logits, continued(sampling, 21), range(21)), whole[21:])
    assert not torch.equal(whole[:21], whole[21:])


@pytest.mark.vllm
def test_the_v2_adapter_reads_its_runner_s_state():
    """The runner itself needs Triton's interpreter here: see test_vllm_sampling.py."""
    interface = pytest.importorskip("vllm.v1.worker.gpu.sample.logits_processor.interface")
    from vllm import SamplingParams

    from speechkit.models.orpheus.on_vllm.params import slot_params
    from speechkit.models.orpheus.on_vllm.runner_v2 import SlotProcessor

    logits, greedy = random_logits(), Sampling(temperature=0, repetition_penalty=2)
    first, second, third = (logits[0, allowed(2)].topk(3).indices + allowed(2)[0]).tolist()
    history = torch.tensor([[0] * 4, [first, 1, 1, third]], dtype=torch.int32)
    state = interface.LogitsProcRequestState(
        device=torch.device("cpu"),
        max_num_reqs=2,
        vocab_size=WIDTH,
        all_token_ids=SimpleNamespace(gpu=history),  # Its last id is an earlier request's.
        prompt_len=SimpleNamespace(np=np.array([0, 2])),
        prefill_len=SimpleNamespace(np=np.array([0, 3])),
        total_len=None,
    )
    row, fed = torch.tensor([1], dtype=torch.int32), torch.tensor([second], dtype=torch.int32)
    step = interface.LogitsContext(row, row, row.numpy(), None, fed, None, np.array([4]))
    processor = SlotProcessor(None, state)

    assert not processor.add_request(1, SamplingParams.for_sampler_warmup())
    assert torch.equal(processor.apply(logits.clone(), step), logits)
    assert processor.add_request(1, slot_params(greedy))
    processor.apply_staged_writes()
    assert processor.apply(logits.clone(), step).argmax() == third


def test_without_a_seed_each_generation_draws_anew():
    first, second = (draws(random_logits(), Sampling(temperature=2), range(14)) for _ in "ab")
    assert not torch.equal(first, second)
