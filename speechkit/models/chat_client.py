"""A chat model behind any server that speaks OpenAI's chat completions."""

import asyncio
import json
import uuid
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import asdict, replace
from functools import cache
from typing import Any

import httpx

from speechkit.core.chat import ChatEnd, ChatMessage, ChatOptions, Tool, ToolCall
from speechkit.core.errors import ChatError
from speechkit.core.settings import Settings
from speechkit.core.tracing import current_span

ROUTE = "/chat/completions"
DRAIN_SECONDS = 0.1
KEEP_ALIVE_SECONDS = 50
MAX_REPLY_BYTES = 2**25
MAX_QUOTED_CHARACTERS = 300

# Reading the certificates takes tens of milliseconds.
_trusted_certificates = cache(httpx.create_ssl_context)


class ChatClient:
    """One conversation's connection, kept open between its turns. It never retries: the caller
    is waiting in silence, and is better told."""

    def __init__(self, url: str, settings: Settings) -> None:
        address = httpx.URL(url)
        base = address.path.rstrip("/").removesuffix(ROUTE) if address.path != "/" else "/v1"
        self._url = address.copy_with(path=base + ROUTE)
        self._model = settings.chat_model
        self._patience = settings.chat_timeout_seconds
        self._key = settings.chat_api_key.get_secret_value() if settings.chat_api_key else ""
        self._http = httpx.AsyncClient(
            headers={"authorization": f"Bearer {self._key}"} if self._key else {},
            verify=_trusted_certificates(),
            timeout=None,
            limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
        )

    async def reply(
        self, messages: Sequence[ChatMessage], options: ChatOptions
    ) -> AsyncGenerator[str | ChatEnd, None]:
        reader = _ReplyReader()
        try:
            async with aclosing(self._payloads(self._body(messages, options))) as payloads:
                deadline = self._deadline()
                while True:
                    async with asyncio.timeout_at(deadline):
                        payload = await anext(payloads, None)
                    if payload is None:
                        break
                    if payload.strip() == b"[DONE]":
                        reader.is_finished = True
                        # Only a body that was read to its end leaves the connection usable.
                        with suppress(TimeoutError, httpx.HTTPError):
                            async with asyncio.timeout(DRAIN_SECONDS):
                                await anext(payloads, None)
                        break
                    chunk = json.loads(payload)
                    if chunk.get("error"):
                        raise ChatError("The chat server failed", quoting=self._quoted(payload))
                    text, has_progress = reader.read(chunk)
                    if text:
                        yield text
                    if has_progress:  # Keep-alives do not count.
                        deadline = self._deadline()
            yield reader.end()
        except TimeoutError:
            raise ChatError(
                f"The chat server sent nothing for {self._patience:g} s "
                "(SPEECHKIT_CHAT_TIMEOUT_SECONDS).",
                code="chat_timeout",
            ) from None
        except httpx.HTTPError as error:
            raise ChatError(
                f"The connection to the chat server (SPEECHKIT_CHAT_URL) failed: "
                f"{type(error).__name__}."
            ) from None
        except (ValueError, TypeError, AttributeError, LookupError):
            raise ChatError("The chat server's reply is not a chat completion stream.") from None

    async def aclose(self) -> None:
        await self._http.aclose()

    def _deadline(self) -> float:
        return asyncio.get_running_loop().time() + self._patience

    def _body(self, messages: Sequence[ChatMessage], options: ChatOptions) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._model,
            "messages": list(map(_message, messages)),
            "temperature": options.temperature,
            "max_tokens": options.max_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if options.tools:
            body["tools"] = [_function(**asdict(tool)) for tool in options.tools]
            if (choice := options.tool_choice) != "auto":
                body["tool_choice"] = (
                    _function(name=choice.name) if isinstance(choice, Tool) else choice
                )
        return _given(body)

    async def _payloads(self, body: dict[str, Any]) -> AsyncGenerator[bytes, None]:
        """The data of each server-sent event."""
        async with self._http.stream(
            "POST", self._url, json=body, headers=current_span().headers()
        ) as response:
            if not response.is_success:
                raise self._refusal(response.status_code, await anext(response.aiter_bytes(), b""))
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

    def _refusal(self, status: int, body: bytes) -> ChatError:
        if status in (401, 403):  # Its message may quote part of the key.
            return ChatError(f"The chat server answered {status}. Check SPEECHKIT_CHAT_API_KEY.")
        hint = " (SPEECHKIT_CHAT_MODEL is not set)" if not self._model and status < 429 else ""
        return ChatError(
            f"The chat server answered {status}{hint}",
            quoting=self._quoted(body),
            code="rate_limit_exceeded" if status == 429 else ChatError.code,
        )

    def _quoted(self, body: bytes) -> str:
        try:
            message = str(json.loads(body)["error"]["message"])
        except (ValueError, TypeError, LookupError):
            message = body.decode(errors="replace")
        if self._key:
            message = message.replace(self._key, "***")
        return message.strip()[:MAX_QUOTED_CHARACTERS]


class _ReplyReader:
    """Gathers the pieces of tool calls, and the ending."""

    def __init__(self) -> None:
        self.is_finished = False
        self._end = ChatEnd()
        self._calls: list[dict[str, Any]] = []

    def read(self, chunk: dict[str, Any]) -> tuple[str, bool]:
        """The chunk's text, and whether the model produced anything at all."""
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
        text = delta.get("content") or delta.get("refusal") or ""
        has_progress = any(value for key, value in delta.items() if key != "role")
        return text.encode(errors="replace").decode(), has_progress

    def end(self) -> ChatEnd:
        if not self.is_finished:
            raise ChatError("The chat server's stream broke off before the reply was complete.")
        if self._end.finish_reason != "stop":  # A call that was cut short must not be run.
            return self._end
        return replace(self._end, calls=tuple(map(_checked_call, self._calls)))

    def _add(self, piece: dict[str, Any]) -> None:
        index, id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
        call = next((call for call in reversed(self._calls) if call["index"] == index), None)
        # Some servers give every call the same index, or none.
        if call is None or (id and call["id"] and id != call["id"] and function.get("name")):
            self._calls.append(call := {"index": index, "id": id, "name": "", "arguments": ""})
        call["name"] = function.get("name") or call["name"]
        arguments = function.get("arguments") or ""
        call["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _checked_call(call: dict[str, Any]) -> ToolCall:
    """Once in the history, a malformed call would make servers refuse every later turn."""
    arguments = call["arguments"].strip() or "{}"
    try:
        is_sound = bool(call["name"]) and isinstance(json.loads(arguments), dict)
    except ValueError:
        is_sound = False
    if not is_sound:
        raise ChatError("The chat model made a tool call without a name or a JSON object.")
    return ToolCall(call["id"] or f"call_{uuid.uuid4().hex[:24]}", call["name"], arguments)


def _message(message: ChatMessage) -> dict[str, Any]:
    calls = [
        {"id": call.id, **_function(name=call.name, arguments=call.arguments)}
        for call in message.calls
    ]
    extras = {"tool_calls": calls or None, "tool_call_id": message.call_id}
    return {"role": message.role, "content": message.text, **_given(extras)}


def _function(**fields: Any) -> dict[str, Any]:
    return {"type": "function", "function": _given(fields)}


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
