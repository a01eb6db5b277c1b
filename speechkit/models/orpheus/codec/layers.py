"""SNAC's decoder, described as matrix products and the work between them.

The plain decoder and the fused kernel both run this description. Each convolution keeps the end
of its input, and so emits as many samples as it is given, a fixed delay late. Samples before a
stream's start and after its end are zeroed, which is the padding of a whole decode. Every stream
thus has state of one shape, and any streams can share a batch.
"""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from speechkit.core.errors import SetupError
from speechkit.models.orpheus.codec.snac_library import (
    DecoderBlock,
    NoiseBlock,
    ResidualUnit,
    Snake1d,
)
from speechkit.models.orpheus.vocabulary import CODEBOOK_SIZE, FRAME_SAMPLES, SLOTS_BY_LEVEL

STEPS_PER_FRAME = len(SLOTS_BY_LEVEL[-1])


@dataclass(frozen=True)
class Filter:
    """All that lies between two matrix products, in the order of its fields."""

    channels: int
    rate: int
    """The filter's samples in a frame."""
    delay: int
    """How far the filter's input lags, in its own samples."""
    noise_offset: int | None
    """Where its noise starts among a frame's, if the input has a gain for noise."""
    state_offset: int
    """Where its history starts in a stream's state."""
    taps: int
    dilation: int = 1
    skip_bias: Tensor | None = None
    """The bias of a residual connection: it and the middle tap are added to the next product."""
    alpha_before: Tensor | None = None
    """The frequencies of a Snake activation."""
    weight: Tensor | None = None
    """[tap, channel], of a depthwise convolution. Without it, the taps are put side by side."""
    is_last: bool = False
    """The channels are summed, and the result ends in tanh."""
    bias: Tensor | None = None
    alpha_after: Tensor | None = None

    @property
    def history(self) -> int:
        return (self.taps - 1) * self.dilation


@dataclass(frozen=True)
class Product:
    matrix: Tensor
    """[output, input]."""
    bias: Tensor | None
    channels: int
    """The result's channels. An upsampling step's row holds several samples."""
    noise_gain: Tensor | None = None
    """The matrix that gives the strength of the noise that the next filter adds."""

    def to(self, dtype: torch.dtype) -> "Product":
        bias, gain = (
            None if each is None else each.to(dtype) for each in (self.bias, self.noise_gain)
        )
        return Product(self.matrix.to(dtype).contiguous(), bias, self.channels, gain)


class Layers:
    """A lookup in the codebooks, and then a product and a filter in turn."""

    @torch.no_grad()
    def __init__(self, snac: Any) -> None:
        levels = snac.quantizer.quantizers
        self.codebooks = torch.cat([level.codebook.weight for level in levels])
        self.device = self.codebooks.device
        steps = range(STEPS_PER_FRAME)
        slots = [[row[s * len(row) // len(steps)] for row in SLOTS_BY_LEVEL] for s in steps]
        self.slots = torch.tensor(slots, device=self.device)
        """[step, level]: the slot of a frame that holds each code."""
        self.first_codes = torch.arange(len(levels), device=self.device) * CODEBOOK_SIZE
        # The levels' projections add up, so together they are one product.
        matrix = torch.cat([level.out_proj.weight[:, :, 0] for level in levels], dim=1)
        bias = torch.stack([level.out_proj.bias for level in levels]).sum(0)
        self.products = [Product(matrix, bias, len(matrix))]
        self.filters: list[Filter] = []
        self.state_size = self.noise_per_frame = 0
        self.delay = 0
        """Samples by which the output lags. While building, in the current layer's samples."""
        self._rate = STEPS_PER_FRAME
        self._noise_offset: int | None = None
        self._alpha: Tensor | None = None
        for module in snac.decoder.model:
            self._add(module)
        if self._rate != FRAME_SAMPLES:
            raise SetupError(f"The codec gives {self._rate} samples a frame, not {FRAME_SAMPLES}.")

    def _add(self, module: Any) -> None:
        if isinstance(module, DecoderBlock):
            for child in module.block:
                self._add(child)
        elif isinstance(module, Snake1d):
            self._alpha = module.alpha.flatten()
        elif isinstance(module, ResidualUnit):
            first, conv, second, mix = module.block
            self._add(first)
            self._convolve(conv, alpha_after=second.alpha.flatten(), skip_bias=mix.bias)
            self.products.append(Product(mix.weight[:, :, 0], None, mix.out_channels))
        elif isinstance(module, NoiseBlock):
            gain = module.linear.weight[:, :, 0]
            self.products[-1] = replace(self.products[-1], noise_gain=gain)
            self._noise_offset = self.noise_per_frame
            self.noise_per_frame += self._rate
        elif isinstance(module, nn.ConvTranspose1d):
            self._upsample(module)
        elif isinstance(module, nn.Conv1d) and module.kernel_size[0] == 1:
            self.products.append(Product(module.weight[:, :, 0], module.bias, module.out_channels))
        elif isinstance(module, nn.Conv1d):
            self._convolve(module, is_last=module.out_channels == 1)
        elif not (isinstance(module, nn.Tanh) and self.filters[-1].is_last):
            name = type(module).__name__
            raise SetupError(f"The codec has a {name} layer; Orpheus's SNAC has none.")

    def _convolve(self, conv: Any, **fields: Any) -> None:
        if conv.groups != conv.out_channels:
            raise SetupError("The codec's convolutions are not depthwise, as Orpheus's SNAC's are.")
        weight = conv.weight.flatten(0, 1).T.contiguous()
        fields |= {"weight": weight, "bias": conv.bias, "dilation": conv.dilation[0]}
        self._filter(conv.in_channels, taps=len(weight), **fields)
        self.delay += conv.padding[0]

    def _upsample(self, conv: Any) -> None:
        # The kernel is two strides long, so each output mixes one input and the input before it.
        stride, channels = conv.stride[0], conv.out_channels
        self._filter(conv.in_channels, taps=2)
        halves = conv.weight.permute(0, 2, 1).reshape(conv.in_channels, 2, stride * channels)
        matrix = torch.cat([halves[:, 1], halves[:, 0]]).T
        self.products.append(Product(matrix, conv.bias.repeat(stride), channels))
        self._rate *= stride
        self.delay = self.delay * stride + conv.padding[0]

    def _filter(self, channels: int, **fields: Any) -> None:
        position = (self._rate, self.delay, self._noise_offset, self.state_size)
        self.filters.append(
            added := Filter(channels, *position, alpha_before=self._alpha, **fields)
        )
        self.state_size += added.history * channels
        self._noise_offset = self._alpha = None
