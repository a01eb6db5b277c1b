"""What a run found, and how far to trust it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from speechkit.bench.load_plan import LoadPlan
from speechkit.bench.statistics import Criterion, Step, lowest_failure
from speechkit.bench.target import Target

MAX_LAG_SECONDS = 0.05
REQUESTS_FOR_P99 = 100
OUT_OF_FILES = "out of file descriptors"


@dataclass(frozen=True)
class Report:
    target: Target
    plan: LoadPlan
    criterion: Criterion
    steps: list[Step]
    stopped_by: str | None = None

    @property
    def found_limit(self) -> bool:
        return any(step.failed_on for step in self.steps)

    @property
    def best(self) -> Step | None:
        """The step that held most streams. A pass above a rate that failed is taken for luck."""
        held = [step for step in self.steps if step.rate < lowest_failure(self.steps)]
        return max(held, key=lambda step: step.playing_mean, default=None)

    @property
    def headline(self) -> str:
        best = self.best
        if best is None:
            return "Streams held in real time: none, as the lowest rate failed"
        return (
            f"Streams held in real time: {'' if self.found_limit else 'at least '}"
            f"{best.playing_mean:.1f} (peak {best.playing_peak}), at {best.rate:g} requests/s"
        )

    def warnings(self) -> Iterator[str]:
        for step in self.steps:
            if step.generator_lag > MAX_LAG_SECONDS:
                yield (
                    f"At {step.rate:g} requests/s the load generator itself lagged by "
                    f"{step.generator_lag * 1000:,.0f} ms (p99), which counts against the server. "
                    "Give it a core of its own."
                )
            if OUT_OF_FILES in step.errors:
                yield (
                    f"At {step.rate:g} requests/s the load generator itself ran {OUT_OF_FILES}. "
                    "Raise ulimit -n."
                )
        if self.stopped_by:
            yield f"The run stopped early: the next step might have passed {self.stopped_by}."
        best = self.best
        if best and best.requests < REQUESTS_FOR_P99:
            yield (
                f"The best step had under {REQUESTS_FOR_P99} requests, so its p99 is its slowest "
                "one. Raise --duration."
            )
        if best and best.ramp_seconds > self.plan.duration / 2:
            yield (
                f"Streams last about {best.ramp_seconds:.1f} s, over half a step, so the load "
                "never settled. Raise --duration."
            )

    @property
    def is_cut(self) -> bool:
        """Whether some listed rates did not run. A search may end anywhere, and says "at least"."""
        return bool(self.stopped_by and self.plan.rates)

    def as_json(self) -> dict[str, Any]:
        return {
            "streams_held": self.best.playing_mean if self.best else 0,
            "rate_held": self.best.rate if self.best else None,
            "found_limit": self.found_limit,
            "stopped_by": self.stopped_by,
            "finish_reason": "length" if self.is_cut else "stop",
            "warnings": list(self.warnings()),
            "criterion": asdict(self.criterion),
            "steps": [asdict(step) for step in self.steps],
            "target": {k: v for k, v in asdict(self.target).items() if k != "api_key"},
            "plan": asdict(self.plan),
        }
