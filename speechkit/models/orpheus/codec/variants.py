"""Chooses a decoder on the loaded weights: the fastest fused one that sounds like the plain one."""

import hashlib
import json
import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor

from speechkit.core.errors import SetupError, describe
from speechkit.models.checkpoints.cache import cached_folder
from speechkit.models.device import runs_triton
from speechkit.models.orpheus.codec.cuda_graphs import SHAPES, cuda_recorder
from speechkit.models.orpheus.codec.decoder import (
    CODES,
    FIRST,
    LENGTH,
    StreamingDecoder,
    random_step,
)
from speechkit.models.orpheus.codec.layers import Layers
from speechkit.models.orpheus.codec.precision import matrix_products
from speechkit.models.orpheus.vocabulary import FRAME_SAMPLES, FRAME_TOKENS

logger = logging.getLogger(__name__)

LEAST_DECIBELS = 60.0
"""The least signal-to-error ratio of a variant. Such an error is a thousandth of the signal."""
GPU_CHECK = (8, (3, 1, 4, 2, 1, 4, 1))
INTERPRETED_CHECK = (1, (3, 1, 2))
"""The streams of the comparison, and the frames in each of its steps."""
TIMED_STEPS = 10


@dataclass(frozen=True)
class Variant:
    name: str
    dtype: torch.dtype = torch.float32
    in_tf32: bool = False

    @property
    def replay_tolerance(self) -> float:
        """A graph may round in another order. Two decodings that both pass differ by under 2e-3."""
        return 2e-3 if self.in_tf32 or self.dtype != torch.float32 else 1e-4

    def decoder(self, layers: Layers) -> StreamingDecoder:
        if self == PLAIN:
            return StreamingDecoder(layers)
        from speechkit.models.orpheus.codec.kernel import fused_filter

        return StreamingDecoder(layers, fused_filter, self.dtype)


PLAIN = Variant("plain")
FUSED = (Variant("float32"), Variant("tf32", in_tf32=True), Variant("float16", torch.float16))


def choose_variant(layers: Layers, asked: str = "auto") -> Variant:
    """The fastest variant that passes a comparison with the plain decoder. Only times are
    cached."""
    on_gpu = layers.device.type == "cuda"
    if asked == PLAIN.name:
        return PLAIN
    if not runs_triton(layers.device.type):
        return PLAIN if asked == "auto" else _plain_because("the fused one needs a CUDA GPU")
    if find_spec("triton") is None:
        return _plain_because("Triton is not installed")
    has_tf32 = on_gpu and torch.cuda.get_device_capability(layers.device)[0] >= 8
    candidates = [v for v in FUSED if asked in ("auto", v.name) and (has_tf32 or not v.in_tf32)]
    faults = [] if candidates else ["this device has no TF32"]
    for variant in _fastest_first(layers, candidates):
        try:
            measured = decibels(layers, variant)
        except Exception as error:
            faults.append(f"{variant.name} failed with {describe(error)}")
            continue
        if measured > LEAST_DECIBELS:
            passed_over = "".join(f" Faster, but not used: {fault}." for fault in faults)
            logger.info(
                "The codec is fused, in %s: %.0f dB from the plain decoder.%s",
                *(variant.name, measured, passed_over),
            )
            return variant
        faults.append(f"{variant.name} reaches {measured:.1f} dB, and {LEAST_DECIBELS:g} is needed")
    return _plain_because("; ".join(faults))


def decibels(layers: Layers, variant: Variant) -> float:
    """The worst signal-to-error ratio of a few streams, against the plain decoder's whole audio."""
    streams, steps = GPU_CHECK if layers.device.type == "cuda" else INTERPRETED_CHECK
    inputs, _ = random_step(layers, streams, sum(steps))
    inputs[:, LENGTH] = sum(steps) - math.ceil(layers.delay / FRAME_SAMPLES)
    wanted = _decoded(layers, PLAIN, inputs, [sum(steps)])
    error = _decoded(layers, variant, inputs, steps) - wanted
    ratios = wanted.square().sum(1) / error.square().sum(1)
    return float(10 * ratios.nan_to_num(nan=1.0).min().log10())


def frame_seconds(layers: Layers, variant: Variant, shape: tuple[int, int]) -> float:
    """The time for one frame, in a step of these streams and frames, run as it would be served."""
    on_gpu = layers.device.type == "cuda"
    work = partial(variant.decoder(layers), *random_step(layers, *shape))
    with matrix_products(variant.in_tf32):
        step = cuda_recorder()(work) if on_gpu else work

    def timed() -> float:
        start = time.perf_counter()
        step()[0][0, 0].item()  # Reading a sample waits for the device.
        return time.perf_counter() - start

    return min(timed() for _ in range(TIMED_STEPS if on_gpu else 1)) / math.prod(shape)


def _decoded(layers: Layers, variant: Variant, inputs: Tensor, steps: Sequence[int]) -> Tensor:
    decoder, pieces, header = variant.decoder(layers), [], inputs[:, :CODES].clone()
    state = torch.zeros(len(inputs), layers.state_size, device=layers.device)
    header[:, FIRST] = 0
    with matrix_products(variant.in_tf32):
        for codes in torch.split(inputs[:, CODES:], [FRAME_TOKENS * n for n in steps], dim=1):
            audio, state = decoder(torch.cat([header, codes], dim=1), state)
            pieces.append(audio)
            header[:, FIRST] += codes.shape[1] // FRAME_TOKENS
    end = layers.delay + int(inputs[0, LENGTH]) * FRAME_SAMPLES
    return torch.cat(pieces, dim=1)[:, layers.delay : end]


def _fastest_first(layers: Layers, variants: list[Variant]) -> list[Variant]:
    if len(variants) < 2:
        return variants
    shape = max(SHAPES) if layers.device.type == "cuda" else (1, 1)
    seconds: dict[str, float] = {}

    def measure() -> None:
        for variant in variants:
            with suppress(Exception):  # The comparison fails too, and reports why.
                seconds[variant.name] = frame_seconds(layers, variant, shape)

    def write(folder: Path) -> None:
        measure()
        if len(seconds) < len(variants):
            raise SetupError("A compiler may be there at the next start, so this is not kept.")
        (folder / "seconds.json").write_text(json.dumps(seconds))

    try:
        folder = cached_folder("codec", [*_identity(layers)], write)
        seconds = json.loads((folder / "seconds.json").read_bytes())
    except (SetupError, OSError, ValueError):  # The cache only saves time.
        if not seconds:
            measure()
    return sorted(variants, key=lambda variant: seconds.get(variant.name, math.inf))


def _identity(layers: Layers) -> Iterator[object]:
    """What the times depend on."""
    yield torch.cuda.get_device_name(layers.device) if layers.device.type == "cuda" else "cpu"
    yield str(torch.__version__)
    yield [[*product.matrix.shape] for product in layers.products]
    for name in ("decoder.py", "kernel.py"):
        yield hashlib.sha256(Path(__file__).with_name(name).read_bytes()).hexdigest()


def _plain_because(reason: str) -> Variant:
    logger.warning("The codec uses its plain decoder: %s.", reason.rstrip("."))
    return PLAIN
