"""Streams of blocks, regrouped and resampled."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from speechkit.audio.read.source import AudioBlock
from speechkit.audio.resample import Resampler
from speechkit.core.speech import Samples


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
