"""speechkit bench"""

import asyncio
import io
import json
from pathlib import Path
from typing import Annotated, Any

from rich.table import Table
from typer import Argument, Exit, Option

from speechkit.bench.load_plan import SENTENCES, LoadPlan, read_texts
from speechkit.bench.report import Report
from speechkit.bench.statistics import Criterion, Step
from speechkit.bench.target import Target
from speechkit.cli.console import EXIT_CUT, console, results_console, warn
from speechkit.cli.flags import Values, field_flags, with_flags
from speechkit.cli.outputs import Kind, Outputs, Overwrite
from speechkit.core.errors import InvalidRequestError
from speechkit.models.device import require


@with_flags(request=field_flags(Target), load=field_flags(LoadPlan), limits=field_flags(Criterion))
def bench(
    *,
    url: Annotated[str, Argument(help="An OpenAI-compatible server, with or without /v1.")],
    request: Values,
    extra: Annotated[str, Option(help="A JSON object of more request fields.")] = "{}",
    texts: Annotated[Path | None, Option(help="A UTF-8 file with one request a line.")] = None,
    rates: Annotated[
        str | None, Option(help="Requests a second, as in 1,2,4. Without it, seek the limit.")
    ] = None,
    load: Values,
    limits: Values,
    json_file: Annotated[Path | None, Option("--json", help="Write the figures here.")] = None,
    plot: Annotated[Path | None, Option(help="Draw them here: .png, .svg or .pdf.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find how many streams a speech server holds in real time."""
    target = Target(url, extra=_parse_extra(extra), **request)
    criterion = Criterion(**limits)
    listed = () if rates is None else _parse_rates(rates)
    plan = LoadPlan(listed, texts=read_texts(texts) if texts else SENTENCES, **load)
    # All that can be refused is refused now, not after minutes of load.
    outputs = Outputs([texts], overwrite)
    for path in filter(None, (json_file, plot)):
        outputs.claim(path, Kind.FIGURES)
    require("aiohttp", "bench")
    from speechkit.bench.load_generator import run_bench

    if plot:
        require("matplotlib", "bench")
        from speechkit.bench.plot import check_plot_path, draw

        check_plot_path(plot)

    console.print(f"Loading {target.speech_url} in steps of {plan.duration:g} s")
    report = asyncio.run(run_bench(target, plan, criterion, _announce))
    _print(report)
    if json_file:
        figures = json.dumps(report.as_json(), indent=2) + "\n"
        outputs.write(json_file, Kind.FIGURES, figures.encode())
    if plot:
        draw(report).savefig(image := io.BytesIO(), format=plot.suffix[1:].lower())
        outputs.write(plot, Kind.FIGURES, image.getvalue())
    if report.is_cut:
        raise Exit(EXIT_CUT)


def _parse_extra(text: str) -> dict[str, Any]:
    try:
        extra = json.loads(text)
    except ValueError as error:
        raise InvalidRequestError(f"--extra is not JSON: {error}.") from None
    if not isinstance(extra, dict):
        raise InvalidRequestError("--extra must be a JSON object.")
    return extra


def _parse_rates(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InvalidRequestError(f"--rates must be numbers, as in 1,2,4, not {text!r}.") from None


def _announce(step: Step) -> None:
    outcome = f"failed on {', '.join(step.failed_on)}" if step.failed_on else "held"
    console.print(f"{step.rate:g} requests/s: {step.playing_mean:.1f} streams, {outcome}")


def _print(report: Report) -> None:
    table = Table(box=None)
    waits = ("First ms\np50", "First ms\np99")
    for name in ("Rate/s", "Sent", *waits, "Underruns", "Errors", "Playing\n(peak)", "Held"):
        table.add_column(name, justify="right")
    steps = sorted(report.steps, key=lambda step: step.rate)
    for step in steps:
        table.add_row(
            f"{step.rate:g}",
            str(step.requests),
            _milliseconds(step.first_audio_p50),
            _milliseconds(step.first_audio_p99),
            f"{step.underrun_share:.1%}",
            str(sum(step.errors.values())),
            f"{step.playing_mean:.1f} ({step.playing_peak})",
            "no" if step.failed_on else "yes",
        )
    results_console.print(table)
    for step in steps:
        if step.errors:
            kinds = ", ".join(f"{kind} ({count})" for kind, count in step.errors.items())
            results_console.print(f"Errors at {step.rate:g} requests/s: {kinds}")
    results_console.print(report.headline, style="bold")
    results_console.print(f"Criterion: {report.criterion}")
    warn(report.warnings())


def _milliseconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1000:,.0f}"
