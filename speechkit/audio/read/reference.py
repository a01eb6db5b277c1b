"""A recording to clone a voice from."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from speechkit.audio.levels import frame_levels
from speechkit.audio.read.blocks import at_rate, downmix
from speechkit.audio.read.decode import AudioReader
from speechkit.audio.read.source import (
    AudioBlock,
    AudioSource,
    EmptySourceError,
    InvalidSamplesError,
)
from speechkit.audio.resample import resample
from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.speech import Samples

MIN_SECONDS = 0.2
_SILENCE_RMS = 10 ** (-60 / 20)
_WINDOW_SECONDS = 0.02
_OPPOSED_CORRELATION = -0.8
"""Spaced microphones stay above this correlation."""
_INVALID = "Reference audio is empty or contains invalid samples."


def read_reference(
    source: AudioSource, sample_rate: int, max_seconds: float
) -> tuple[Samples, list[str]]:
    """The recording in mono at `sample_rate`, and any warnings about it."""
    try:
        with AudioReader(source, max_seconds=max_seconds) as reader:
            native = _read_within(reader, max_seconds)
    except EmptySourceError:
        raise InvalidRequestError("reference audio is empty.") from None
    except InvalidSamplesError:
        raise InvalidRequestError(_INVALID) from None

    if len(native) / reader.sample_rate < MIN_SECONDS:
        raise InvalidRequestError(
            f"The recording is too short ({len(native) * 1000 // reader.sample_rate} ms). "
            f"The minimum is {MIN_SECONDS:g}s, and a few seconds of speech work best."
        )
    if _loudest_rms(native, reader.sample_rate) < _SILENCE_RMS:
        raise InvalidRequestError("No speech in the recording: it is silent.")
    samples = resample(native, reader.sample_rate, sample_rate)
    # Floats near their maximum overflow in the filter.
    if not np.isfinite(samples).all():
        raise InvalidRequestError(_INVALID)
    return samples, reader.warnings


def _read_within(reader: AudioReader, max_seconds: float) -> Samples:
    # The channels are judged once, on the whole clip, so that ordinary stereo is its plain mean.
    mixed = downmix(_within(reader, max_seconds), _OPPOSED_CORRELATION, max_seconds + 1)
    if not (blocks := list(at_rate(mixed, reader.sample_rate))):
        raise InvalidRequestError(_INVALID)
    return np.concatenate(blocks)[:, 0]


def _within(reader: AudioReader, max_seconds: float) -> Iterator[AudioBlock]:
    seconds = Fraction()
    for block in reader.frames():
        seconds += Fraction(len(block.frames), block.rate)
        if float(seconds) > max_seconds:
            length = _length_over(max_seconds, reader.declared_seconds)
            raise LimitError(f"Reference audio is {length}s; max is {max_seconds:g}s.")
        yield block


def _length_over(limit: float, declared_seconds: float | None) -> str:
    """The header's figure, with the fewest decimals that show it to be over the limit."""
    figures = (f"{declared_seconds or 0:.{decimals}f}" for decimals in range(1, 7))
    return next((figure for figure in figures if float(figure) > limit), f"over {limit:g}")


def _loudest_rms(samples: Samples, sample_rate: int) -> float:
    # A DC offset would make a step where zeros fill the last frame, and float32 could overflow.
    centred = samples.astype(np.float64) - samples[-1]
    return float(frame_levels(centred, round(sample_rate * _WINDOW_SECONDS)).max())
