"""The options' own types of value: a cloned voice, and a pronunciation lexicon."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Self, TypeAlias

from speechkit.core.errors import InvalidRequestError

CloneMethod: TypeAlias = Literal["m1", "m2"]

LONGEST_ENTRY = 200
SHAPE = 'must be words with respellings, as in {"Ade": "Ah-day"}.'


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
class Respellings:
    """A lexicon's entries. Being a class, it is not checked again when options are copied."""

    pairs: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, value: object, name: str = "lexicon") -> Self:
        """Read a mapping, or a list of pairs. Errors call it `name`."""
        if isinstance(value, cls):
            return value
        entries = list(value.items()) if isinstance(value, Mapping) else value
        if not isinstance(entries, list | tuple):
            raise InvalidRequestError.about(name, SHAPE)
        pairs = []
        for entry in entries:
            match entry:
                case (str() as word, str() as respelling):
                    pairs.append((word, respelling))
                case _:
                    raise InvalidRequestError.about(name, SHAPE)
            if not all(0 < len(text.strip()) <= LONGEST_ENTRY for text in entry):
                raise InvalidRequestError.about(
                    name,
                    f"has the entry {word[:40]!r}, whose word and respelling must each have "
                    f"1 to {LONGEST_ENTRY} characters.",
                )
        return cls(tuple(pairs))

    def __bool__(self) -> bool:
        return bool(self.pairs)


@dataclass(frozen=True)
class ResolvedVoice:
    """What a request's `voice` was found to stand for. It is not looked up again."""

    value: str | ClonedVoice | None
    """None where the text's language may yet choose it."""
