"""The sampler on a real card, as one kernel and in plain torch. Without CUDA, all is skipped."""

import numpy as np
import pytest
import torch

from speechkit.core.options import Sampling
from speechkit.models.orpheus import vocabulary as ids
from speechkit.models.orpheus.plain_draw import plain_draw
from speechkit.models.orpheus.sampler import Draw, SlotSampler
from tests.orpheus.test_sampler import RELEASED_DRAWS, allowed, random_logits, varied_draws

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(autouse=True, params=[True, False], ids=["fused", "plain"])
def is_fused(request, monkeypatch):
    if not request.param:
        monkeypatch.setattr(
            "speechkit.models.orpheus.sampler._verified_draw", lambda *_: plain_draw
        )
    return request.param


def sampler_of(samplings, device, dtype=torch.float32):
    sampler = SlotSampler(len(samplings), device, dtype)
    for index, sampling in enumerate(samplings):
        sampler.start(index, Draw.of(sampling))
        sampler.note(index, sampler.to_device(ids.AUDIO_IDS[index % 5 :: 5]))
    return sampler


SAMPLINGS = [
    Sampling(temperature=n % 8 / 4, top_p=(0.5, 0.95, 1)[n % 3], top_k=n % 5 * 20 or -1, seed=n)
    for n in range(120)
]
ROWS = np.arange(len(SAMPLINGS))


def test_a_seed_draws_what_it_always_has(is_fused):
    sampler, drawn = varied_draws("cuda")
    assert sampler.is_fused == is_fused
    assert drawn == RELEASED_DRAWS


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_sampler_draws_as_on_a_cpu_alone_or_in_a_batch(dtype):
    logits = random_logits(len(ROWS)).to(dtype)
    wanted = sampler_of(SAMPLINGS, "cpu").choose(logits, ROWS, ROWS)
    sampler, logits = sampler_of(SAMPLINGS, "cuda", dtype), logits.cuda()
    alone = [sampler.choose(logits[n : n + 1], ROWS[n : n + 1], ROWS[n : n + 1]) for n in ROWS]
    assert torch.equal(torch.cat(alone).cpu(), wanted)
    assert torch.equal(sampler.force_argmax(logits, ROWS, ROWS).argmax(1).cpu(), wanted)


@pytest.mark.parametrize("junk", [torch.nan, torch.inf, -torch.inf, 3e38])
def test_logits_that_overflow_still_give_an_id_of_the_slot(junk):
    logits = random_logits(len(ROWS)).cuda()
    logits[:60], logits[60:, ::3] = junk, junk
    chosen = sampler_of(SAMPLINGS, "cuda").choose(logits, ROWS, ROWS).tolist()
    assert all(token in allowed(n % 7) for n, token in enumerate(chosen))


def test_the_sampler_never_waits_for_the_device():
    sampler, logits = sampler_of(SAMPLINGS, "cuda"), random_logits(len(ROWS)).cuda()

    def step():
        sampler.start(0, Draw.of(SAMPLINGS[0]))
        sampler.note(0, sampler.to_device([1, ids.AUDIO_IDS.start]))
        sampler.note(*sampler.to_device(np.array([ROWS, ROWS + ids.AUDIO_IDS.start])))
        sampler.force_argmax(logits, ROWS, ROWS, is_kept=ROWS % 2 == 0)

    step()  # Loading a kernel may wait.
    torch.cuda._sleep(3 * 10**9)
    for _ in range(3):
        step()
    assert not torch.cuda.default_stream().query()
    torch.cuda.synchronize()
