"""A `Filter` as one Triton kernel, which computes in float32 whatever its tensors hold."""

# Triton reads an annotation as a type of its own, and wants its constants' names in capitals.
# mypy: disable-error-code="no-untyped-def, untyped-decorator"
# ruff: noqa: N803, N806

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language.extra import libdevice

from speechkit.models.orpheus.codec.decoder import StepContext
from speechkit.models.orpheus.codec.layers import Filter

IS_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)
BLOCK_CHANNELS = 64
BLOCK_SAMPLES = 16
INTERPRETED_BLOCK = 2**18
"""A block's size under the interpreter, whose cost is for each block."""


@triton.jit
def _snake(x, alpha):
    if IS_INTERPRETED:  # noqa: SIM108
        wave = tl.sin(x * alpha)
    else:
        wave = libdevice.fast_sinf(x * alpha)
    return x + wave * wave * (1 / (alpha + 1e-9))


@triton.jit
def _input(
    x, gain, noise, kept, row, channel, start, end,
    CHANNELS: tl.constexpr, HISTORY: tl.constexpr, RATE: tl.constexpr, NOISE_STRIDE: tl.constexpr,
):  # fmt: skip
    """These rows of the history followed by the noisy input, which is zero outside the stream."""
    time = row - HISTORY
    is_inside = (time >= start) & (time < end)
    value = tl.load(x + time * CHANNELS + channel, is_inside, 0.0).to(tl.float32)
    if gain is not None:
        strength = tl.load(gain + time * CHANNELS + channel, is_inside, 0.0).to(tl.float32)
        drawn = tl.load(noise + time // RATE * NOISE_STRIDE + time % RATE, is_inside, 0.0)
        value += strength * drawn
    return value + tl.load(kept + row * CHANNELS + channel, row < HISTORY, 0.0)


@triton.jit(do_not_specialize=["length"])
def filter_kernel(
    x, gain, noise, span, state, next_state, out, skip,
    skip_bias, alpha_before, weight, bias, alpha_after, length,
    CHANNELS: tl.constexpr, TAPS: tl.constexpr, DILATION: tl.constexpr, IS_LAST: tl.constexpr,
    RATE: tl.constexpr, DELAY: tl.constexpr, STATE_OFFSET: tl.constexpr, STATE_STRIDE: tl.constexpr,
    NOISE_OFFSET: tl.constexpr, NOISE_STRIDE: tl.constexpr, ROWS: tl.constexpr, WIDTH: tl.constexpr,
):  # fmt: skip
    HISTORY: tl.constexpr = (TAPS - 1) * DILATION
    stream = tl.program_id(2)
    row = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    channel = (tl.program_id(1) * WIDTH + tl.arange(0, WIDTH))[None, :]
    x += stream * length * CHANNELS
    if gain is not None:
        gain += stream * length * CHANNELS
        noise += stream * (length // RATE) * NOISE_STRIDE + NOISE_OFFSET
    state += stream * STATE_STRIDE + STATE_OFFSET
    next_state += stream * STATE_STRIDE + STATE_OFFSET
    first = tl.load(span + 2 * stream) * RATE - DELAY
    start = tl.maximum(-first, 0).to(tl.int32)
    end = tl.load(span + 2 * stream + 1) * RATE - first
    end = tl.maximum(tl.minimum(end, length), 0).to(tl.int32)

    if tl.program_id(0) * ROWS < HISTORY:
        tail = _input(
            x, gain, noise, state, row + length, channel, start, end,
            CHANNELS, HISTORY, RATE, NOISE_STRIDE,
        )  # fmt: skip
        tl.store(next_state + row * CHANNELS + channel, tail, row < HISTORY)

    position, is_wanted = stream * length + row, row < length
    total = tl.zeros((ROWS, WIDTH), tl.float32)
    for tap in tl.static_range(TAPS):
        value = _input(
            x, gain, noise, state, row + tap * DILATION, channel, start, end,
            CHANNELS, HISTORY, RATE, NOISE_STRIDE,
        )  # fmt: skip
        if skip is not None:  # noqa: SIM102
            if tap == TAPS // 2:
                skipped = value + tl.load(skip_bias + channel)
                tl.store(skip + position * CHANNELS + channel, skipped, is_wanted)
        if alpha_before is not None:
            value = _snake(value, tl.load(alpha_before + channel))
        if weight is None:
            tl.store(out + (position * TAPS + tap) * CHANNELS + channel, value, is_wanted)
        else:
            total += value * tl.load(weight + tap * CHANNELS + channel)

    if IS_LAST:
        summed = tl.sum(total, 1)[:, None] + tl.load(bias)
        tl.store(out + position, 2 * tl.sigmoid(2 * summed) - 1, is_wanted)  # This is tanh.
    elif weight is not None:
        total += tl.load(bias + channel)
        if alpha_after is not None:
            total = _snake(total, tl.load(alpha_after + channel))
        tl.store(out + position * CHANNELS + channel, total, is_wanted)


def fused_filter(
    layer: Filter, x: Tensor, gain: Tensor | None, shared: StepContext
) -> tuple[Tensor, Tensor | None]:
    streams, length, channels = x.shape
    if layer.is_last:
        out = x.new_empty(streams, length, 1, dtype=torch.float32)
    else:
        out = x.new_empty(streams, length, channels * (layer.taps if layer.weight is None else 1))
    skip = None if layer.skip_bias is None else torch.empty_like(x)
    reach = max(length, layer.history)
    rows, width = _block(layer, reach)
    kernel: Any = filter_kernel[triton.cdiv(reach, rows), channels // width, streams]
    kernel(
        *(x, gain, shared.noise, shared.span, shared.state, shared.next_state, out, skip),
        *(layer.skip_bias, layer.alpha_before, layer.weight, layer.bias, layer.alpha_after, length),
        *(channels, layer.taps, layer.dilation, layer.is_last, layer.rate, layer.delay),
        *(layer.state_offset, shared.state.stride(0)),
        *(layer.noise_offset or 0, shared.noise.shape[2], rows, width),
    )
    return out, skip


def _block(layer: Filter, reach: int) -> tuple[int, int]:
    """The samples and the channels of one program. The last filter sums all of its channels."""
    widest = INTERPRETED_BLOCK if IS_INTERPRETED else BLOCK_CHANNELS
    width = layer.channels if layer.is_last else math.gcd(layer.channels, widest)
    if IS_INTERPRETED:
        return min(INTERPRETED_BLOCK // width, triton.next_power_of_2(reach)), width
    return BLOCK_SAMPLES, width
