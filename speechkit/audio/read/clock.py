"""Places decoded audio on its container's clock."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from speechkit.audio.read.source import AudioBlock

TOLERANCE_SECONDS = 0.05
"""Timestamps are rounded, and a browser's wander. Within these seconds they are on time."""
_MAX_OVERLAP_SECONDS = 1.0
"""A longer step back is a clock that was reset."""
_LOOK_AHEAD_SECONDS = 10.0
_WARNED_GAP_SECONDS = 600
_QUIET_SHARE = 0.05
_PEAK_HALF_LIFE_SECONDS = 5


class Clock:
    """Follows the timestamps of one part. Its blocks never overlap, and no sound is left out."""

    def __init__(self, start: float, max_seconds: float, warnings: list[str]) -> None:
        self.now = start
        self._max_seconds = max_seconds
        self._warnings = warnings
        self._offset = self._former_offset = start
        self._peak = 0.0
        self._has_warned = False
        self._ahead: deque[AudioBlock] = deque()

    def place(self, blocks: Iterable[AudioBlock]) -> Iterator[tuple[float, AudioBlock]]:
        """Each block, after the seconds of the gap before it."""
        rest = iter(blocks)
        while block := self._ahead.popleft() if self._ahead else next(rest, None):
            gap = 0.0
            if block.time is not None:
                late = self._follow_jump(block.time)
                if late > TOLERANCE_SECONDS:
                    gap = self._lasting(late, block, rest)
                elif late < -TOLERANCE_SECONDS and self._can_drop(block, -late):
                    continue
            if gap > _WARNED_GAP_SECONDS:
                self._warn(f"skip {gap:,.1f}s at {self.now:,.1f}s, and the times follow them.")
            self.now += gap + block.seconds
            yield gap, block

    def _follow_jump(self, time: float) -> float:
        """How late this timestamp is, once any jump that cannot be a gap has been closed."""
        late = time + self._offset - self.now
        if abs(late) <= _MAX_OVERLAP_SECONDS:
            return late
        if abs(time + self._former_offset - self.now) <= TOLERANCE_SECONDS:
            self._offset = self._former_offset
            return 0.0
        if late > 0 and self.now + late < self._max_seconds:
            return late
        way = "back" if late < 0 else "past the longest audio allowed,"
        self._warn(
            f"jump {way} by {abs(late):,.1f}s at {self.now:,.1f}s. "
            "The audio is timed as if it ran on, so later times may differ from a player's."
        )
        self._former_offset, self._offset = self._offset, self._offset - late
        return 0.0

    def _lasting(self, late: float, block: AudioBlock, rest: Iterator[AudioBlock]) -> float:
        """The lateness that the next blocks share. Jitter and a stray timestamp do not last."""
        horizon = min(10 * late, _LOOK_AHEAD_SECONDS)
        elapsed, count = block.seconds, 0
        while elapsed < horizon:
            if count == len(self._ahead):
                if (following := next(rest, None)) is None:
                    break
                self._ahead.append(following)
            following = self._ahead[count]
            if following.time is not None:
                lateness = following.time + self._offset - self.now - elapsed
                if lateness < -_MAX_OVERLAP_SECONDS:
                    break
                if (late := min(late, lateness)) <= TOLERANCE_SECONDS:
                    for index in range(count):
                        self._ahead[index] = self._ahead[index]._replace(time=None)
                    return 0.0
            elapsed, count = elapsed + following.seconds, count + 1
        return late

    def _can_drop(self, block: AudioBlock, excess: float) -> bool:
        """A sound card that runs fast makes more audio than time. Pauses give it back."""
        peak = float(np.abs(block.frames).max())
        self._peak = max(peak, self._peak * 0.5 ** (block.seconds / _PEAK_HALF_LIFE_SECONDS))
        return block.seconds <= excess and peak <= _QUIET_SHARE * self._peak

    def _warn(self, what: str) -> None:
        if not self._has_warned:
            self._warnings.append(f"The file's timestamps {what}")
        self._has_warned = True
