"""Streams of blocks: regrouped, resampled, and mixed into one channel."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.read.source import AudioBlock, check_finite
from speechkit.audio.resample import Resampler
from speechkit.core.speech import Samples

_CORRELATION_RATE = 4000
_MIN_CORRELATED_SAMPLES = 200


def gathered(blocks: Iterable[AudioBlock], seconds: float) -> Iterator[AudioBlock]:
    """The blocks, joined until they last `seconds`, or their rate or channel count changes."""
    for (rate, _), alike in groupby(blocks, _kind):
        waiting, count = [], 0
        for block in alike:
            waiting.append(block.frames)
            if (count := count + len(block.frames)) >= seconds * rate:
                joined, waiting, count = np.concatenate(waiting), [], 0
                yield AudioBlock(joined, rate)
        if count:
            yield AudioBlock(np.concatenate(waiting), rate)


def at_rate(blocks: Iterable[AudioBlock], rate: int) -> Iterator[Samples]:
    """The blocks' frames at one rate, with a column for each channel."""
    for (native, channels), alike in groupby(blocks, _kind):
        resamplers = [Resampler(native, rate) for _ in range(channels)]
        for block in alike:
            pairs = zip(resamplers, block.frames.T, strict=True)
            yield np.array([resampler.push(channel) for resampler, channel in pairs]).T
        yield np.array([resampler.flush() for resampler in resamplers]).T


def _kind(block: AudioBlock) -> tuple[int, int]:
    return block.rate, block.frames.shape[1]


def downmix(
    blocks: Iterable[AudioBlock], opposed: float = -0.5, seconds: float = 1
) -> Iterator[AudioBlock]:
    """The mean of the channels, after inverting any whose correlation is below `opposed`.

    They are judged every so many `seconds`: an edit can join good audio to miswired audio.
    """
    signs = np.ones(0, np.float32)
    for block in gathered(blocks, seconds):
        frames = block.frames
        if frames.shape[1] > 1:
            if len(signs) != frames.shape[1]:
                signs = np.ones(frames.shape[1], np.float32)
            signs = _signs(frames[:: max(1, block.rate // _CORRELATION_RATE)], signs, opposed)
            with np.errstate(over="ignore", invalid="ignore"):
                frames = check_finite(_mean(frames if signs.min() > 0 else frames * signs))[:, None]
        yield AudioBlock(frames, block.rate)


def _mean(frames: Samples) -> Samples:
    # For two channels this is exactly NumPy's mean, and ten times as fast.
    mean: Samples = (frames[:, 0] + frames[:, 1]) / 2 if frames.shape[1] == 2 else frames.mean(1)
    return mean


def _signs(frames: Samples, before: Samples, opposed: float) -> Samples:
    """Each channel follows the louder one that it is most like. If none, it stays as it was."""
    if len(frames) < _MIN_CORRELATED_SAMPLES:
        return before
    channels = np.array(frames.T, np.float64, order="C")
    # The slopes show speech under a hum, and the values show it under hiss.
    alike = np.minimum(_correlations(channels), _correlations(np.diff(channels)))
    order = np.argsort(-channels.var(axis=1), kind="stable")
    signs = before.copy()
    for rank, channel in enumerate(order[1:], 1):
        leader = order[np.abs(alike[channel, order[:rank]]).argmax()]
        if abs(alike[channel, leader]) > -opposed:
            signs[channel] = signs[leader] * np.sign(alike[channel, leader])
    return np.asarray(signs * signs[0], np.float32)


def _correlations(channels: NDArray[np.float64]) -> NDArray[np.float64]:
    centred = channels - channels.mean(axis=1, keepdims=True)
    products = np.einsum("at,bt->ab", centred, centred)
    scale = np.sqrt(products.diagonal()) + 1e-12
    return np.asarray(products / np.outer(scale, scale))
