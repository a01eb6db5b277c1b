"""A text's structure, without its markup."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Role: TypeAlias = Literal["phrase", "line", "item", "paragraph", "section", "heading"]
"""A `section` is the paragraph after a rule or a row of stars. A `phrase` runs on."""


@dataclass(frozen=True, slots=True)
class Block:
    text: str
    role: Role = "paragraph"
    level: int = 0
    """A heading's level, from 1. Other blocks have 0."""
    anchors: tuple[str, ...] = field(default=(), compare=False)
    """The ids in HTML that lead here."""
