"""A conversation's items, and what a chat model is shown of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Literal

from speechkit.core.chat import ChatMessage, ToolCall
from speechkit.core.errors import ConflictError, InvalidRequestError, LimitError, NotFoundError
from speechkit.core.ids import new_id
from speechkit.core.transcript import Segment, joined_text
from speechkit.text.length import spoken_length
from speechkit.text.words import join_texts, split_words

START = "root"
"""As the item to insert after, it means the start."""
ITEM_CHARACTERS = 20
"""What an item counts for beside its text, so that empty ones are bounded too."""
NO_RESULT = "No result has come back yet."
OPENING = "(The conversation begins.)"
SILENCE = "(The user says nothing.)"
NOT_UNDERSTOOD = "(The user says something that the speech recognizer could not understand.)"


@dataclass
class SpokenPhrase:
    """Text, and the seconds of the item's audio that speak it."""

    text: str
    start: float
    end: float


@dataclass(eq=False)
class ConversationItem:
    kind: Literal["system", "user", "assistant", "call", "result"]
    text: str = ""
    """The words, a call's arguments, or a tool's output."""
    id: str = field(default_factory=lambda: new_id("item"))
    is_audio: bool = False
    status: Literal["in_progress", "completed", "incomplete"] = "completed"
    call_id: str = ""
    name: str = ""
    extra_content: Any = None
    phrases: list[SpokenPhrase] = field(default_factory=list)
    audio_seconds: float = 0.0
    understood: str | None = None
    """What a chat model is shown in place of `text`, if some of that is known to be nonsense."""

    @property
    def size(self) -> int:
        return len(self.text) + ITEM_CHARACTERS

    def keep_until(self, seconds: float) -> None:
        """Keep the words that were spoken by then, taking a phrase's pace to be even."""
        kept = ""
        for phrase in self.phrases:
            if phrase.end > seconds:
                share = (seconds - phrase.start) / max(phrase.end - phrase.start, 1e-9)
                left = share * spoken_length(phrase.text)
                for word in split_words(phrase.text):
                    if (left := left - spoken_length(word)) < 0:
                        break
                    kept += word
                break
            kept += phrase.text
        self.text, self.audio_seconds = kept, seconds


class History:
    def __init__(self, max_characters: int) -> None:
        self.items: list[ConversationItem] = []
        self._max_characters = max_characters

    def find(self, item_id: str, param: str = "item_id") -> ConversationItem:
        for item in self.items:
            if item.id == item_id:
                return item
        raise NotFoundError(f"The conversation has no item {item_id!r}.", param=param)

    def before(self, item: ConversationItem) -> str | None:
        place = self.items.index(item) if item in self.items else 0
        return self.items[place - 1].id if place else None

    def check(self, item: ConversationItem, after: str | None) -> None:
        """Refuse a caller's item that cannot go there."""
        if item.size > self._max_characters:
            raise LimitError(
                f"The item is {len(item.text):,} characters; the whole history may be "
                f"{self._max_characters:,} (SPEECHKIT_MAX_HISTORY_CHARACTERS).",
                param="item",
            )
        if any(other.id == item.id for other in self.items):
            raise ConflictError(f"There is already an item {item.id!r}.", param="item.id")
        if after not in (None, START):
            self.find(after, "previous_item_id")
        if item.kind in ("call", "result") and self.has(item.kind, item.call_id):
            raise ConflictError(
                f"There is already a {item.kind} with call_id {item.call_id!r}.",
                param="item.call_id",
            )
        if item.kind == "result" and not self.has("call", item.call_id):
            raise InvalidRequestError(
                f"The conversation has no function call {item.call_id!r}.", param="item.call_id"
            )

    def has(self, kind: str, call_id: str) -> bool:
        return any((item.kind, item.call_id) == (kind, call_id) for item in self.items)

    def add(self, item: ConversationItem, after: str | None = None) -> None:
        if after is None:
            self.items.append(item)
        else:
            self.items.insert(0 if after == START else self.items.index(self.find(after)) + 1, item)

    def make_room(self, newest: ConversationItem) -> list[ConversationItem]:
        """Remove the oldest items past the limit, system messages last, and give them."""
        excess = sum(item.size for item in self.items) - self._max_characters
        removed: list[ConversationItem] = []
        for item in sorted(self.items, key=lambda item: item.kind == "system"):
            is_in_use = item is newest or item.status == "in_progress"
            if is_in_use or (item.kind == "call" and item.call_id == newest.call_id):
                continue
            # Many chat templates refuse a history that does not open with the user.
            opens_badly = bool(removed) and item.kind in ("assistant", "call", "result")
            if excess <= 0 and not opens_badly:
                break
            removed.append(item)
            excess -= item.size
        self.items = [item for item in self.items if item not in removed]
        return removed


def understood_text(segments: Sequence[Segment]) -> str:
    """A turn's words, with a note for each stretch of nonsense, so that the model can ask again."""
    runs = groupby(segments, lambda segment: segment.is_unreliable)
    return join_texts([NOT_UNDERSTOOD if is_lost else joined_text(run) for is_lost, run in runs])


def chat_messages(instructions: str, items: Sequence[ConversationItem]) -> list[ChatMessage]:
    """In the form that every chat template takes: one system message, roles that alternate, the
    user's first, each call followed by its result, and the assistant's never last."""
    system = [instructions, *(item.text for item in items if item.kind == "system")]
    results = {item.call_id: item.text for item in items if item.kind == "result"}
    turns: list[ChatMessage] = []
    for item in items:
        last = turns[-1] if turns else None
        if item.kind == "call":
            if last is None or last.role != "assistant":
                turns.append(last := ChatMessage("assistant", ""))
            call = ToolCall(item.call_id, item.name, item.text, item.extra_content)
            turns[-1] = replace(last, calls=(*last.calls, call))
        elif item.kind == "result":
            if last is not None and last.calls:  # A later call is a turn of its own.
                turns.append(ChatMessage("tool", ""))
        elif item.kind != "system" and (text := (item.understood or item.text).strip()):
            if last is not None and last.role == item.kind and not last.calls:
                turns[-1] = replace(last, text=f"{last.text}\n{text}")
            else:
                turns.append(ChatMessage(item.kind, text))
    if not turns or turns[0].role != "user":
        turns.insert(0, ChatMessage("user", OPENING))
    if turns[-1].role == "assistant" and not turns[-1].calls:
        turns.append(ChatMessage("user", SILENCE))
    messages = [ChatMessage("system", "\n\n".join(filter(None, system)))] if any(system) else []
    for turn in turns:
        if turn.role != "tool":
            messages.append(turn)
        messages += [
            ChatMessage("tool", results.get(call.id, NO_RESULT), call_id=call.id)
            for call in turn.calls
        ]
    return messages
