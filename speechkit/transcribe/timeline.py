"""A recording in stretches that sit on the file's own clock."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import numpy as np

from speechkit.audio.read.source import AudioBlock
from speechkit.audio.vad import FRAME_SECONDS

LONG_GAP_SECONDS = 10
"""A shorter gap is filled with silence. A longer one is skipped, and so costs nothing."""
_LEAD_IN_SECONDS = 1


def stretches(
    timeline: Iterable[tuple[float, AudioBlock]], on_progress: Callable[[float, float], None]
) -> Iterator[tuple[int, Iterator[AudioBlock]]]:
    """The first frame and the blocks of each stretch between long gaps.

    `on_progress` gets the seconds so far, and how many of them were gaps.
    """
    for first_frame, placed in groupby(_placed(timeline, on_progress), lambda pair: pair[0]):
        yield first_frame, (block for _, block in placed)


def _placed(
    timeline: Iterable[tuple[float, AudioBlock]], on_progress: Callable[[float, float], None]
) -> Iterator[tuple[int, AudioBlock]]:
    first_frame = rate = count = 0
    base = gaps = 0.0
    for gap, block in timeline:
        if gap or block.rate != rate:
            # Whole samples are counted, for a sum of fractions would drift over a limit.
            base, rate, count = base + gap + count / (rate or 1), block.rate, 0
            gaps += gap
        count += len(block.frames)
        on_progress(base + count / rate, gaps)
        if gap > LONG_GAP_SECONDS:
            first_frame = int((base - _LEAD_IN_SECONDS) / FRAME_SECONDS)
            gap = base - first_frame * FRAME_SECONDS
        if gap:
            silence = np.zeros((round(gap * rate), block.frames.shape[1]), np.float32)
            yield first_frame, AudioBlock(silence, rate)
        yield first_frame, block
