"""What an audio file says about itself."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Tags:
    title: str | None = None
    author: str | None = None
    cover: bytes | None = field(default=None, repr=False)
    """A JPEG or a PNG."""
    album: str | None = None
    track: int | None = None


@dataclass(frozen=True)
class ChapterStart:
    title: str
    seconds: float
