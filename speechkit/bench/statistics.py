"""From the timelines of streams to the figures of a step. Times are seconds from its start."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Annotated

from typer import Option

from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import START_BUFFER_SECONDS

PlayedSpan = tuple[float, float]
ChunkArrival = tuple[float, float]
"""When it arrived, and the seconds of audio in it."""


@dataclass
class StreamRecord:
    due: float
    """When the request was to be sent, so that a late send cannot hide a wait."""
    chunks: list[ChunkArrival] = field(default_factory=list)
    error: str | None = None
    detail: str = ""


def play(chunks: Sequence[ChunkArrival], buffer: float) -> list[PlayedSpan]:
    """Returns when audio plays. Each gap between two spans is an underrun.

    The buffer is a delay and not an amount of audio: waiting for an amount would let a slow
    server take as long as it likes, unseen by either first audio or underruns.
    """
    spans: list[PlayedSpan] = []
    for arrived, seconds in chunks:
        if not spans:
            spans.append((arrived + buffer, arrived + buffer + seconds))
        elif arrived > spans[-1][1]:
            spans.append((arrived, arrived + seconds))
        else:
            spans[-1] = (spans[-1][0], spans[-1][1] + seconds)
    return spans


@dataclass(frozen=True)
class Criterion:
    """What it takes to hold streams in real time. Times are seconds; the rest are shares."""

    buffer: Annotated[float, Option(help="Seconds from first audio to the start of playback.")] = (
        START_BUFFER_SECONDS
    )
    max_first_audio: Annotated[float, Option(help="Seconds allowed at p99.")] = 1.0
    max_underruns: Annotated[float, Option(help="The share of streams that may stall.")] = 0.01
    max_errors: Annotated[float, Option(help="The share of requests that may fail.")] = 0.0

    def __post_init__(self) -> None:
        share = "a share, from 0 to under 1"
        InvalidRequestError.unless(
            [
                ("--buffer", 0 <= self.buffer < math.inf, "0 or more"),
                ("--max-first-audio", 0 < self.max_first_audio < math.inf, "above 0"),
                ("--max-underruns", 0 <= self.max_underruns < 1, share),
                ("--max-errors", 0 <= self.max_errors < 1, share),
            ]
        )

    def __str__(self) -> str:
        return (
            f"p99 of first audio at most {self.max_first_audio * 1000:g} ms, underruns in at most "
            f"{self.max_underruns * 100:g}% of streams with a {self.buffer * 1000:g} ms start "
            f"buffer, errors in at most {self.max_errors * 100:g}%"
        )


@dataclass(frozen=True)
class Step:
    rate: float
    requests: int
    first_audio_p50: float | None
    first_audio_p95: float | None
    first_audio_p99: float | None
    underrun_share: float
    errors: dict[str, int]
    playing_mean: float
    playing_peak: int
    audio_seconds: float
    ramp_seconds: float
    generator_lag: float
    failed_on: list[str]


def percentile(values: Sequence[float], percent: int) -> float | None:
    """Returns the percentile by nearest rank, which is always a value that was measured."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1] if values else None


def mean_at_once(spans: Sequence[PlayedSpan], start: float, end: float) -> float:
    return sum(max(0, min(stop, end) - max(begin, start)) for begin, stop in spans) / (end - start)


def peak_at_once(spans: Sequence[PlayedSpan]) -> int:
    edges = sorted([(start, 1) for start, _ in spans] + [(end, -1) for _, end in spans])
    return max(accumulate(change for _, change in edges), default=0)


def summarize(
    streams: Sequence[StreamRecord],
    rate: float,
    duration: float,
    criterion: Criterion,
    lag: float = 0,
) -> Step:
    played = [stream for stream in streams if stream.chunks]
    waits = [stream.chunks[0][0] - stream.due for stream in played]
    playbacks = [play(stream.chunks, criterion.buffer) for stream in played]
    spans = [span for playback in playbacks for span in playback]
    # A step starts empty, and takes about one stream's life to fill.
    ages = [each[-1][1] - stream.due for stream, each in zip(played, playbacks, strict=True)]
    ramp = percentile(ages, 90) or 0
    p99 = percentile(waits, 99)
    underrun_share = sum(1 for playback in playbacks if len(playback) > 1) / len(streams)
    errors = Counter(stream.error for stream in streams if stream.error)
    faults = {
        "first audio": p99 is None or p99 > criterion.max_first_audio,
        "underruns": underrun_share > criterion.max_underruns,
        "errors": errors.total() / len(streams) > criterion.max_errors,
    }
    return Step(
        rate=rate,
        requests=len(streams),
        first_audio_p50=percentile(waits, 50),
        first_audio_p95=percentile(waits, 95),
        first_audio_p99=p99,
        underrun_share=underrun_share,
        errors=dict(errors),
        playing_mean=mean_at_once(spans, min(ramp, duration / 2), duration),
        playing_peak=peak_at_once(spans),
        audio_seconds=sum(end - start for start, end in spans),
        ramp_seconds=ramp,
        generator_lag=lag,
        failed_on=[name for name, is_fault in faults.items() if is_fault],
    )


def lowest_failure(steps: Sequence[Step]) -> float:
    return min((step.rate for step in steps if step.failed_on), default=math.inf)
