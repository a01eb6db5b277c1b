"""Between token ids and frames of seven SNAC codes."""

from collections.abc import Iterable, Sequence
from operator import sub
from typing import TypeAlias

from speechkit.models.orpheus.vocabulary import AUDIO_IDS, CODEBOOK_SIZE, FRAME_TOKENS

Frame: TypeAlias = tuple[int, ...]
"""Seven codes, each below CODEBOOK_SIZE."""
_FIRST_IDS = tuple(AUDIO_IDS[::CODEBOOK_SIZE])


class FrameParser:
    """Finds whole frames in a stream of tokens, skipping those that are out of place."""

    def __init__(self) -> None:
        self.resyncs = 0
        self._pending: list[int] = []

    def push(self, tokens: Iterable[int]) -> list[Frame]:
        self._pending.extend(tokens)
        frames, start = [], 0
        while start + FRAME_TOKENS <= len(self._pending):
            codes = tuple(map(sub, self._pending[start : start + FRAME_TOKENS], _FIRST_IDS))
            if min(codes) >= 0 and max(codes) < CODEBOOK_SIZE:
                frames.append(codes)
                start += FRAME_TOKENS
            else:
                self.resyncs += 1
                start += 1
        del self._pending[:start]
        return frames


def frame_tokens(frames: Iterable[Sequence[int]]) -> list[int]:
    return [
        AUDIO_IDS.start + slot * CODEBOOK_SIZE + code
        for frame in frames
        for slot, code in enumerate(frame)
    ]


def without_repeats(tokens: Sequence[int]) -> tuple[int, ...]:
    """Whole frames whose first token differs from the frame before, as in the training data."""
    kept: list[int] = []
    for start in range(0, len(tokens) - FRAME_TOKENS + 1, FRAME_TOKENS):
        if not kept or tokens[start] != kept[-FRAME_TOKENS]:
            kept += tokens[start : start + FRAME_TOKENS]
    return tuple(kept)
