"""SNAC's decoder, rearranged to stream without repeating any work.

Tensors are [stream, time, channel], so that most layers are plain matrix products.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from speechkit.models.orpheus.codec.layers import Filter, Layers
from speechkit.models.orpheus.codec.precision import exact_convolution
from speechkit.models.orpheus.vocabulary import CODEBOOK_SIZE, FRAME_SAMPLES, FRAME_TOKENS

FIRST, LENGTH, SEED, HAS_NOISE, CODES = range(5)
"""The columns of a step's inputs, which are integers with a row for each stream: the index of the
step's first frame, the stream's length in frames, its noise, and from there on the codes."""
ENDLESS = 2**40
"""The length of a stream whose end has not come."""


@dataclass(frozen=True)
class StepContext:
    """What the filters share during one step."""

    state: Tensor
    next_state: Tensor
    noise: Tensor
    """[stream, frame, noise_per_frame]."""
    span: Tensor
    """The columns FIRST and LENGTH."""
    is_inside: bool
    """Whether every stream is known to be far from both of its ends."""


RunFilter: TypeAlias = Callable[
    [Filter, Tensor, Tensor | None, StepContext], tuple[Tensor, Tensor | None]
]
"""Takes an input and its gain for noise, and gives the next product's input and addend."""


def plain_filter(
    layer: Filter, x: Tensor, gain: Tensor | None, shared: StepContext
) -> tuple[Tensor, Tensor | None]:
    streams, length, channels = x.shape
    if gain is not None:
        noise = shared.noise.narrow(2, layer.noise_offset or 0, layer.rate)
        x = x.addcmul_(gain, noise.reshape(streams, -1, 1))
    if not shared.is_inside:
        first, end = shared.span[:, :1] * layer.rate, shared.span[:, 1:] * layer.rate
        time = first - layer.delay + torch.arange(length, device=x.device)
        x = x * ((time >= 0) & (time < end))[:, :, None]
    kept = slice(layer.state_offset, layer.state_offset + layer.history * channels)
    x = torch.cat([shared.state[:, kept].view(streams, -1, channels), x], dim=1)
    shared.next_state[:, kept] = x[:, length:].flatten(1)

    middle = x.narrow(1, layer.history // 2, length)
    skip = None if layer.skip_bias is None else middle + layer.skip_bias
    if layer.alpha_before is not None:
        x = snake(layer.alpha_before, x)
    if layer.weight is None:
        return torch.cat([x.narrow(1, tap, length) for tap in range(layer.taps)], dim=2), skip
    # As a channels-last image of height 1, `x` needs no copy.
    image, weight = x[:, None].permute(0, 3, 1, 2), layer.weight.T[:, None]
    weight, groups = (weight[None], 1) if layer.is_last else (weight[:, None], channels)
    weight = weight.contiguous(memory_format=torch.channels_last)
    image = exact_convolution(
        image, weight, layer.bias, (1, 1), (0, 0), (1, layer.dilation), groups
    )
    x = image.permute(0, 2, 3, 1)[:, 0]
    if layer.alpha_after is not None:
        x = snake(layer.alpha_after, x)
    return x.tanh() if layer.is_last else x, skip


def snake(alpha: Tensor, x: Tensor) -> Tensor:
    wave = (x * alpha).sin_().square_()
    return torch.addcmul(x, wave, (alpha + 1e-9).reciprocal(), out=wave)


class StreamingDecoder:
    """Decodes the next frames of several streams at once."""

    def __init__(
        self,
        layers: Layers,
        run_filter: RunFilter = plain_filter,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.layers = layers
        self._run_filter = run_filter
        self._codebooks = layers.codebooks.to(dtype)
        self._products = [product.to(dtype) for product in layers.products]

    @torch.inference_mode()
    def __call__(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Audio [stream, sample] and the next state."""
        layers, streams = self.layers, len(inputs)
        codes = inputs[:, CODES:].view(streams, -1, FRAME_TOKENS)
        noise = _noise(inputs, codes.shape[1], layers.noise_per_frame)
        span = inputs[:, FIRST : LENGTH + 1].contiguous()
        # Asking a GPU would mean waiting for it.
        is_inside = span.is_cpu and all(
            first * FRAME_SAMPLES >= layers.delay and end == ENDLESS for first, end in span.tolist()
        )
        shared = StepContext(state, torch.empty_like(state), noise, span, is_inside)
        x = self._codebooks[codes[:, :, layers.slots] + layers.first_codes].flatten(3)
        skip = None
        for product, layer in zip(self._products, layers.filters, strict=True):
            rows = x.reshape(-1, x.shape[-1])
            if skip is None:
                x = functional.linear(rows, product.matrix, product.bias)
            else:
                x = skip.view(len(rows), -1).addmm_(rows, product.matrix.T)
            x = x.view(streams, -1, product.channels)
            gain = None if product.noise_gain is None else functional.linear(x, product.noise_gain)
            x, skip = self._run_filter(layer, x, gain, shared)
        return x[:, :, 0], shared.next_state


def _noise(inputs: Tensor, frames: int, per_frame: int) -> Tensor:
    """Normal noise by SplitMix64, which depends on the seed and the position, not the grouping."""
    bits = torch.arange(1, frames * per_frame + 1, device=inputs.device)
    bits = bits.add(inputs[:, FIRST, None], alpha=per_frame).mul_(signed(0x9E3779B97F4A7C15))
    bits += inputs[:, SEED, None]
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= (bits >> shift).bitwise_and_(2 ** (64 - shift) - 1)  # torch's shift keeps the sign.
        bits *= signed(factor)
    uniform = (bits >> 40).float().add_(0.5).div_(2**23)
    noise = uniform.erfinv_().mul_(inputs[:, HAS_NOISE, None] * math.sqrt(2))
    return noise.view(len(inputs), frames, per_frame)


def signed(value: int) -> int:
    """The same 64 bits, as torch holds them."""
    return (value + 2**63) % 2**64 - 2**63


def random_step(layers: Layers, streams: int, frames: int, seed: int = 0) -> tuple[Tensor, Tensor]:
    """Inputs and state for checks and timings. It leaves torch's own generator as it was."""
    random = torch.Generator().manual_seed(seed)
    shape = (streams, CODES + frames * FRAME_TOKENS)
    inputs = torch.randint(CODEBOOK_SIZE, shape, generator=random)
    inputs[:, FIRST] = 2 + inputs[:, FIRST] % 4
    inputs[:, LENGTH], inputs[:, HAS_NOISE] = inputs[:, FIRST] + frames, 1
    state = 0.1 * torch.randn(streams, layers.state_size, generator=random)
    return inputs.to(layers.device), state.to(layers.device)
