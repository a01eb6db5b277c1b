import asyncio
import json
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from snac import SNAC

from scripts.test_models.orpheus import SNAC_CONFIG
from speechkit.core.errors import SetupError
from speechkit.core.priority import Priority
from speechkit.core.tasks import cancel_and_wait
from speechkit.models.orpheus.codec.cuda_graphs import SHAPES, Replays
from speechkit.models.orpheus.codec.decoder import _noise
from speechkit.models.orpheus.codec.stream import Codec
from speechkit.models.orpheus.vocabulary import SLOTS_BY_LEVEL
from tests.helpers import ROOT, snr_db

pytestmark = pytest.mark.compat


def save_codec(folder, **changes):
    """With biases and Snake frequencies off their defaults, as after training."""
    torch.manual_seed(1)
    model = SNAC(**SNAC_CONFIG | changes).eval()
    for name, weight in model.named_parameters():
        if name.endswith("alpha"):
            weight.data.uniform_(0.5, 2)
    (folder / "config.json").write_text(json.dumps(SNAC_CONFIG | changes))
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return model


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    model = save_codec(folder := tmp_path_factory.mktemp("full"))
    with closing(Codec(folder, "cpu")) as codec:
        yield codec, model


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    save_codec(folder := tmp_path_factory.mktemp("narrow"), decoder_dim=64)
    with closing(Codec(folder, "cpu")) as codec:
        yield codec


def random_frames(count, seed=0):
    return [
        tuple(row) for row in np.random.default_rng(seed).integers(0, 4096, (count, 7)).tolist()
    ]


async def decode(codec, frames, sizes, seed, priority=None):
    pieces, start = [], 0
    with closing(codec.stream(seed, priority)) as stream:
        for size in sizes:
            pieces.append(await stream.push(frames[start : start + size]))
            start += size
        return np.concatenate([*pieces, await stream.finish()])


def library_decode(model, frames):
    table = torch.tensor(frames)
    levels = [table[:, slots].reshape(1, -1) for slots in ([0], [1, 4], [2, 3, 5, 6])]
    with torch.inference_mode():
        return model.decode(levels)[0, 0].numpy()


@pytest.mark.parametrize("count", [1, 2, 3, 11])
def test_it_agrees_with_the_library_without_noise(count, full, monkeypatch):
    codec, model = full
    frames = random_frames(count)
    monkeypatch.setattr(torch, "randn", torch.zeros)
    ours = asyncio.run(decode(codec, frames, [1] * count, seed=None))
    assert snr_db(ours, library_decode(model, frames)) > 90


def test_its_noise_is_as_strong_as_the_library_s(full):
    codec, model = full
    frames = random_frames(8)
    quiet, noisy = (asyncio.run(decode(codec, frames, [8], seed)) for seed in (None, 1))
    assert snr_db(noisy, quiet) == pytest.approx(
        snr_db(library_decode(model, frames), quiet), abs=1
    )


@settings(max_examples=30)
@given(st.lists(st.lists(st.integers(1, 11), min_size=1, max_size=5), min_size=1, max_size=4))
def test_neither_grouping_nor_company_changes_the_audio(narrow, groupings):
    work = [(random_frames(sum(sizes), seed), sizes, seed) for seed, sizes in enumerate(groupings)]

    async def together():
        return await asyncio.gather(*(decode(narrow, *job) for job in work))

    for streamed, (frames, _, seed) in zip(asyncio.run(together()), work, strict=True):
        assert len(streamed) == len(frames) * 2048
        assert snr_db(streamed, asyncio.run(decode(narrow, frames, [len(frames)], seed))) > 90


def test_the_noise_is_white_and_normal_and_differs_by_seed():
    inputs = torch.tensor([[0, 0, seed, 1] for seed in (0, 1, -(2**63))])
    noise = _noise(inputs, 30, 3360).flatten(1).double()
    moments = [float(noise.pow(power).mean()) for power in (1, 2, 4)]
    assert moments == pytest.approx([0, 1, 3], abs=0.05)
    shifted = [noise[0].roll(lag) for lag in (1, 2, 3360)]
    assert (torch.stack([*noise, *shifted]).corrcoef() - torch.eye(6)).abs().max() < 0.015


def test_the_pool_grows_under_running_streams_and_uses_its_rows_again(tmp_path):
    save_codec(tmp_path, decoder_dim=16)
    frames = random_frames(5)

    async def crowd(codec, size):
        async def late(turns):
            for _ in range(turns):
                await decode(codec, frames[:1], [1], 0)
            return await decode(codec, frames, [3, 1, 1], 0)

        return await asyncio.gather(*(late(number % 2) for number in range(size)))

    with closing(Codec(tmp_path, "cpu")) as codec:
        (alone,), rows = asyncio.run(crowd(codec, 1)), len(codec.pool.states)
        for _ in range(3):
            assert min(snr_db(audio, alone) for audio in asyncio.run(crowd(codec, rows + 10))) > 90
        assert len(codec.pool.states) == 2 * rows


def test_a_stream_that_is_dropped_in_mid_step_leaves_nothing_in_its_row(narrow):
    async def after_a_hang_up():
        dropped = asyncio.create_task(decode(narrow, random_frames(40, 1), [8] * 5, 1))
        await decode(narrow, random_frames(3), [3], 0)
        await cancel_and_wait([dropped])
        return await decode(narrow, random_frames(4), [4], 0)

    wanted = asyncio.run(decode(narrow, random_frames(4), [4], 0))
    assert snr_db(asyncio.run(after_a_hang_up()), wanted) > 90


def test_no_convolution_may_use_tf32_and_the_process_keeps_its_setting(narrow):
    allowed, convolve = [], torch._convolution

    def noting(*arguments, **keywords):
        allowed.append(keywords["allow_tf32"] or not torch.backends.cudnn.allow_tf32)
        return convolve(*arguments, **keywords)

    with patch.object(torch, "_convolution", noting), patch("torch.nn.functional.conv1d", None):
        asyncio.run(narrow.encode(np.zeros(2048, np.float32)))
        encoded = len(allowed)
        asyncio.run(decode(narrow, random_frames(1), [1], 0))
    assert 0 < encoded < len(allowed) and not any(allowed)


def test_audio_leaves_with_the_third_frame(narrow):
    async def lengths():
        stream = narrow.stream(0)
        return [len(await stream.push([frame])) for frame in random_frames(4)]

    assert asyncio.run(lengths()) == [0, 0, 3 * 2048 - 4757, 2048]


def test_another_snac_is_refused(tmp_path):
    save_codec(tmp_path, decoder_dim=32, sampling_rate=32000)
    with pytest.raises(SetupError, match="24 kHz"):
        Codec(tmp_path, "cpu")


def rerun(work):
    """Records as a CUDA graph does: each replay overwrites the same outputs."""
    outputs = work()
    return lambda: tuple(old.copy_(new) for old, new in zip(outputs, work(), strict=True))


def test_under_a_mixed_load_every_step_is_replayed_and_gives_the_eager_audio(narrow, tmp_path):
    """Live streams and look-ahead, with backlogs of any length, and ends that fall anywhere."""
    draw, work = np.random.default_rng(0), []
    for seed in range(80):
        sizes = draw.choice([1, 1, 1, 1, 2, 3, 5, 9], draw.integers(1, 7)).tolist()
        work.append((random_frames(sum(sizes), seed), sizes, seed, Priority(seed % 3)))

    async def together(codec):
        return np.concatenate(await asyncio.gather(*(decode(codec, *job) for job in work)))

    replayed, steps = [], []

    def counting(work):
        replay = rerun(work)
        return lambda: replayed.append(1) or replay()

    save_codec(tmp_path, decoder_dim=16)
    with (
        closing(Codec(tmp_path, "cpu")) as eager,
        closing(Codec(tmp_path, "cpu", recorder=counting)) as codec,
    ):
        assert set(codec.decode.recordings) == set(SHAPES)
        replayed.clear()
        replays = codec.decode
        codec.decode = lambda *step: steps.append(step[0].shape[1] // 7) or replays(*step)
        assert snr_db(asyncio.run(together(codec)), asyncio.run(together(eager))) > 90
    assert len(replayed) == len(steps) and set(steps) == {1, 2, 3, 4}


@pytest.mark.parametrize("fault", ["stale", "raises", "slight"])
def test_a_recording_that_differs_or_fails_is_dropped(fault, narrow, caplog, monkeypatch):
    def record(work):
        outputs = work()
        if len(outputs[0]) != 2:
            return rerun(work)
        if fault == "slight":  # One stream is 70 dB from its eager audio.
            return lambda: tuple(each * torch.tensor([[1], [1.0003]]) for each in work())
        return lambda: outputs if fault == "stale" else 1 / 0

    monkeypatch.setattr(
        "speechkit.models.orpheus.codec.cuda_graphs.SHAPES", ((4, 1), (2, 1), (1, 1))
    )
    replays = Replays(narrow.decode, record, narrow.variant.replay_tolerance)
    assert set(replays.recordings) == {(4, 1), (1, 1)}
    assert "stays eager" in caplog.text


def test_recordings_encode_as_in_the_library(full):
    codec, model = full
    samples = np.random.default_rng(0).normal(0, 0.1, 4 * 2048).astype(np.float32)
    frames = np.array(asyncio.run(codec.encode(samples)))
    levels = model.encode(torch.from_numpy(samples)[None, None])
    for codes, slots in zip(levels, SLOTS_BY_LEVEL, strict=True):
        assert frames[:, slots].flatten().tolist() == codes[0].tolist()


def test_the_stream_nearest_to_running_dry_goes_first(narrow, monkeypatch):
    real, deadlines = narrow.steps.submit, []
    monkeypatch.setattr(
        narrow.steps, "submit", lambda s, d, k: deadlines.append(d) or real(s, d, k)
    )

    async def run():
        ahead, fresh = narrow.stream(0), narrow.stream(0)
        later = narrow.stream(0, priority := Priority(9))
        for stream in (ahead, ahead, fresh, later):
            await stream.push(random_frames(8))
        priority.set(0)
        await later.push(random_frames(8))

    asyncio.run(run())
    _, ahead, fresh, later, now_live = deadlines
    assert fresh < ahead < now_live < later


@pytest.mark.parametrize(
    ("rank", "speed", "seconds_later", "is_held"),
    [(0, 1, 0, True), (0, 1, 0.5, False), (0, 4, 0, False), (1, 1, 60, True)],
)
def test_frames_gather_only_while_no_listener_is_about_to_need_them(
    narrow, monkeypatch, rank, speed, seconds_later, is_held
):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("speechkit.models.orpheus.codec.stream.time", clock)

    async def run():
        with closing(narrow.stream(0, Priority(rank), speed)) as stream:
            await stream.push(random_frames(8))
            clock.monotonic = lambda: seconds_later
            return [len(await stream.push(random_frames(1))) // 2048 for _ in range(4)]

    frames = asyncio.run(run())
    assert frames == [0, 0, 0, 4] if is_held else frames[0] == 1


def test_the_codec_loads_on_a_torch_without_torchscript(narrow_codec):
    script = (
        "import sys, torch\n"
        "del torch.jit.script\n"
        "from speechkit.models.orpheus.codec.stream import Codec\n"
        "Codec(sys.argv[1], 'cpu').close()\n"
        "assert not hasattr(torch.jit, 'script')"
    )
    subprocess.run([sys.executable, "-c", script, narrow_codec], cwd=ROOT, check=True)
