"""A turn's words, as they become known."""

import asyncio
from dataclasses import replace
from typing import Any

from speechkit.core.ids import new_id
from speechkit.core.transcript import Segment, Transcript
from speechkit.text.words import needs_space
from speechkit.transcribe.live.stable_words import Ending, StableWords
from speechkit.transcribe.live.thresholds import PartialThresholds


class Turn:
    """A turn's audio is decoded in pieces. Each method gives only the words that are new."""

    def __init__(self, limits: PartialThresholds = PartialThresholds()) -> None:
        self.id = new_id("item")
        self.pieces: list[asyncio.Task[Transcript]] = []
        """The last decodings of the pieces that have not yet been taken in."""
        self.stopped_at: float | None = None
        """When it stopped, in seconds of the stream. None if no speech had been announced."""
        self.transcript = Transcript()
        self.is_finished = False
        self._limits, self._stable = limits, StableWords(limits)

    def offer(self, transcript: Transcript, ending: Ending) -> list[Segment]:
        """Takes a transcript of the piece that is still growing."""
        return [] if self.pieces else self._add(self._stable.offer(transcript, ending), transcript)

    def shorten(self, opening: Transcript) -> bool:
        """Whether the growing piece can do without the audio of this decoding, from now on."""
        if can := self._stable.forget(opening):
            self._note(opening)
        return can

    def catch_up(self, only_silence: bool = False) -> list[Segment]:
        """Takes in the pieces that have been decoded."""
        segments = []
        while self.pieces and has_succeeded(self.pieces[0]):
            if only_silence and self.pieces[0].result().segments:
                break
            segments += self._take(self.pieces.pop(0).result())
        return segments

    def finish(self) -> list[Segment]:
        """Gives the last words once all pieces are done, or raises the failure of any."""
        self.is_finished = True
        for piece in self.pieces:
            piece.result()
        segments, whole = self.catch_up(), self.transcript
        whole.language = next(iter(whole.languages), whole.language)
        return segments

    def _take(self, piece: Transcript) -> list[Segment]:
        rest, warnings = self._stable.finish(piece)
        self._doubt(piece)
        segments, self._stable = self._add(rest, piece), StableWords(self._limits)
        self._note(piece)
        self.transcript.warnings.add(*warnings)
        return segments

    def _doubt(self, piece: Transcript) -> None:
        """The last decoding says which of the words that partial ones gave are unreliable."""
        whole = self.transcript
        doubted = [each.shifted(whole.duration) for each in piece.segments if each.is_unreliable]
        for index, given in enumerate(whole.segments):
            if (middle := (given.start + given.end) / 2) >= whole.duration:
                is_unreliable = any(each.start <= middle <= each.end for each in doubted)
                whole.segments[index] = replace(given, is_unreliable=is_unreliable)

    def _note(self, piece: Transcript) -> None:
        whole = self.transcript
        whole.duration += piece.duration
        whole.language = whole.language or piece.language
        whole.warnings.add(*piece.warnings)
        if piece.finish_reason != "stop":
            whole.finish_reason = piece.finish_reason

    def _add(self, segments: list[Segment], transcript: Transcript) -> list[Segment]:
        whole = self.transcript
        # What opens a decoding has no space of its own.
        is_opening = bool(segments) and transcript.text.startswith(segments[0].text)
        added = [segment.shifted(whole.duration) for segment in segments]
        if is_opening and whole.segments and needs_space(whole.segments[-1].text, added[0].text):
            added[0] = replace(added[0], text=" " + added[0].text)
        whole.segments += added
        return added


def has_succeeded(task: asyncio.Task[Any]) -> bool:
    return task.done() and not task.cancelled() and task.exception() is None
