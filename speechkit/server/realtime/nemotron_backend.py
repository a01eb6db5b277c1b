"""The other back end: a gateway to Nemotron VoiceChat, which listens and speaks in one model."""

import asyncio
import base64
from collections.abc import Iterator
from typing import Any

from speechkit.audio.pcm import from_pcm16
from speechkit.core.errors import InvalidRequestError, LimitError, UnsupportedError
from speechkit.core.ids import new_id
from speechkit.server.realtime.base_backend import Handlers, RealtimeBackend
from speechkit.server.realtime.connection import RealtimeConnection
from speechkit.server.realtime.events import usage_json
from speechkit.server.realtime.nemotron_link import FRAME_SECONDS, OUTPUT_RATE, DuplexLink
from speechkit.server.service import Service
from speechkit.wire.fields import Json
from speechkit.wire.realtime.audio import AudioIn, AudioOut
from speechkit.wire.realtime.beta import BETA_EVENTS
from speechkit.wire.realtime.session import DEFAULT_INSTRUCTIONS, Session

MAX_TOOLS = 5
SERVER_OWNED = "nvc_"
CAPABILITIES = {
    "back_end": "nemotron_voicechat",
    "responses": True,
    "transcription": False,
    "text_input": False,
    "interruption": False,
    "truncation": False,
    "voices": False,
    "max_tools": MAX_TOOLS,
    "frame_ms": round(FRAME_SECONDS * 1000),
}
OUR_PIPELINE = "speechkit's own pipeline can, without SPEECHKIT_DUPLEX_URL."
UNSUPPORTED = {
    "response.cancel": "be stopped: it gives way by itself when it hears the caller",
    "conversation.item.truncate": "forget what it has said",
    "conversation.item.delete": "forget an item",
    "transcription_session.update": "transcribe here; connect with ?intent=transcription",
}
HARMLESS_OPTIONS = ("metadata", "modalities", "output_modalities")
GA_EVENTS = {beta: ga for ga, beta in BETA_EVENTS.items() if beta.startswith("response.")}
PASSED_EVENTS = (
    "response.created", "response.done", "response.output_", "response.content_part.",
    "response.function_call_arguments.", "conversation.item.added", "conversation.item.done",
    "conversation.item.retrieved",
)  # fmt: skip
PASSED_FIELDS = (
    "response_id", "item_id", "previous_item_id", "output_index", "content_index", "delta", "text",
    "transcript", "call_id", "name", "arguments", "item", "part", "response", "id", "object",
    "type", "status", "status_details", "reason", "output", "role", "content",
)  # fmt: skip


class NemotronBackend(RealtimeBackend):
    def __init__(self, connection: RealtimeConnection, session: Session, service: Service) -> None:
        super().__init__(connection, service.settings)
        self._link = DuplexLink(service.settings)
        # With no instructions, the model has its own.
        own = "" if session.instructions == DEFAULT_INSTRUCTIONS else session.instructions
        self._session = _as_supported(session.model_copy(update={"instructions": own}))
        self._sound_in = AudioIn(session.audio.input.format)
        self._sounds_out: dict[str, AudioOut] = {}
        self._call_names: dict[str, str] = {}
        self._awaited_calls: set[str] = set()
        self._unclaimed_results = 0
        self._has_begun = False

    async def open(self) -> Handlers:
        _check(self._session, {})
        self.connection.emit_session("session.created", self._session, CAPABILITIES)
        return {
            "session.update": self._update,
            "input_audio_buffer.append": self._append,
            "input_audio_buffer.commit": self._commit,
            "input_audio_buffer.clear": self._clear,
            "conversation.item.create": self._create,
            "conversation.item.retrieve": self._retrieve,
            "response.create": self._respond,
        } | dict.fromkeys(UNSUPPORTED, self._refuse)

    async def close(self) -> None:
        await self._link.close()

    async def _update(self, event: Json) -> None:
        session = self._session.updated(event.get("session"), "session")
        _check(session, event["session"])
        fixed = [(each.instructions, each.known()["tools"]) for each in (session, self._session)]
        if self._has_begun and fixed[0] != fixed[1]:
            raise UnsupportedError(
                "Nemotron VoiceChat's instructions and tools are fixed by the first update or "
                "audio. Connect again to change them.",
                param="session",
            )
        if session.audio.input.format.known() != self._sound_in.format.known():
            self._link.say(self._sound_in.flush())
            self._sound_in = AudioIn(session.audio.input.format)
        actual = _as_supported(session)
        unmet = _unmet(session.known(), actual.known())
        notes = [f"{name} was ignored: the model decides it." for name in unmet]
        self._session = actual
        await self._begin()
        self.connection.emit_session("session.updated", actual, CAPABILITIES, notes)

    async def _begin(self) -> None:
        """Open the model's session, now that its instructions and tools are known."""
        if not self._has_begun:
            self._has_begun = True
            opened = asyncio.Event()
            self.run_or_end(self._relay(opened))
            await opened.wait()  # If it fails, the conversation ends, and this wait with it.

    async def _relay(self, opened: asyncio.Event) -> None:
        await self._link.open(self._session.instructions, self._session.known()["tools"])
        opened.set()
        self.run_or_end(self._link.send_frames())
        while True:
            self._pass_on(await self._link.receive())
            await self.connection.caught_up()

    async def _append(self, event: Json) -> None:
        self._link.say(await asyncio.to_thread(self._sound_in.push, event.get("audio")))
        await self._begin()

    async def _commit(self, _: Json) -> None:
        self._link.say(self._sound_in.flush(), is_last=True)
        self.connection.emit(
            "input_audio_buffer.committed", item_id=new_id("item"), previous_item_id=None
        )

    async def _clear(self, _: Json) -> None:
        self._sound_in.flush()
        self._link.drop_unsent()
        self.connection.emit("input_audio_buffer.cleared")

    async def _create(self, event: Json) -> None:
        item = event.get("item")
        if not isinstance(item, dict) or item.get("type") != "function_call_output":
            raise UnsupportedError(
                f"Nemotron VoiceChat cannot take items other than tool results. {OUR_PIPELINE}",
                param="item",
            )
        call_id, output = item.get("call_id"), item.get("output")
        code = "invalid_function_call_output"
        if not isinstance(call_id, str) or call_id not in self._awaited_calls:
            raise InvalidRequestError(
                "call_id must name a call that has no result yet.", param="item.call_id", code=code
            )
        if not isinstance(output, str):
            raise InvalidRequestError("output must be a string.", param="item.output", code=code)
        self._link.check_result(output)
        self._awaited_calls.remove(call_id)
        self._unclaimed_results += 1
        result = {"type": item["type"], "call_id": call_id, "output": output}
        await self._link.send(_forwarded(event, item=result))

    async def _retrieve(self, event: Json) -> None:
        if not self._has_begun:
            raise InvalidRequestError("The conversation has no items yet.", param="item_id")
        await self._link.send(_forwarded(event, item_id=event.get("item_id")))

    async def _respond(self, event: Json) -> None:
        """Clients ask for the answer to a tool's result, which the model gives unasked."""
        asked = event.get("response") or {}
        is_plain = isinstance(asked, dict) and all(
            key in HARMLESS_OPTIONS or not value for key, value in asked.items()
        )
        if not (self._unclaimed_results and is_plain):
            raise UnsupportedError(
                f"Nemotron VoiceChat cannot be told when or how to answer. {OUR_PIPELINE}"
            )
        self._unclaimed_results -= 1

    async def _refuse(self, event: Json) -> None:
        raise UnsupportedError(
            f"Nemotron VoiceChat cannot {UNSUPPORTED[event['type']]}. {OUR_PIPELINE}", param="type"
        )

    def _pass_on(self, event: Json) -> None:
        kind: str = GA_EVENTS.get(event["type"]) or event["type"]
        if kind == "error":
            self.connection.emit("error", error=event["error"])
        if not kind.startswith(PASSED_EVENTS):
            return
        fields = _public(event)
        del fields["type"]
        if (item := fields.get("item", {})).get("type") == "function_call":
            if kind == "response.output_item.added":
                self._call_names[item["call_id"]] = item["name"]
                self._awaited_calls.add(item["call_id"])
        elif kind == "response.function_call_arguments.done":
            fields["name"] = self._call_names.pop(fields["call_id"], fields.get("name"))
        elif kind == "response.output_audio.delta":
            if (sound := self._sounds_out.get(fields["item_id"])) is None:
                rate = event.get("sample_rate_hz") or OUTPUT_RATE
                sound = AudioOut(rate, self._session.audio.output.format)
                self._sounds_out[fields["item_id"]] = sound
            fields["delta"] = sound.push(from_pcm16(base64.b64decode(fields["delta"])))
            if not fields["delta"]:
                return
        elif kind == "response.done":
            fields["response"] |= _ending(fields["response"])
        elif kind == "response.output_audio.done":
            sound = self._sounds_out.pop(fields["item_id"], None)
            if sound and (tail := sound.flush()):
                self.connection.emit("response.output_audio.delta", **fields, delta=tail)
        self.connection.emit(kind, **fields)


def _check(session: Session, asked: Json) -> None:
    extra = asked.get("extra_body")
    keys = [*asked, *(extra if isinstance(extra, dict) else ())]
    if owned := [key[:100] for key in keys if key.startswith(SERVER_OWNED)]:
        raise InvalidRequestError(
            f"{owned[0]} belongs to the model's server, and cannot be set.", param="session"
        )
    if len(session.tools) > MAX_TOOLS:
        raise LimitError(
            f"Nemotron VoiceChat takes at most {MAX_TOOLS} tools.", param="session.tools"
        )
    if session.type == "transcription":
        raise UnsupportedError(
            f"Nemotron VoiceChat cannot {UNSUPPORTED['transcription_session.update']}.",
            param="session.type",
        )


def _as_supported(session: Session) -> Session:
    """The session, with what the model does in place of what it cannot be told."""
    plain, actual = Session(), session.model_copy(deep=True)
    actual.audio.input.turn_detection = actual.audio.input.transcription = None
    actual.audio.output.voice, actual.audio.output.speed = "nemotron", 1.0
    chat = ("tool_choice", "parallel_tool_calls", "reasoning", "temperature", "max_output_tokens")
    for name in ("output_modalities", *chat, "include"):
        setattr(actual, name, getattr(plain, name))
    return actual


def _unmet(asked: Any, actual: Any, path: str = "") -> Iterator[str]:
    """The path of each setting whose value is not the one that was asked for."""
    if isinstance(asked, dict) and isinstance(actual, dict):
        for key in asked:
            yield from _unmet(asked[key], actual[key], f"{path}.{key}".strip("."))
    elif asked != actual and not (path == "output_modalities" and "audio" in asked):
        yield path


def _ending(response: Json) -> Json:
    """vLLM-Omni gives no usage, and has reasons of its own where OpenAI has an error."""
    status, details = response["status"], None
    if status == "failed":
        reason = (response.get("status_details") or {}).get("reason") or "no reason given"
        message = f"Nemotron VoiceChat failed: {reason}."
        error = {"type": "server_error", "code": "engine_error", "message": message}
        details = {"type": status, "error": error}
    elif status != "completed":
        details = {"type": status}
    return {"status_details": details, "usage": usage_json()}


def _forwarded(event: Json, **fields: Any) -> Json:
    return {"type": event["type"], "event_id": event.get("event_id"), **fields}


def _public(value: Any) -> Any:
    """The value without the fields that vLLM-Omni adds, at any depth."""
    if isinstance(value, list):
        return list(map(_public, value))
    if not isinstance(value, dict):
        return value
    return {key: _public(inner) for key, inner in value.items() if key in PASSED_FIELDS}
