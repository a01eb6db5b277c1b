"""How speech is delivered, which decides its limits and its priority."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

TextLimit: TypeAlias = Literal[
    "max_text_characters", "max_stream_characters", "max_book_characters"
]


@dataclass(frozen=True)
class SpeakMode:
    is_live: bool = False
    """Audio leaves at once. Otherwise a part leaves whole, so one that was cut can be redone."""
    is_whole: bool = False
    """The reply is held until its end."""
    limit: TextLimit = "max_stream_characters"
    """The setting that limits the text."""
    live_window: int | None = None
    """This many parts run at once, and none of them waits for other work."""


WHOLE = SpeakMode(is_whole=True, limit="max_text_characters")
BY_PARTS = SpeakMode()
STREAMED = SpeakMode(is_live=True)
CONVERSATION = SpeakMode(is_live=True, live_window=2)
"""The next phrase is generated beside this one, so that no gap opens between them."""
