"""Loudness in LUFS, as ITU-R BS.1770 measures it, and bringing speech to a level."""

from collections.abc import Iterator

import av
import av.filter
import numpy as np

from speechkit.audio.resample import resample
from speechkit.core.speech import Samples

CEILING_DB = -4.0
"""Of true peaks. A lossy codec's overshoot takes up the room between this and -1 dB."""
SILENCE_LUFS = -70.0
MAX_GAIN_DB = 40.0
TOLERANCE_LU = 0.1
LIMITER_PASSES = 5
OVERSAMPLING = 4
_SHORTEST_SECONDS = 0.5
"""The standard measures blocks of 400 ms."""


def measure_loudness(samples: Samples, rate: int) -> float:
    """SILENCE_LUFS if there is nothing to hear."""
    if len(samples) < (shortest := round(_SHORTEST_SECONDS * rate)):
        samples = np.resize(samples, shortest)
    frames = _filtered(samples, rate, "ebur128", "metadata=1")
    readings = [frame.metadata.get("lavfi.r128.I") for frame in frames]
    return float(next(filter(None, reversed(readings)), SILENCE_LUFS))


def levelled(samples: Samples, rate: int, target: float) -> Samples:
    """At `target` LUFS, with its peaks held to CEILING_DB."""
    if (loudness := measure_loudness(samples, rate)) <= SILENCE_LUFS:
        return samples
    fine = resample(samples, rate, OVERSAMPLING * rate)
    gain_db = min(target - loudness, MAX_GAIN_DB)
    if np.abs(fine).max() * _factor(gain_db) <= _factor(CEILING_DB):
        return samples * _factor(gain_db)
    for _ in range(LIMITER_PASSES):  # Limiting lowers the loudness, which more gain makes up for.
        limited = resample(
            _limited(fine * _factor(gain_db), OVERSAMPLING * rate), OVERSAMPLING * rate, rate
        )
        if (shortfall := target - measure_loudness(limited, rate)) < TOLERANCE_LU:
            break
        gain_db = min(gain_db + 1.3 * shortfall, MAX_GAIN_DB)
    return limited


def _limited(samples: Samples, rate: int) -> Samples:
    settings = f"limit={_factor(CEILING_DB)}:attack=3:release=30:level=false:latency=true"
    pieces = [frame.to_ndarray()[0] for frame in _filtered(samples, rate, "alimiter", settings)]
    return np.concatenate(pieces, dtype=np.float32)


def _factor(decibels: float) -> np.float32:
    return np.float32(10 ** (decibels / 20))


def _filtered(samples: Samples, rate: int, name: str, settings: str) -> Iterator[av.AudioFrame]:
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_abuffer(sample_rate=rate, format="flt", layout="mono"),
        graph.add(name, settings),
        graph.add("abuffersink"),
    ).configure()
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    graph.push(frame)
    graph.push(None)
    while True:
        try:
            filtered = graph.pull()
        except av.EOFError:
            return
        assert isinstance(filtered, av.AudioFrame)
        yield filtered
