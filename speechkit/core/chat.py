"""The values that a chat model takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from speechkit.core.transcript import FinishReason


@dataclass(frozen=True)
class Tool:
    name: str
    description: str | None = None
    parameters: Mapping[str, Any] | None = None
    """A JSON schema."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """A JSON object."""
    extra_content: Any = None
    """The server's own data, to send back with the call. Gemini signs its thinking there."""


@dataclass(frozen=True)
class ChatMessage:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    """The call that a tool's message answers."""


@dataclass(frozen=True)
class ChatOptions:
    tools: tuple[Tool, ...] = ()
    tool_choice: Literal["auto", "none", "required"] | Tool = "auto"
    temperature: float | None = None
    max_tokens: int | None = None
    reasoning_effort: str | None = None
    parallel_calls: bool | None = None


@dataclass(frozen=True)
class ChatEnd:
    """How a reply ended. The counts are None if the model's server gives none."""

    calls: tuple[ToolCall, ...] = ()
    finish_reason: FinishReason | Literal["content_filter"] = "stop"
    prompt_tokens: int | None = None
    generated_tokens: int | None = None
    warnings: tuple[str, ...] = ()
    gave_thinking: bool = False
    """The text turned out to start with thinking. The same client's later replies will not."""


@dataclass
class ChatModelTraits:
    """What the chat model has shown of itself, which holds for all conversations."""

    refuses_max_tokens: bool = False
    unconfirmed: dict[str | None, int] = field(default_factory=dict)
    """For each reasoning effort, how many more replies must show that it answers at once.

    Until then a reply may be thinking that has only a closing tag. An effort not listed needs one.
    """
