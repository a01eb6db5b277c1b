"""The connection to a chat server."""

import asyncio
import json
from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import asdict, replace
from functools import cache
from math import inf
from typing import Any

import httpx

from speechkit.core.chat import (
    ChatEnd,
    ChatMessage,
    ChatModelTraits,
    ChatOptions,
    Tool,
    ToolCall,
)
from speechkit.core.errors import ChatError
from speechkit.core.settings import Settings, variable
from speechkit.core.tracing import current_span
from speechkit.models.chat.reply import ReplyReader

ROUTE = "/chat/completions"
DRAIN_SECONDS = 0.1
KEEP_ALIVE_SECONDS = 50
MAX_REPLY_BYTES = 2**25
MAX_QUOTED_CHARACTERS = 300
UNSUPPORTED = ("unsupported_parameter", "unsupported_value", "unknown_parameter")
RARER_FIELDS = ("reasoning_effort", "parallel_tool_calls")
OPTIONAL_FIELDS = ("max_tokens", "temperature", *RARER_FIELDS)
"""A model that refuses one of these can still answer without it."""
HELD_REPLIES = 3
"""How many replies are held back after a lone closing tag, which an answer may merely mention."""
MAX_EFFORTS = 32
"""How many values of reasoning_effort are remembered. Callers can name any."""
PROBE = (ChatMessage("user", "Reply with the one word: OK"),)
PROBE_AFTER_CHARACTERS = 300
ONE_CALL = "The chat model made {count} tool calls despite parallel_tool_calls. The first was kept."
LEFT_OUT = "Part of the chat model's reply was left out as thinking, though its tags were unclear."
THOUGHT_ALOUD = (
    "The chat model's thinking had no opening tag, so it was taken for the answer. Later replies "
    "wait for the closing tag. A reasoning parser on the chat server prevents this."
)

# Reading the certificates takes tens of milliseconds.
_trusted_certificates = cache(httpx.create_ssl_context)


class ChatClient:
    """One conversation's connection, kept open between its turns. A failure is not retried: the
    caller is waiting in silence, and is better told."""

    def __init__(self, url: str, settings: Settings, traits: ChatModelTraits) -> None:
        address = httpx.URL(url)
        base = address.path.rstrip("/").removesuffix(ROUTE) if address.path != "/" else "/v1"
        self._url = address.copy_with(path=base + ROUTE)
        self._settings = settings
        self._traits = traits
        self._omits_opening = False
        self._key = settings.chat_api_key.get_secret_value() if settings.chat_api_key else ""
        self._http = httpx.AsyncClient(
            headers={"authorization": f"Bearer {self._key}"} if self._key else {},
            verify=_trusted_certificates(),
            timeout=None,
            limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
        )

    async def reply(
        self, messages: Sequence[ChatMessage], options: ChatOptions, may_probe: bool = True
    ) -> AsyncGenerator[str | ChatEnd, None]:
        """Text waits for the end of any thinking, until the model is known to answer at once."""
        effort = options.reasoning_effort
        reader, warnings = ReplyReader(self._is_in_doubt(effort)), list[str]()
        thinking, payloads = reader.thinking, self._payloads(messages, options, warnings)
        try:
            async with aclosing(payloads), aclosing(self._texts(payloads, reader)) as texts:
                async for text in texts:
                    if thinking.lacked_opening:
                        self._omits_opening = True
                        self._set_unconfirmed(effort, HELD_REPLIES)
                    # A long reply would show too late what it is, and a cut one never.
                    if len(thinking.held) > (0 if reader.is_cut else PROBE_AFTER_CHARACTERS):
                        if may_probe and effort not in self._traits.unconfirmed:
                            may_probe = False
                            await self._probe(effort)
                        if not self._is_in_doubt(effort):
                            text += thinking.release()
                    if text:
                        yield text
            text, end = reader.end()
        except httpx.HTTPError as error:
            raise ChatError(
                f"The connection to the chat server (SPEECHKIT_CHAT_URL) failed: "
                f"{type(error).__name__}."
            ) from None
        except (ValueError, TypeError, AttributeError, LookupError):
            raise ChatError("The chat server's reply is not a chat completion stream.") from None
        # Templates that open a thought may not do so after a tool's result.
        is_telling = reader.has_text and messages[-1].role != "tool"
        if is_telling and not (thinking.is_in_doubt or thinking.lacked_opening):
            self._set_unconfirmed(effort, max(0, self._traits.unconfirmed.get(effort, 1) - 1))
        if text:
            yield text
        if options.parallel_calls is False and len(end.calls) > 1:
            warnings.append(ONE_CALL.format(count=len(end.calls)))
            end = replace(end, calls=end.calls[:1])
        if thinking.may_have_dropped_answer:
            warnings.append(LEFT_OUT)
        if end.gave_thinking:
            warnings.append(THOUGHT_ALOUD)
        yield replace(end, warnings=tuple(warnings))

    async def aclose(self) -> None:
        await self._http.aclose()

    def _is_in_doubt(self, effort: str | None) -> bool:
        return self._omits_opening or self._traits.unconfirmed.get(effort, 1) > 0

    def _set_unconfirmed(self, effort: str | None, count: int) -> None:
        unconfirmed = self._traits.unconfirmed
        unconfirmed[effort] = count
        if len(unconfirmed) > MAX_EFFORTS:
            del unconfirmed[next(iter(unconfirmed))]

    async def _probe(self, effort: str | None) -> None:
        """A short answer shows whether the model omits the opening tag. A failure shows nothing."""
        options = ChatOptions(reasoning_effort=effort)
        with suppress(ChatError):
            async for _ in self.reply(PROBE, options, may_probe=False):
                pass

    async def _texts(
        self, payloads: AsyncGenerator[bytes, None], reader: ReplyReader
    ) -> AsyncGenerator[str, None]:
        settings, now = self._settings, asyncio.get_running_loop().time
        stalls_at, thinks_until = now() + settings.chat_timeout_seconds, inf
        while True:
            try:
                async with asyncio.timeout_at(min(stalls_at, thinks_until)):
                    payload = await anext(payloads, None)
            except TimeoutError:
                raise self._timeout(is_thinking=thinks_until < stalls_at) from None
            if payload is None:
                return
            if payload.strip() == b"[DONE]":
                reader.is_finished = True
                # Only a body that was read to its end leaves the connection usable.
                with suppress(TimeoutError, httpx.HTTPError):
                    async with asyncio.timeout(DRAIN_SECONDS):
                        await anext(payloads, None)
                return
            chunk = json.loads(payload)
            if chunk.get("error"):
                raise ChatError("The chat server failed", quoting=self._quoted(payload))
            text, progress = reader.read(chunk)
            given_at = now()
            yield text
            thinks_until += now() - given_at  # The reader's own time is not the model's.
            if progress != "none":  # Keep-alives do not count.
                stalls_at = now() + settings.chat_timeout_seconds
                longest = now() + settings.max_thinking_seconds
                thinks_until = inf if progress == "answer" else min(thinks_until, longest)

    def _timeout(self, is_thinking: bool) -> ChatError:
        what, setting = (
            ("model thought", "max_thinking_seconds")
            if is_thinking
            else ("server sent nothing", "chat_timeout_seconds")
        )
        seconds = getattr(self._settings, setting)
        message = f"The chat {what} for {seconds:g} s ({variable(setting)})."
        return ChatError(message, code="chat_timeout")

    async def _payloads(
        self, messages: Sequence[ChatMessage], options: ChatOptions, warnings: list[str]
    ) -> AsyncGenerator[bytes, None]:
        """The reply's payloads. It asks again without a field that the model does not support."""
        refused = {"max_tokens"} if self._traits.refuses_max_tokens else set()
        while True:
            body = _request_body(messages, options, self._settings, refused)
            async with self._http.stream(
                "POST", self._url, json=body, headers=current_span().headers()
            ) as response:
                if response.is_success:
                    async with aclosing(_event_data(response)) as payloads:
                        async for payload in payloads:
                            yield payload
                    return
                refusal = await anext(response.aiter_bytes(), b"")
            if not (field := _unsupported_field(response.status_code, _fault(refusal), body)):
                raise self._refusal(response.status_code, refusal)
            refused.add(field)
            if field == "max_tokens":
                self._traits.refuses_max_tokens = True
            else:
                warnings.append(f"The chat model refused {field}, and answered without.")

    def _refusal(self, status: int, body: bytes) -> ChatError:
        if status in (401, 403):  # Its message may quote part of the key.
            return ChatError(f"The chat server answered {status}. Check SPEECHKIT_CHAT_API_KEY.")
        may_need_model = not self._settings.chat_model and status < 429
        hint = " (SPEECHKIT_CHAT_MODEL is not set)" if may_need_model else ""
        return ChatError(
            f"The chat server answered {status}{hint}",
            quoting=self._quoted(body),
            code="rate_limit_exceeded" if status == 429 else ChatError.code,
        )

    def _quoted(self, body: bytes) -> str:
        message = str(_fault(body).get("message") or body.decode(errors="replace"))
        if self._key:
            message = message.replace(self._key, "***")
        return message.strip()[:MAX_QUOTED_CHARACTERS]


async def _event_data(response: httpx.Response) -> AsyncGenerator[bytes, None]:
    """The data of each server-sent event."""
    rest, size = b"", 0
    async for data in response.aiter_bytes():
        if (size := size + len(data)) > MAX_REPLY_BYTES:
            raise ChatError("The chat server's reply does not end.")
        # Not `aiter_lines`, which also splits at Unicode's line ends, inside the JSON.
        *lines, rest = (rest + data).split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and line[5:].strip():
                yield line[5:]
    if rest.startswith(b"data:"):
        yield rest[5:]


def _unsupported_field(status: int, fault: dict[str, Any], body: dict[str, Any]) -> str | None:
    field = fault.get("param")
    if fault.get("code") in UNSUPPORTED and field in OPTIONAL_FIELDS and field in body:
        return str(field)
    # Ollama and others refuse these in prose alone.
    return next((name for name in RARER_FIELDS if status in (400, 422) and name in body), None)


def _fault(body: bytes) -> dict[str, Any]:
    """The `error` object of a refusal, which Gemini puts in a list."""
    with suppress(ValueError):
        match json.loads(body):
            case {"error": dict(fault)} | [{"error": dict(fault)}]:
                return fault
    return {}


def _request_body(
    messages: Sequence[ChatMessage],
    options: ChatOptions,
    settings: Settings,
    refused: Collection[str],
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
