"""A cloned voice."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

CloneMethod: TypeAlias = Literal["m1", "m2"]


@dataclass(frozen=True)
class VoicePair:
    """One recording and its text, as the model's token ids."""

    text_ids: tuple[int, ...]
    audio_codes: tuple[int, ...]


@dataclass(frozen=True)
class ClonedVoice:
    """A voice taken from recordings.

    m1 shows each pair as a finished turn. m2 has one pair, which the model goes on speaking.
    """

    pairs: tuple[VoicePair, ...]
    method: CloneMethod = "m1"
    warnings: tuple[str, ...] = field(default=(), compare=False)
    texts: tuple[str, ...] = field(default=(), compare=False)
    """What each recording says, as given or as transcribed. Empty for imported features."""
    stored_id: str | None = field(default=None, compare=False, repr=False)
    is_private: bool = field(default=False, compare=False, repr=False)
    """The caller may hear it, and may learn nothing else of it."""


@dataclass(frozen=True)
class ResolvedVoice:
    """What a request's `voice` was found to stand for. It is not looked up again."""

    value: str | ClonedVoice | None
    """None where the text's language may yet choose it."""
