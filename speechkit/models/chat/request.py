"""The body of a chat request."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from speechkit.core.chat import ChatMessage, ChatOptions, Tool, ToolCall
from speechkit.core.settings import Settings

RARER_FIELDS = ("reasoning_effort", "parallel_tool_calls")
OPTIONAL_FIELDS = ("max_tokens", "temperature", *RARER_FIELDS)
"""A model that refuses one of these can still answer without it."""


def request_body(
    messages: Sequence[ChatMessage],
    options: ChatOptions,
    settings: Settings,
    refused: Collection[str] = (),
) -> dict[str, Any]:
    """The caller's own options outweigh the settings' extra fields, but for their nulls."""
    body: dict[str, Any] = {
        "model": settings.chat_model,
        "messages": list(map(_message, messages)),
        "temperature": options.temperature,
        "max_tokens": options.max_tokens,
        "reasoning_effort": options.reasoning_effort,
        "stream": True,
    }
    if options.tools:
        body["tools"] = [_function(**asdict(tool)) for tool in options.tools]
        body["parallel_tool_calls"] = options.parallel_calls
        if (choice := options.tool_choice) != "auto":
            body["tool_choice"] = (
                _function(name=choice.name) if isinstance(choice, Tool) else choice
            )
    extra = settings.chat_extra_body
    body = {"stream_options": {"include_usage": True}} | extra | _given(body)
    removed = {*refused, *(name for name, value in extra.items() if value is None)}
    if "max_tokens" in removed and body.get("max_tokens"):
        # Only now: many servers that take the old name ignore or refuse the new one.
        body["max_completion_tokens"] = body["max_tokens"]
    return {name: value for name, value in body.items() if name not in removed}


def _message(message: ChatMessage) -> dict[str, Any]:
    extras = {
        "tool_calls": list(map(_call, message.calls)) or None,
        "tool_call_id": message.call_id,
    }
    return {"role": message.role, "content": message.text, **_given(extras)}


def _call(call: ToolCall) -> dict[str, Any]:
    function = _function(name=call.name, arguments=call.arguments)
    return _given({"id": call.id, **function, "extra_content": call.extra_content})


def _function(**fields: Any) -> dict[str, Any]:
    return {"type": "function", "function": _given(fields)}


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
