"""Reads the chunks of a chat reply."""

import json
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from speechkit.core.chat import ChatEnd, ToolCall
from speechkit.core.errors import ChatError
from speechkit.core.ids import new_id
from speechkit.models.chat.thinking import ThinkingFilter

Progress: TypeAlias = Literal["none", "thinking", "answer"]


@dataclass
class _PartialToolCall:
    index: int | None
    id: str | None
    name: str = ""
    arguments: str = ""
    extra_content: Any = None


class ReplyReader:
    """Gives the answer's text, and gathers the pieces of tool calls, and the ending."""

    def __init__(self, is_in_doubt: bool) -> None:
        self.is_finished = False
        self.thinking = ThinkingFilter(is_in_doubt)
        self.has_text = False
        self._end = ChatEnd()
        self._calls: list[_PartialToolCall] = []

    def read(self, chunk: dict[str, Any]) -> tuple[str, Progress]:
        """The chunk's text, and what the model produced in it."""
        if usage := chunk.get("usage"):
            self._end = replace(
                self._end,
                prompt_tokens=usage.get("prompt_tokens"),
                generated_tokens=usage.get("completion_tokens"),
            )
        choice = (chunk.get("choices") or [{}])[0]
        delta = choice.get("delta") or {}
        for piece in delta.get("tool_calls") or ():
            self._add(piece)
        if reason := choice.get("finish_reason"):
            self.is_finished = True
            if reason in ("length", "content_filter"):
                self._end = replace(self._end, finish_reason=reason)
            elif reason in ("error", "abort"):
                raise ChatError(f"The chat server ended its reply with {reason!r}.")
        written = _text(delta.get("content") or delta.get("refusal") or "")
        self.has_text |= bool(written.strip())
        is_parsed = delta.get("reasoning_content") or delta.get("reasoning")  # By the server.
        text = self.thinking.release() if is_parsed else ""
        text += self.thinking.push(written.encode(errors="replace").decode())
        if text.strip() or delta.get("tool_calls"):
            return text, "answer"
        has_progress = any(value for key, value in delta.items() if key != "role")
        return text, "thinking" if has_progress else "none"

    @property
    def is_cut(self) -> bool:
        return self._end.finish_reason != "stop"

    def end(self) -> tuple[str, ChatEnd]:
        """Returns the last of the text, and how the reply ended."""
        if not self.is_finished:
            raise ChatError("The chat server's stream broke off before the reply was complete.")
        # A call that was cut short must not be run.
        calls = tuple(map(_checked, self._calls)) if not self.is_cut else ()
        text = self.thinking.flush(is_whole=not self.is_cut)
        return text, replace(self._end, calls=calls, gave_thinking=self.thinking.gave_thinking)

    def _add(self, piece: dict[str, Any]) -> None:
        index, id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
        call = next((call for call in reversed(self._calls) if call.index == index), None)
        if call is None or (function.get("name") and _is_another(call, id, function)):
            self._calls.append(call := _PartialToolCall(index, id))
        call.name = function.get("name") or call.name
        call.extra_content = piece.get("extra_content") or call.extra_content
        arguments = function.get("arguments") or ""
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _text(content: Any) -> str:
    """A list has typed parts, of which thinking may be one."""
    if isinstance(content, str):
        return content
    parts = ({"text": part} if isinstance(part, str) else part for part in content)
    said = (part for part in parts if part.get("type") in (None, "text", "output_text", "refusal"))
    return "".join(part.get("text") or part.get("refusal") or "" for part in said)


def _is_another(call: _PartialToolCall, id: str | None, function: dict[str, Any]) -> bool:
    """Some servers give every call the same index, or none, and some give no ids either."""
    if id and call.id:
        return id != call.id
    return bool(function.get("arguments")) and _is_object(call.arguments)


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def _checked(call: _PartialToolCall) -> ToolCall:
    """Once in the history, a malformed call would make servers refuse every later turn."""
    arguments = call.arguments.strip() or "{}"
    if not (call.name and _is_object(arguments)):
        raise ChatError("The chat model made a tool call without a name or a JSON object.")
    return ToolCall(call.id or new_id("call"), call.name, arguments, call.extra_content)
