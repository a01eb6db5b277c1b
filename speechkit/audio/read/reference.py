"""A recording to clone a voice from."""

import numpy as np

from speechkit.audio.read.decode import AudioReader
from speechkit.audio.read.source import AudioSource, EmptySourceError, InvalidSamplesError
from speechkit.audio.resample import resample
from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.speech import Samples

MIN_SECONDS = 0.2
_SILENCE_RMS = 10 ** (-60 / 20)
_WINDOW_SECONDS = 0.02
_INVALID = "Reference audio is empty or contains invalid samples."


def read_reference(
    source: AudioSource, sample_rate: int, max_seconds: float
) -> tuple[Samples, list[str]]:
    """The recording in mono at `sample_rate`, and any warnings about it."""
    try:
        with AudioReader(source) as reader:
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
        raise InvalidRequestError(
            "No speech in the recording: it is silent. If it plays with sound, its channels "
            "may be of opposite polarity, which cancel when mixed; send one channel."
        )
    samples = resample(native, reader.sample_rate, sample_rate)
    # Floats near their maximum overflow in the filter.
    if not np.isfinite(samples).all():
        raise InvalidRequestError(_INVALID)
    return samples, reader.warnings


def _read_within(reader: AudioReader, max_seconds: float) -> Samples:
    blocks = []
    count = 0
    for block in reader.blocks():
        count += len(block)
        if count / reader.sample_rate > max_seconds:
            length = _length_over(max_seconds, reader.declared_seconds)
            raise LimitError(f"Reference audio is {length}s; max is {max_seconds:g}s.")
        blocks.append(block)
    if not blocks:
        raise InvalidRequestError(_INVALID)
    return np.concatenate(blocks)


def _length_over(limit: float, declared_seconds: float | None) -> str:
    """The header's figure, with the fewest decimals that show it to be over the limit."""
    figures = (f"{declared_seconds or 0:.{decimals}f}" for decimals in range(1, 7))
    return next((figure for figure in figures if float(figure) > limit), f"over {limit:g}")


def _loudest_rms(samples: Samples, sample_rate: int) -> float:
    size = round(sample_rate * _WINDOW_SECONDS)
    windows = np.pad(samples, (0, -len(samples) % size), mode="edge").reshape(-1, size)
    # The deviation is the level without each window's DC offset.
    return float(windows.std(axis=1, dtype=np.float64).max())
