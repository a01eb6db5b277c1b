"""Which requests are sent, and when."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from speechkit.bench.statistics import Step, lowest_failure
from speechkit.core.errors import InvalidRequestError
from speechkit.text.encoding import decode_text

SENTENCES = (
    "Thanks for waiting.",
    "Could you spell your last name for me?",
    "The next train to the airport leaves from platform four.",
    "That is wonderful news, and I am so glad you called!",
    "I have moved your appointment to Thursday morning at half past nine.",
    "Turn left after the bridge, then keep straight on for two miles.",
    "Would you like the receipt by email, or shall I print one?",
    "Rain will clear by early afternoon, leaving a cool and bright evening along the coast.",
    "Whisk the eggs with a pinch of salt, and let the batter rest while the pan warms up.",
    "Nobody in the village could remember who had planted the orchard, but everyone ate from it.",
    "Your parcel left our warehouse this morning. It should reach you before noon tomorrow, "
    "and you will not need to sign for it.",
    "When the tide goes out, the causeway appears for about three hours, which is just long "
    "enough to walk to the island, climb the lighthouse and hurry back.",
)


def read_texts(path: Path) -> tuple[str, ...]:
    lines = decode_text(path.read_bytes(), str(path)).split("\n")
    texts = tuple(line.strip() for line in lines if line.strip())
    if not texts:
        raise InvalidRequestError(f"{path} holds no text. Give one request a line.")
    return texts


@dataclass(frozen=True)
class LoadPlan:
    """Rates are requests a second; times are seconds. Without `rates`, the limit is sought."""

    rates: tuple[float, ...] = ()
    start_rate: Annotated[float, Option(help="Doubled until a step fails.")] = 0.5
    refine: Annotated[int, Option(help="Bisections after the first failure.")] = 3
    duration: Annotated[float, Option(help="Seconds of arrivals in a step.")] = 30.0
    warm_up: Annotated[int, Option(help="Requests before measuring.")] = 3
    timeout: Annotated[float, Option(help="Seconds for one whole reply.")] = 60.0
    max_time: Annotated[float, Option(help="Seconds for the whole run.")] = 900.0
    max_requests: Annotated[int, Option(help="Requests in the whole run.")] = 20_000
    seed: Annotated[int, Option(help="Fixes the arrivals and their texts.")] = 0
    texts: tuple[str, ...] = SENTENCES

    def __post_init__(self) -> None:
        least = self.warm_up * self.timeout + self.longest_step
        InvalidRequestError.unless(
            [
                ("--rates", all(0 < rate < math.inf for rate in self.rates), "above 0"),
                ("--start-rate", 0 < self.start_rate < math.inf, "above 0"),
                ("--refine", self.refine >= 0, "0 or more"),
                ("--duration", 0 < self.duration < math.inf, "above 0"),
                ("--warm-up", self.warm_up >= 0, "0 or more"),
                ("--timeout", 0 < self.timeout < math.inf, "above 0"),
                (
                    "--max-time",
                    least <= self.max_time < math.inf,
                    f"at least {least:g}, which the warm-up and one step may take",
                ),
                ("--max-requests", self.max_requests > self.warm_up, "more than --warm-up"),
            ]
        )

    @property
    def longest_step(self) -> float:
        return self.duration + self.timeout

    def arrivals(self, rate: float) -> Iterator[tuple[float, str]]:
        """Poisson arrivals with their texts. The first is at 0, so that no step is empty."""
        # Two sources, so that other texts leave the times as they were.
        gaps, shuffler = random.Random(self.seed), random.Random(f"texts {self.seed}")
        due = 0.0
        while True:
            # No text repeats in a round, so short and long steps get the same mix of lengths.
            for text in shuffler.sample(self.texts, len(self.texts)):
                yield due, text
                due += gaps.expovariate(rate)
                if due >= self.duration:
                    return

    def next_rate(self, steps: Sequence[Step]) -> float | None:
        """The next listed rate; or double until a step fails, then bisect. None at the end."""
        if self.rates:
            return self.rates[len(steps)] if len(steps) < len(self.rates) else None
        failures = [index for index, step in enumerate(steps) if step.failed_on]
        if not failures:
            return steps[-1].rate * 2 if steps else self.start_rate
        if len(steps) > failures[0] + self.refine:
            return None
        held = max((step.rate for step in steps if not step.failed_on), default=0)
        return (held + lowest_failure(steps)) / 2
