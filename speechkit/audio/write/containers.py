"""The kinds of file that a recording with new sound can be written as."""

from dataclasses import dataclass
from pathlib import Path

from speechkit.core.errors import InvalidRequestError


@dataclass(frozen=True)
class Container:
    muxer: str
    codec: str
    media_type: str
    has_tracks: bool = False

    @property
    def has_video(self) -> bool:
        return self.media_type.startswith("video/")


CONTAINERS = {
    "mp4": Container("mp4", "aac", "video/mp4", has_tracks=True),
    "m4v": Container("mp4", "aac", "video/mp4", has_tracks=True),
    "mov": Container("mov", "aac", "video/quicktime", has_tracks=True),
    "mkv": Container("matroska", "aac", "video/x-matroska", has_tracks=True),
    "webm": Container("webm", "libopus", "video/webm", has_tracks=True),
    "m4a": Container("ipod", "aac", "audio/mp4", has_tracks=True),
    "mka": Container("matroska", "aac", "audio/x-matroska", has_tracks=True),
    "wav": Container("wav", "pcm_s16le", "audio/wav"),
    "flac": Container("flac", "flac", "audio/flac"),
    "mp3": Container("mp3", "libmp3lame", "audio/mpeg"),
    "opus": Container("ogg", "libopus", "audio/ogg"),
    "ogg": Container("ogg", "libopus", "audio/ogg"),
}
FALLBACK_SUFFIX = "mkv"
"""Matroska holds nearly anything."""


def container_for(path: Path) -> Container:
    if container := CONTAINERS.get(path.suffix.lower()[1:]):
        return container
    choices = ", ".join(f".{suffix}" for suffix in CONTAINERS)
    raise InvalidRequestError(f"Cannot tell the format of '{path}'. End it in one of: {choices}.")


def suffix_like(name: str) -> str:
    """The suffix of a file's name if that can be written, and else FALLBACK_SUFFIX."""
    suffix = Path(name).suffix.lower()[1:]
    return suffix if suffix in CONTAINERS else FALLBACK_SUFFIX
