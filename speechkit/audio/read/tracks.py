"""Choosing among a file's audio tracks."""

from collections.abc import Callable
from dataclasses import dataclass

import av
from av.container import InputContainer
from av.stream import Disposition

from speechkit.audio.read.source import UnreadableAudioError
from speechkit.core.errors import InvalidRequestError

_COMMENTARY = Disposition.comment | Disposition.visual_impaired | Disposition.descriptions
_MAX_LISTED_TRACKS = 16
_MAX_TAG_CHARACTERS = 35


@dataclass(frozen=True)
class TrackChoice:
    number: int | None = None
    """The track's number, from 1."""
    suits: Callable[[str], int] | None = None
    """How well a language tag suits the caller, from 0. None if the caller has no say."""

    def check(self, count: int) -> None:
        if self.number and self.number > count:
            noun = "tracks" if count > 1 else "track"
            fault = f"is {self.number}, but the file has {count} audio {noun}."
            raise InvalidRequestError.about("audio_track", fault)

    def among(self, container: InputContainer, warnings: list[str]) -> av.AudioStream:
        tracks = container.streams.audio
        if not tracks:
            kind = "video" if container.streams.video else "file"
            raise UnreadableAudioError(f"the {kind} has no audio track")
        self.check(len(tracks))
        allowed = [tracks[self.number - 1]] if self.number else tracks
        usable = [track for track in allowed if track.codec_context is not None]
        if not usable:
            raise UnreadableAudioError("its codec is not supported")
        if len(allowed) == 1:
            return usable[0]
        fit = {track: self.suits(_language(track)) if self.suits else 0 for track in usable}
        chosen = max(usable, key=lambda track: (fit[track], *_preference(track)))
        if not fit[chosen] or list(fit.values()).count(fit[chosen]) > 1:
            others = [_name(n, track) for n, track in enumerate(tracks, 1) if track is not chosen]
            others[_MAX_LISTED_TRACKS:] = ["..."] if len(others) > _MAX_LISTED_TRACKS else []
            advice = f" Choose another with audio_track or language: {', '.join(others)}."
            warnings.append(
                f"The file has {len(tracks)} audio tracks; only track "
                f"{_name(tracks.index(chosen) + 1, chosen)} was read.{advice if self.suits else ''}"
            )
        return chosen


def _preference(track: av.AudioStream) -> tuple[bool, bool]:
    return Disposition.default in track.disposition, not track.disposition & _COMMENTARY


def _language(track: av.AudioStream) -> str:
    tag = next((value for key, value in track.metadata.items() if key.lower() == "language"), "")
    return tag if tag != "und" and len(tag) <= _MAX_TAG_CHARACTERS and tag.isprintable() else ""


def _name(number: int, track: av.AudioStream) -> str:
    return f"{number} ({tag})" if (tag := _language(track)) else str(number)
