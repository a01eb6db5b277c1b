"""The fused kernel and the choice of a variant, without a GPU.

Triton decides whether to interpret when it is imported, so `interpreted` runs in a new process.
"""

import asyncio
import logging
import os
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import pytest
import torch

from scripts.test_models.orpheus import write_codec
from speechkit import EndpointHandler
from speechkit.audio.pcm import from_pcm16
from speechkit.models.orpheus.codec import variants
from speechkit.models.orpheus.codec.decoder import StreamingDecoder, plain_filter, random_step
from speechkit.models.orpheus.codec.layers import Layers
from speechkit.models.orpheus.codec.stream import Codec
from speechkit.models.orpheus.codec.variants import FUSED, PLAIN, Variant, choose_variant
from speechkit.server.run import in_background
from tests.helpers import eventually, heard, snr_db
from tests.orpheus.test_codec import decode, random_frames, save_codec

pytestmark = pytest.mark.compat
ROOT = Path(__file__).parents[2]


def interpreted(check, *arguments):
    call = f"from tests.orpheus.test_fused_codec import *; {check.__name__}(*sys.argv[1:])"
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    command = [sys.executable, "-c", call, *map(str, arguments)]
    run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-4000:]


def check_the_kernel(folder):
    from speechkit.models.orpheus.codec import kernel

    save_codec(folder := Path(folder), decoder_dim=32)
    work = [(random_frames(sum(s), n), s, n) for n, s in enumerate(([1], [3, 1], [3, 1, 2]))]

    async def together(codec):
        return await asyncio.gather(*(decode(codec, *job) for job in work))

    with closing(Codec(folder, "cpu", "plain")) as plain:
        wanted = [asyncio.run(decode(plain, frames, [len(frames)], n)) for frames, _, n in work]
    with closing(Codec(folder, "cpu", "float32")) as fused:
        assert fused.variant.name == "float32"
        assert min(map(snr_db, asyncio.run(together(fused)), wanted)) > 100
    assert 45 < variants.decibels(fused.layers, FUSED[2]) < 90

    # As on a GPU, the early filters' history and channels now span several programs.
    def small_blocks(layer, reach, large=kernel._block):
        return (16, layer.channels // 2) if layer.rate == 32 else large(layer, reach)

    kernel._block = small_blocks
    step = random_step(fused.layers, 2, 1)
    for ours, theirs in zip(fused.decode(*step), plain.decode(*step), strict=True):
        assert snr_db(ours.flatten().numpy(), theirs.flatten().numpy()) > 100


@pytest.mark.slow
def test_the_kernel_streams_the_plain_decoder_s_whole_audio(tmp_path):
    interpreted(check_the_kernel, tmp_path)


def check_the_handler_and_the_server(model, codec):
    settings = {"codec_model": codec, "dtype": "float32", "asr_engine": "none"}
    arguments = {"kv_cache_memory_bytes": 2**28}
    with closing(EndpointHandler(model, tts_engine="vllm", vllm_args=arguments, **settings)) as own:
        orpheus = own.kit.runtime.catalog.loaded_synthesizer
        assert orpheus.codec.variant in FUSED
        request = {"inputs": "Hi", "parameters": {"seed": 1, "voice": "A"}}
        fused = heard(own(request))
        with in_background(own.kit) as url:
            eventually(lambda: httpx.get(f"{url}/health").is_success)
            body = {"input": "Hi", "voice": "A", "seed": 1, "response_format": "pcm"}
            streamed = httpx.post(f"{url}/v1/audio/speech", json=body, timeout=120).content
        orpheus.codec.decode = PLAIN.decoder(orpheus.codec.layers)
        plain = heard(own(request))
    assert len(plain) == len("A: Hi") * 2048
    assert snr_db(fused, plain) > 55 and snr_db(from_pcm16(streamed), plain) > 55


@pytest.mark.vllm
@pytest.mark.compat(only=True)
def test_the_handler_and_the_server_speak_through_it_on_vllm(tiny_orpheus, tmp_path):
    write_codec(tmp_path, decoder_dim=16, encoder_dim=2)  # The interpreter is slow.
    interpreted(check_the_handler_and_the_server, tiny_orpheus, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("capability", "dtype"), [(90, torch.float16), (80, torch.float32)])
def test_each_kind_of_filter_compiles_for_a_gpu(capability, dtype, tmp_path, monkeypatch):
    from triton import compile
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from speechkit.models.orpheus.codec import kernel

    function, compiled = kernel.filter_kernel, {}
    types = {torch.float16: "*fp16", torch.float32: "*fp32", torch.int64: "*i64"}

    def compile_once(*arguments):
        if (kind := tuple(each is None for each in arguments)) not in compiled:
            given = dict(zip(function.arg_names, arguments, strict=True))
            signature = {name: types[v.dtype] for name, v in given.items() if torch.is_tensor(v)}
            signature["length"] = "i32"
            constants = {name: value for name, value in given.items() if name not in signature}
            signature = {name: signature.get(name, "constexpr") for name in given}
            source = ASTSource(function, signature, constants)
            compiled[kind] = compile(source, target=GPUTarget("cuda", capability, 32))

    class Launcher:
        def __getitem__(self, _):
            return compile_once

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(kernel, "filter_kernel", Launcher())
    layers = Layers(save_codec(tmp_path))
    StreamingDecoder(layers, kernel.fused_filter, dtype)(*random_step(layers, 1, 1))
    assert len(compiled) == 5 and all(each.asm["cubin"] for each in compiled.values())


@pytest.fixture
def choose(tmp_path, monkeypatch, caplog):
    """Chooses among plain decoders with these errors, of which float16 is the faster."""
    layers, timed = Layers(save_codec(tmp_path, decoder_dim=16)), []
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def flawed(error, layer, *arguments):
        if isinstance(error, Exception):
            raise error
        out, skip = plain_filter(layer, *arguments)
        return out * (1 + error * layer.is_last), skip

    def frame_seconds(layers, variant, shape, real=variants.frame_seconds):
        timed.append(variant.name)
        real(layers, variant, shape)
        return variant.dtype.itemsize

    def choose(asked="auto", **errors):
        def decoder(variant, layers):
            return StreamingDecoder(layers, partial(flawed, errors.get(variant.name, 0)))

        monkeypatch.setattr(Variant, "decoder", decoder)
        return choose_variant(layers, asked).name

    monkeypatch.setattr(variants, "frame_seconds", frame_seconds)
    choose.timed = timed
    return choose


def test_the_fastest_that_is_close_enough_serves_and_only_its_timing_is_cached(choose, caplog):
    assert choose(float16=0.0009) == "float16"
    assert choose(float16=0.0011) == "float32"
    assert "float16 reaches 59.2 dB" in caplog.text
    assert choose(float16=np.nan, float32=0.1) == "plain"
    assert "plain decoder: float16 reaches 0.0 dB" in caplog.text
    assert choose.timed == ["float32", "float16"]


def test_a_missing_compiler_is_logged_and_not_remembered(choose, caplog):
    missing = RuntimeError("Failed to find C compiler.")
    assert choose(float16=missing, float32=missing) == "plain"
    assert "plain decoder: float32 failed with Failed to find C compiler" in caplog.text
    assert choose() == "float16"


def test_a_variant_that_is_asked_for_must_pass_too(choose, caplog):
    assert (choose("float32"), choose("plain")) == ("float32", "plain")
    assert choose("float16", float16=0.01) == choose("tf32") == "plain"
    assert "no TF32" in caplog.text and not choose.timed


def test_it_needs_no_cache_and_says_when_triton_is_missing(choose, caplog, monkeypatch, tmp_path):
    (tmp_path / "cache").touch()
    assert choose() == "float16"
    monkeypatch.setattr(variants, "find_spec", lambda _: None)
    assert choose() == "plain" and "Triton is not installed" in caplog.text
