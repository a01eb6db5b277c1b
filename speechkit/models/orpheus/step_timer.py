"""Follows how long an engine's steps really take, and so how many streams it carries."""

import math
import time
from dataclasses import dataclass
from typing import Self

import numpy as np

from speechkit.models.orpheus.vocabulary import TOKENS_PER_SECOND

REAL_TIME_STEP_SECONDS = 1 / TOKENS_PER_SECOND
PACE = 0.97
"""The share of a real-time step that a step may take. The rest wins back the wait between parts."""
WINDOW_SECONDS = 0.25
"""Each update takes the mean over this time: three frames of every stream."""
FIRST_SAFE_BATCH = 32
STEEPEST_POWER = 1.5
"""Past the largest batch that has been timed, a step may grow as this power of the batch."""

INITIAL_COVARIANCE = np.array([[0.5, 0.3], [0.3, 0.5]])
"""The covariance of the two terms' logarithms. Each may be out twofold, and mostly both are."""
FORGETTING = 0.001
"""The share of the initial covariance that returns in a window, since the card's load changes."""
WINDOW_VARIANCE = 0.05**2
MAX_INNOVATION = math.log(2)
"""The most that one window counts, so that a stall does not pass for the engine's speed."""


@dataclass(frozen=True)
class StepTime:
    """A step takes `fixed_seconds`, and `stream_seconds` more for each stream in its batch."""

    fixed_seconds: float
    stream_seconds: float

    @classmethod
    def carrying(cls, streams: int) -> Self:
        """A first guess for a device of which only this is known. It may be 0."""
        half = PACE * REAL_TIME_STEP_SECONDS / 2
        return cls(half, half / (streams + 0.5)) if streams else cls(3 * half, half / 20)

    def seconds(self, batch: float) -> float:
        return self.fixed_seconds + batch * self.stream_seconds

    def streams(self, pace: float = 1) -> int:
        """The largest batch in which each stream keeps up with its listener. It may be 0."""
        headroom = pace * REAL_TIME_STEP_SECONDS - self.fixed_seconds
        return max(0, int(headroom / self.stream_seconds))


class StepTimer:
    """A Kalman filter over a StepTime's two terms.

    A small batch tells mostly of the first and a large one of the second, so a quiet hour does
    not undo what a busy one taught. Near the limit the error vanishes, even if the line is bent.
    """

    def __init__(self, guess: StepTime) -> None:
        self.step_time = guess
        self.capacity = guess.streams(PACE)
        """How many streams it keeps in real time. 0 if it has never kept up with even one."""
        self.largest_safe_batch = FIRST_SAFE_BATCH
        """The largest batch that timed steps vouch for. A burst must not fill one that is only
        guessed."""
        self._covariance = INITIAL_COVARIANCE
        self._has_kept_up = False
        self._window_ends = 0.0
        self._seconds = self._steps = self._batches = 0.0

    def note(self, seconds: float, steps: int, batch: float) -> bool:
        """One stream's time for some steps. True if the capacity was estimated anew."""
        now = time.monotonic()
        if not self._steps:
            self._window_ends = now + WINDOW_SECONDS
        self._seconds += seconds
        self._steps += steps
        self._batches += steps * batch
        if now < self._window_ends or not self._seconds:
            return False
        self.observe(self._seconds / self._steps, self._batches / self._steps)
        self._seconds = self._steps = self._batches = 0.0
        return True

    def observe(self, seconds: float, batch: float) -> None:
        """A step of this batch took this long."""
        terms = np.array([self.step_time.fixed_seconds, self.step_time.stream_seconds])
        expected = self.step_time.seconds(batch)
        shares = terms * (1, batch) / expected
        covariance = self._covariance + FORGETTING * (INITIAL_COVARIANCE - self._covariance)
        gain = covariance @ shares / (shares @ covariance @ shares + WINDOW_VARIANCE)
        innovation = min(math.log(seconds / expected), MAX_INNOVATION)
        self._covariance = covariance - np.outer(gain, shares @ covariance)
        self.step_time = StepTime(*(terms * np.exp(gain * innovation)).tolist())
        if (headroom := PACE * REAL_TIME_STEP_SECONDS / seconds) >= 1:
            self._has_kept_up = True
            safe = math.ceil(batch * headroom ** (1 / STEEPEST_POWER))
            self.largest_safe_batch = max(self.largest_safe_batch, safe)
        # A bad spell must not make a GPU pass for a device on which nobody is refused.
        self.capacity = max(self.step_time.streams(PACE), 1 if self._has_kept_up else 0)
