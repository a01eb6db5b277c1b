"""What only a real card can show. Without CUDA, all of it is skipped."""

import asyncio
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
import torch

from speechkit import SpeechKit
from speechkit.check.diagnosis import diagnose, setup_notes
from speechkit.core.priority import Priority
from speechkit.core.settings import Settings
from speechkit.models.device import GIB, find_device
from speechkit.models.orpheus.codec.cuda_graphs import SHAPES
from speechkit.models.orpheus.codec.pool import to_host
from speechkit.models.orpheus.codec.stream import Codec
from speechkit.models.orpheus.codec.variants import FUSED, LEAST_DECIBELS
from tests.helpers import REFERENCE, snr_db
from tests.orpheus.test_codec import decode, library_decode, random_frames, save_codec

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snac")
    model = save_codec(folder)
    for name, weight in model.named_parameters():
        if name.endswith("bias") and not name.startswith("decoder"):
            weight.data.zero_()  # Or the encoder's codes would hardly vary.
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return folder, model


@pytest.fixture(scope="module", params=["plain", "float32"])
def codec(saved, request):
    with closing(Codec(saved[0], "cuda", request.param)) as codec:
        assert codec.variant.name == request.param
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
    assert set(codec.decode.recordings) == set(SHAPES)


def test_the_chosen_variant_is_fused_and_streams_the_plain_audio(saved, cpu_codec):
    before = torch.backends.cuda.matmul.fp32_precision
    with closing(Codec(saved[0], "cuda")) as codec:
        assert codec.variant in FUSED and set(codec.decode.recordings) == set(SHAPES)
        ours = np.concatenate(asyncio.run(together(codec, work := mixed_load(20))))
    assert snr_db(ours, np.concatenate(asyncio.run(together(cpu_codec, work)))) > LEAST_DECIBELS
    assert torch.backends.cuda.matmul.fp32_precision == before and torch.backends.cudnn.allow_tf32


def test_the_wait_for_the_card_does_not_spin():
    to_host(ones := torch.ones(8, device="cuda"))
    torch.cuda._sleep(3 * 10**9)  # In cycles.
    wall, own = time.perf_counter(), time.thread_time()
    assert to_host(ones * 2).sum() == 16
    assert time.thread_time() - own < (time.perf_counter() - wall) / 2


@pytest.mark.parametrize("count", [1, 2, 3, 11])
def test_streamed_audio_is_the_library_s_on_a_cpu(count, codec, saved, monkeypatch):
    frames = random_frames(count)
    monkeypatch.setattr(torch, "randn", torch.zeros)
    ours = asyncio.run(decode(codec, frames, [1] * count, seed=None))
    assert snr_db(ours, library_decode(saved[1], frames)) > 90


def test_replays_in_company_give_the_eager_audio_of_each_stream_alone(codec, monkeypatch):
    replayed = asyncio.run(together(codec, work := mixed_load(200)))
    monkeypatch.setattr(codec, "decode", codec.variant.decoder(codec.layers))
    for audio, (frames, _, seed, _) in zip(replayed, work, strict=True):
        assert snr_db(audio, asyncio.run(decode(codec, frames, [len(frames)], seed))) > 90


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
    return orpheus_settings | {
        "tts_engine": "transformers",
        "asr_engine": "none",
        "codec_variant": "float32",
    }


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
        voice = kit.enroll([("Hello world", REFERENCE / "hello.wav")])
        assert kit.speak("Good morning to all of you out there.", voice=voice).duration > 0
