"""SNAC's decoder, rearranged to stream without repeating any work.

Each convolution keeps the end of its input, and so emits as many samples as it is given, a fixed
delay late. Samples before a stream's start and after its end are zeroed, which is the padding of
a whole decode. Every stream thus has state of one shape, and any streams can share a batch.
Tensors are [stream, time, channel], so that most layers are plain matrix products.
"""

from collections.abc import Callable
from typing import Any

import torch
from snac.layers import DecoderBlock, NoiseBlock, ResidualUnit, Snake1d
from torch import Tensor, nn
from torch.nn import functional

from speechkit.core.errors import SetupError
from speechkit.models.orpheus.vocabulary import FRAME_SAMPLES, SLOTS_BY_LEVEL

STEPS_PER_FRAME = len(SLOTS_BY_LEVEL[-1])


class _Pass:
    """What the layers share during one call."""

    def __init__(self, state: Tensor, noise: Tensor, span: Tensor | None) -> None:
        self.state = state
        self.next_state = torch.empty_like(state)
        self.noise = noise
        self._span = span

    def with_history(self, x: Tensor, slot: slice, rate: int, delay: int) -> Tensor:
        """`x` after the samples kept from the last call, and zeroed outside the stream."""
        streams, length, channels = x.shape
        if self._span is not None:
            time = self._span[:, :1] * rate - delay + torch.arange(length, device=x.device)
            x = x * ((time >= 0) & (time < self._span[:, 1:] * rate))[:, :, None]
        joined = torch.cat([self.state[:, slot].view(streams, -1, channels), x], dim=1)
        self.next_state[:, slot] = joined[:, length:].flatten(1)
        return joined


Layer = Callable[[Tensor, _Pass], Tensor]


class StreamingDecoder:
    """Decodes the next frames of several streams at once."""

    def __init__(self, snac: Any) -> None:
        self.state_size = 0
        self.noise_per_frame = 0
        self.delay = 0
        """Samples by which the output lags. While building, in the current layer's samples."""
        self._rate = STEPS_PER_FRAME
        with torch.no_grad():
            self._codebooks = [
                (level.codebook.weight.detach().clone(), _pointwise(level.out_proj), level.stride)
                for level in snac.quantizer.quantizers
            ]
            self._layers = [layer for module in snac.decoder.model for layer in self._build(module)]
        device = self._codebooks[0][0].device
        self._slots = [torch.tensor(slots, device=device) for slots in SLOTS_BY_LEVEL]
        if self._rate != FRAME_SAMPLES:
            raise SetupError(f"The codec gives {self._rate} samples a frame, not {FRAME_SAMPLES}.")

    @torch.inference_mode()
    def __call__(
        self, codes: Tensor, state: Tensor, noise: Tensor, span: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Audio [stream, sample] and the next state, from codes [stream, frame, slot].

        `noise` is [stream, frame, noise_per_frame]. A row of `span` is the index of the first of
        these frames and the stream's length in frames; None says that no stream is near an end.
        """
        levels = [
            project(codebook[codes.index_select(2, slots).flatten(1)]).repeat_interleave(stride, 1)
            for (codebook, project, stride), slots in zip(self._codebooks, self._slots, strict=True)
        ]
        x = levels[0] + levels[1] + levels[2]
        shared = _Pass(state, noise, span)
        for layer in self._layers:
            x = layer(x, shared)
        return x[:, :, 0], shared.next_state

    def _build(self, module: Any) -> list[Layer]:
        if isinstance(module, DecoderBlock):
            return [layer for child in module.block for layer in self._build(child)]
        if isinstance(module, ResidualUnit):
            return [self._residual(*module.block)]
        if isinstance(module, NoiseBlock):
            return [self._noise(module.linear)]
        if isinstance(module, nn.ConvTranspose1d):
            return [self._upsample(module)]
        if isinstance(module, nn.Conv1d) and module.kernel_size[0] > 1:
            history, convolve = self._history(module), _convolution(module)
            return [lambda x, shared: convolve(history(x, shared))]
        stateless: dict[type, Callable[[Any], Callable[[Tensor], Tensor]]] = {
            Snake1d: _snake,
            nn.Conv1d: _pointwise,
            nn.Tanh: lambda _: torch.tanh,
        }
        for kind, make in stateless.items():
            if isinstance(module, kind):
                apply = make(module)
                return [lambda x, _: apply(x)]  # noqa: B023
        raise SetupError(f"The codec has a {type(module).__name__} layer; Orpheus's SNAC has none.")

    def _keep(self, samples: int, channels: int) -> Layer:
        slot = slice(self.state_size, self.state_size + samples * channels)
        self.state_size = slot.stop
        rate, delay = self._rate, self.delay
        return lambda x, shared: shared.with_history(x, slot, rate, delay)

    def _history(self, conv: Any) -> Layer:
        layer = self._keep(2 * conv.padding[0], conv.in_channels)
        self.delay += conv.padding[0]
        return layer

    def _residual(self, first: Any, conv: Any, second: Any, mix: Any) -> Layer:
        history, reach = self._history(conv), conv.padding[0]
        before, convolve, after = _snake(first), _convolution(conv), _snake(second)
        project = _pointwise(mix)

        def layer(x: Tensor, shared: _Pass) -> Tensor:
            x = history(x, shared)
            return project(after(convolve(before(x)))).add_(x[:, reach:-reach])

        return layer

    def _upsample(self, conv: Any) -> Layer:
        # The kernel is two strides long, so each output mixes one input and the input before it.
        stride, channels = conv.stride[0], conv.out_channels
        history = self._keep(1, conv.in_channels)
        halves = conv.weight.permute(0, 2, 1).reshape(conv.in_channels, 2, stride * channels)
        project = _linear(torch.cat([halves[:, 1], halves[:, 0]]).T, conv.bias.repeat(stride))
        self._rate *= stride
        self.delay = self.delay * stride + conv.padding[0]

        def layer(x: Tensor, shared: _Pass) -> Tensor:
            x = history(x, shared)
            return project(torch.cat([x[:, :-1], x[:, 1:]], dim=2)).view(len(x), -1, channels)

        return layer

    def _noise(self, conv: Any) -> Layer:
        columns = slice(self.noise_per_frame, self.noise_per_frame + self._rate)
        self.noise_per_frame = columns.stop
        gain = _pointwise(conv)
        return lambda x, shared: x.addcmul_(
            gain(x), shared.noise[:, :, columns].reshape(len(x), -1, 1)
        )


def _snake(module: Any) -> Callable[[Tensor], Tensor]:
    alpha = module.alpha.detach().flatten().clone()
    inverse = (alpha + 1e-9).reciprocal()

    def apply(x: Tensor) -> Tensor:
        wave = (x * alpha).sin_().square_()
        return torch.addcmul(x, wave, inverse, out=wave)

    return apply


def _linear(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    weight = weight.detach().contiguous()
    return lambda x: functional.linear(x, weight, bias)


def _pointwise(conv: Any) -> Callable[[Tensor], Tensor]:
    return _linear(conv.weight[:, :, 0], conv.bias)


def _convolution(conv: Any) -> Callable[[Tensor], Tensor]:
    """An unpadded convolution. As a channels-last image of height 1, `x` needs no copy."""
    weight = conv.weight.detach()[:, :, None].contiguous(memory_format=torch.channels_last)
    bias, dilation, groups = conv.bias, (1, conv.dilation[0]), conv.groups

    def apply(x: Tensor) -> Tensor:
        image = x[:, None].permute(0, 3, 1, 2)
        image = functional.conv2d(image, weight, bias, dilation=dilation, groups=groups)
        return image.permute(0, 2, 3, 1)[:, 0]

    return apply
