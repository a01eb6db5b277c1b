"""What each sequence of llama.cpp's cache holds, and what is kept when a generation leaves."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from speechkit.models.orpheus.prompts import speech_start, voice_length

if TYPE_CHECKING:
    from speechkit.models.orpheus.on_llama_cpp.context import LlamaContext


class PrefixCache:
    """Keeps cloned voices, and generations that gave way, until their room is needed."""

    def __init__(self, context: "LlamaContext") -> None:
        self.held: dict[int, list[int]] = {}
        """The ids in each sequence that is in use or kept."""
        self._context = context
        self._interrupted: list[int] = []
        self._voices: list[int] = []
        """The least recently used is first."""

    def take(self) -> int:
        while len(self.held) == self._context.sequences and self.evict():
            pass
        sequence = min(set(range(self._context.sequences)) - self.held.keys())
        self.held[sequence] = []
        return sequence

    def catch_up(self, sequence: int, ids: list[int]) -> None:
        """Starts it on the most of `ids` that any other sequence can give."""
        offers = ((self._reusable(ids, held), other) for other, held in self.held.items())
        length, source = max(offers)
        if length > len(self.held[sequence]):
            self._context.share(source, sequence, length)
            self.held[sequence] = ids[:length]

    def interrupt(self, sequence: int) -> None:
        self._interrupted.append(sequence)

    def finish(self, sequence: int) -> None:
        """Keeps only its cloned voice, if it has one."""
        voice = self.held[sequence][: voice_length(self.held[sequence])]
        if not voice:
            self._free(sequence)
            return
        for twin in [kept for kept in self._voices if self.held[kept] == voice]:
            self._voices.remove(twin)
            self._free(twin)
        self._context.truncate(sequence, len(voice))
        self.held[sequence] = voice
        self._voices.append(sequence)

    def evict(self) -> bool:
        """Drops what is least worth keeping. False if nothing is kept."""
        if self._interrupted:
            self.finish(self._interrupted.pop(0))
        elif self._voices:
            self._free(self._voices.pop(0))
        else:
            return False
        return True

    def _free(self, sequence: int) -> None:
        self._context.truncate(sequence, 0)
        del self.held[sequence]

    def _reusable(self, ids: Sequence[int], held: Sequence[int]) -> int:
        """Rounding depends on how a prompt is cut into steps. So that a seed repeats, a new
        prompt is taken over only up to a position where it would have been cut anyway.
        """
        pairs = enumerate(zip(ids[:-1], held, strict=False))  # The last id must give the logits.
        common = next((i for i, (a, b) in pairs if a != b), min(len(ids) - 1, len(held)))
        if common > speech_start(ids):
            return common
        voice = voice_length(ids)
        return voice if common >= voice else common - common % self._context.prompt_tokens
