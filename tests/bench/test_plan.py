from dataclasses import replace

import numpy as np
import pytest

from speechkit.bench.load_plan import LoadPlan
from speechkit.bench.plot import draw
from speechkit.bench.report import OUT_OF_FILES, Report
from speechkit.bench.statistics import Criterion, StreamRecord, summarize
from speechkit.bench.target import Target


def step(rate, holds=True, **changes):
    """Streams of 2 s at even gaps, so twice the rate are playing."""
    dues = np.arange(0, 30, 1 / rate).tolist()
    streams = [StreamRecord(due, [(due, 2)], None if holds else "broken stream") for due in dues]
    return replace(summarize(streams, rate, 30, Criterion()), **changes)


def report(*steps):
    return Report(Target("http://127.0.0.1"), LoadPlan(), Criterion(), list(steps))


def test_arrivals_are_poisson_and_seeded():
    arrivals = list(LoadPlan().arrivals(200))
    assert arrivals == list(LoadPlan().arrivals(200)) != list(LoadPlan(seed=1).arrivals(200))
    gaps = np.diff([due for due, _ in arrivals])
    assert (gaps.mean(), gaps.std()) == pytest.approx((1 / 200, 1 / 200), rel=0.05)
    assert 29.9 < arrivals[-1][0] < 30
    assert {text for _, text in arrivals[: len(LoadPlan.texts)]} == set(LoadPlan.texts)


@pytest.mark.parametrize(
    ("plan", "capacity", "rates"),
    [
        (LoadPlan(start_rate=1), 5.2, [1, 2, 4, 8, 6, 5, 5.5]),
        (LoadPlan(start_rate=1, refine=0), 3, [1, 2, 4]),
        (LoadPlan(start_rate=8), 0, [8, 4, 2, 1]),
        (LoadPlan(rates=(3, 9, 1)), 2, [3, 9, 1]),
    ],
)
def test_the_search_closes_in_and_ends(plan, capacity, rates):
    steps = []
    while rate := plan.next_rate(steps):
        steps.append(step(rate, rate <= capacity))
    assert [step.rate for step in steps] == rates


def test_the_headline_claims_only_what_was_shown():
    assert "time: 4.0 " in report(step(1), step(2), step(4, False), step(8)).headline
    assert "at least 4.0 " in report(step(1), step(2)).headline
    assert "none" in report(step(1, False), step(2)).headline


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"generator_lag": 0.2}, "lagged by 200 ms"),
        ({"errors": {OUT_OF_FILES: 1}}, "ulimit"),
        ({"requests": 99}, "under 100 requests"),
        ({"ramp_seconds": 16}, "never settled"),
    ],
)
def test_a_doubtful_figure_has_a_warning(changes, words):
    (warning,) = report(step(4, **changes)).warnings()
    assert words in warning


def test_the_plot_shows_the_steps_by_rate():
    playing, _, faults = draw(report(step(4, False, first_audio_p99=None), step(1))).axes
    assert playing.lines[0].get_xydata().round(3).tolist() == [[1, 2], [4, 8]]
    assert list(faults.lines[1].get_ydata()) == [0, 100]
