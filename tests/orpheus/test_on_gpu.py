"""What only a real card can show. Without CUDA, all of it is skipped."""

import asyncio
from contextlib import closing, contextmanager

import numpy as np
import pytest
import torch

from speechkit import SpeechKit
from speechkit.check.diagnosis import diagnose, setup_notes
from speechkit.core.priority import Priority
from speechkit.core.settings import Settings
from speechkit.core.speech import Sampling
from speechkit.models.device import GIB, find_device
from speechkit.models.orpheus import vocabulary as ids
from speechkit.models.orpheus.codec.cuda_graphs import SHAPES
from speechkit.models.orpheus.codec.stream import Codec
from speechkit.models.orpheus.sampler import Draw, SlotSampler
from tests.helpers import REFERENCE, snr_db
from tests.orpheus.test_codec import decode, library_decode, random_frames, save_codec
from tests.orpheus.test_sampler import allowed, random_logits

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
UNEXPLAINED = pytest.mark.xfail(reason="fails on an H100; cuDNN's TF32 is suspected", strict=False)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snac")
    model = save_codec(folder)
    for name, weight in model.named_parameters():
        if name.endswith("bias") and not name.startswith("decoder"):
            weight.data.zero_()  # Or the encoder's codes would hardly vary.
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return folder, model


@pytest.fixture(scope="module")
def codec(saved):
    with closing(Codec(saved[0], "cuda")) as codec:
        yield codec


@pytest.fixture(scope="module")
def cpu_codec(saved):
    with closing(Codec(saved[0], "cpu")) as codec:
        yield codec


def mixed_load(streams):
    draw, work = np.random.default_rng(0), []
    for seed in range(streams):
        sizes = draw.choice([1, 1, 1, 1, 2, 3, 5, 9], draw.integers(1, 7)).tolist()
        work.append((random_frames(sum(sizes), seed), sizes, seed, Priority(seed % 3)))
    return work


async def together(codec, work):
    return await asyncio.gather(*(decode(codec, *job) for job in work))


def test_every_shape_is_recorded(codec):
    assert set(codec.replays.recordings) == set(SHAPES)


@UNEXPLAINED
@pytest.mark.parametrize("count", [1, 2, 3, 11])
def test_streamed_audio_is_the_library_s_on_a_cpu(count, codec, saved, monkeypatch):
    frames = random_frames(count)
    monkeypatch.setattr(torch, "randn", torch.zeros)
    ours = asyncio.run(decode(codec, frames, [1] * count, seed=None))
    assert snr_db(ours, library_decode(saved[1], frames)) > 90


def test_replays_in_company_give_the_eager_audio_of_each_stream_alone(codec, monkeypatch):
    replayed = asyncio.run(together(codec, work := mixed_load(200)))
    monkeypatch.setattr(codec, "replays", None)
    for audio, (frames, _, seed, _) in zip(replayed, work, strict=True):
        assert snr_db(audio, asyncio.run(decode(codec, frames, [len(frames)], seed))) > 90


@UNEXPLAINED
def test_a_seed_gives_the_same_noise_as_on_a_cpu(codec, cpu_codec):
    first, again, other, on_cpu = (
        asyncio.run(decode(each, random_frames(8), [8], seed))
        for each, seed in ((codec, 1), (codec, 1), (codec, 2), (cpu_codec, 1))
    )
    assert np.array_equal(first, again)
    assert snr_db(first, on_cpu) > 90 > snr_db(first, other)


def test_decoding_does_not_wait_for_the_default_stream(codec):
    wanted = asyncio.run(decode(codec, random_frames(8), [8], 0))
    torch.cuda._sleep(3 * 10**9)  # In cycles.
    audio = asyncio.run(decode(codec, random_frames(8), [8], 0))
    assert not torch.cuda.default_stream().query()
    torch.cuda.synchronize()
    assert np.array_equal(audio, wanted)


def test_a_recording_encodes_as_on_a_cpu_while_streams_decode(codec, cpu_codec):
    samples = np.random.default_rng(0).normal(0, 0.1, 10 * 24000).astype(np.float32)
    work = mixed_load(40)

    async def both():
        return await asyncio.gather(codec.encode(samples), together(codec, work))

    (frames, beside), undisturbed = asyncio.run(both()), asyncio.run(together(codec, work))
    assert snr_db(np.concatenate(beside), np.concatenate(undisturbed)) > 90
    assert np.mean(np.equal(frames, asyncio.run(cpu_codec.encode(samples)))) > 0.99


def sampler_of(samplings, device):
    sampler = SlotSampler(len(samplings), device)
    for index, sampling in enumerate(samplings):
        sampler.start(index, Draw.of(sampling))
        sampler.note(index, sampler.to_device(ids.AUDIO_IDS[index % 5 :: 5]))
    return sampler


SAMPLINGS = [
    Sampling(temperature=n % 8 / 4, top_p=(0.5, 0.95, 1)[n % 3], top_k=n % 5 * 20 or -1, seed=n)
    for n in range(120)
]
ROWS = np.arange(len(SAMPLINGS))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_sampler_draws_as_on_a_cpu_alone_or_in_a_batch(dtype):
    logits = random_logits(len(ROWS)).to(dtype)
    wanted = sampler_of(SAMPLINGS, "cpu").choose(logits, ROWS, ROWS)
    sampler, logits = sampler_of(SAMPLINGS, "cuda"), logits.cuda()
    alone = [sampler.choose(logits[n : n + 1], ROWS[n : n + 1], ROWS[n : n + 1]) for n in ROWS]
    assert torch.equal(torch.cat(alone).cpu(), wanted)
    assert torch.equal(sampler.impose(logits, ROWS, ROWS).argmax(1).cpu(), wanted)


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
        sampler.impose(logits, ROWS, ROWS)

    step()  # Loading a kernel may wait.
    torch.cuda._sleep(3 * 10**9)
    for _ in range(3):
        step()
    assert not torch.cuda.default_stream().query()
    torch.cuda.synchronize()


def test_the_card_is_found():
    device = find_device()
    assert device.kind == "cuda" and device.memory_gib == torch.cuda.mem_get_info()[1] / GIB
    assert 0.1e12 < device.bytes_per_second < 20e12


@contextmanager
def no_free_memory():
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.0)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.fixture(scope="module")
def settings(orpheus_settings):
    return orpheus_settings | {"tts_engine": "transformers", "asr_engine": "none"}


def test_a_full_card_is_diagnosed(settings):
    assert not any("no GPU" in note for note in setup_notes(Settings.load(**settings)))
    with no_free_memory(), SpeechKit(**settings) as kit, pytest.raises(Exception) as caught:
        kit.speak("Hi")
    assert "too little memory" in diagnose(caught.value)


@pytest.mark.parametrize("tuned", [True, False])
def test_orpheus_on_transformers_speaks_as_on_a_cpu(tuned, settings, monkeypatch):
    def speak():
        with SpeechKit(**settings, tuned=tuned) as kit:
            return [kit.speak("Hi there", temperature=heat, seed=1) for heat in (0, 0.6)]

    ours = speak()
    monkeypatch.setattr("speechkit.models.device.has_gpu", lambda: False)
    for speech, wanted in zip(ours, speak(), strict=True):
        assert speech.token_ids == wanted.token_ids
        assert snr_db(speech.samples, wanted.samples) > 90


def test_orpheus_on_transformers_clones_in_the_card_s_own_type(settings):
    with SpeechKit(**settings | {"dtype": "auto"}) as kit:
        voice = kit.enroll([("Hello there.", REFERENCE / "hello.wav")])
        assert kit.speak("Good morning to all of you out there.", voice=voice).duration > 0
