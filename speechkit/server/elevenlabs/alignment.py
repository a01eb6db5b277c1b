"""Characters' times, in the two shapes that the protocol has."""

import re
from collections.abc import Iterable
from itertools import pairwise

from speechkit.speak.character_times import TimedText
from speechkit.speak.timed_speech import Times
from speechkit.wire.fields import Json


class SocketAlignment:
    """The characters' times of one context, in milliseconds.

    Pipecat counts each message's times from the end of the one before. LiveKit, which asks for
    `sync_alignment`, counts them all from the start of the context.
    """

    def __init__(self, from_start: bool) -> None:
        self._written, self._spoken = _Track(from_start), _Track(from_start)

    def fields(self, times: Times | None) -> Json:
        return {
            "alignment": times and self._written.next(times.written, times.ends_phrase),
            "normalizedAlignment": times and self._spoken.next(times.spoken, times.ends_phrase),
        }


class _Track:
    def __init__(self, from_start: bool) -> None:
        self._from_start = from_start
        self._base = 0
        self._owes_space = False

    def next(self, timed: TimedText, ends_phrase: bool) -> Json | None:
        """Clients take a word as said only once a space follows, so the next one comes early."""
        text, edges = re.sub(r"\s", " ", timed.text), [round(1000 * at) for at in timed.edges]
        if self._owes_space and text.startswith(" "):
            text, edges = text[1:], edges[1:]
        if not text:
            return None
        self._owes_space = ends_phrase and not text.endswith(" ")
        if self._owes_space:
            text, edges = text + " ", [*edges, edges[-1]]
        base, self._base = self._base, 0 if self._from_start else edges[-1]
        return {
            "chars": list(text),
            "charStartTimesMs": [edge - base for edge in edges[:-1]],
            "charDurationsMs": [end - start for start, end in pairwise(edges)],
        }


class ReplyAlignment:
    """The characters' times of one HTTP reply, in seconds from its start."""

    def __init__(self) -> None:
        self._is_between_phrases = False

    def fields(self, all_times: Iterable[Times]) -> Json:
        written, spoken = [], []
        for times in all_times:
            written.append(times.written)
            if times.spoken.text:
                if self._is_between_phrases:
                    spoken.append(TimedText(" ", [times.spoken.edges[0]] * 2))
                spoken.append(times.spoken)
                self._is_between_phrases = times.ends_phrase
        return {"alignment": _in_seconds(written), "normalized_alignment": _in_seconds(spoken)}


def _in_seconds(pieces: list[TimedText]) -> Json | None:
    if not (text := "".join(piece.text for piece in pieces)):
        return None
    return {
        "characters": list(text),
        "character_start_times_seconds": [round(at, 3) for p in pieces for at in p.edges[:-1]],
        "character_end_times_seconds": [round(at, 3) for p in pieces for at in p.edges[1:]],
    }
