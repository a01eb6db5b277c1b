"""A report as a picture."""

import math
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from speechkit.bench.report import Report
from speechkit.core.errors import InvalidRequestError


def check_plot_path(path: Path) -> None:
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InvalidRequestError(f"--plot must name an image, such as .png or .svg, not {path}.")


def draw(report: Report) -> Figure:
    steps = sorted(report.steps, key=lambda step: step.rate)
    rates, criterion = [step.rate for step in steps], report.criterion
    figure = Figure(figsize=(8, 8), dpi=120, layout="constrained")
    playing, waits, faults = figure.subplots(3, sharex=True)
    figure.suptitle(report.headline)
    playing.set_title(str(criterion), fontsize="small")

    playing.plot(rates, [step.playing_mean for step in steps], "o-", label="mean")
    playing.plot(rates, [step.playing_peak for step in steps], "s-", label="peak")
    playing.set_ylabel("Streams playing at once")

    waits.plot(rates, [_milliseconds(step.first_audio_p50) for step in steps], "o-", label="p50")
    waits.plot(rates, [_milliseconds(step.first_audio_p99) for step in steps], "s-", label="p99")
    waits.axhline(criterion.max_first_audio * 1000, color="C1", linestyle=":", label="p99 limit")
    waits.set_ylabel("First audio (ms)")

    errors = [100 * sum(step.errors.values()) / step.requests for step in steps]
    faults.plot(rates, [100 * step.underrun_share for step in steps], "o-", label="underruns")
    faults.plot(rates, errors, "s-", label="errors")
    faults.set_ylabel("Share of streams (%)")
    faults.set_xlabel("Requests a second")

    for axes in (playing, waits, faults):
        if report.best:
            axes.axvline(report.best.rate, color="C2", linestyle="--", label="most held")
        top = max(axes.get_ylim()[1], 1)
        axes.set_ylim(-0.04 * top, top)
        axes.grid(alpha=0.3)
        axes.legend()
    return figure


def _milliseconds(seconds: float | None) -> float:
    return math.nan if seconds is None else seconds * 1000
