"""A conversation's options and responses, and whom it tells what happens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from speechkit.converse.history import ConversationItem
from speechkit.core.chat import ChatEnd, ChatOptions
from speechkit.core.ids import new_id
from speechkit.core.options import SpeechOptions
from speechkit.core.speech import Samples
from speechkit.core.transcript import Segment, Transcript


@dataclass(frozen=True)
class ResponseOptions:
    instructions: str = ""
    chat: ChatOptions = field(default_factory=ChatOptions)
    speech: SpeechOptions | None = field(default_factory=SpeechOptions)
    """None answers in text."""
    context: Sequence[ConversationItem] | None = None
    """What the model sees in place of the history."""
    recital: str | None = None
    """A text to give as it is, in place of a chat model's answer."""
    joins_history: bool = True
    metadata: Mapping[str, str] | None = None


@dataclass(eq=False)
class Response:
    options: ResponseOptions
    id: str = field(default_factory=lambda: new_id("resp"))
    status: Literal["in_progress", "completed", "cancelled", "incomplete", "failed"] = "in_progress"
    reason: str | None = None
    error: Exception | None = None
    output: list[ConversationItem] = field(default_factory=list)
    end: ChatEnd | None = None
    warnings: list[str] = field(default_factory=list)


class Observer(Protocol):
    """Told of each change as it happens. Times are seconds of the caller's audio."""

    async def caught_up(self) -> None:
        """Wait until all that it was told has been passed on."""

    def speech_started(self, item_id: str, at: float) -> None: ...

    def speech_stopped(self, item_id: str, at: float) -> None: ...

    def timed_out(self, item_id: str, since: float, at: float) -> None: ...

    def heard(self, item_id: str, words: list[Segment]) -> None:
        """More of a turn's text, perhaps before the turn has ended."""

    def committed(self, item: ConversationItem, previous_id: str | None) -> None: ...

    def item_added(self, item: ConversationItem, previous_id: str | None) -> None: ...

    def item_done(self, item: ConversationItem, previous_id: str | None) -> None: ...

    def item_deleted(self, item: ConversationItem) -> None: ...

    def transcribed(self, item: ConversationItem, outcome: Transcript | Exception) -> None: ...

    def response_started(self, response: Response) -> None: ...

    def output_started(self, response: Response, item: ConversationItem) -> None: ...

    def wrote(self, response: Response, item: ConversationItem, text: str) -> None: ...

    def spoke(
        self, response: Response, item: ConversationItem, samples: Samples, rate: int
    ) -> None: ...

    def output_done(self, response: Response, item: ConversationItem) -> None: ...

    def response_done(self, response: Response) -> None: ...

    def failed(self, error: Exception) -> None:
        """Something that the caller did not ask for just then could not be done."""
