"""The default back end: each of the caller's events, as a call on our own pipeline."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from speechkit.converse.history import ConversationItem
from speechkit.converse.response import ResponseOptions
from speechkit.core.errors import ForbiddenError, InvalidRequestError, SetupError, UnsupportedError
from speechkit.server.realtime.base_backend import Handlers, RealtimeBackend
from speechkit.server.realtime.connection import RealtimeConnection
from speechkit.server.realtime.events import EventWriter
from speechkit.server.realtime.session_models import session_models
from speechkit.server.service import Service
from speechkit.transcribe.live.turn_detector import TurnRules
from speechkit.wire.fields import Json
from speechkit.wire.json_reader import parse
from speechkit.wire.openai.voice_names import as_own_voice
from speechkit.wire.realtime.audio import AudioIn
from speechkit.wire.realtime.items import item_json, read_item
from speechkit.wire.realtime.session import Session, validate

READ_VERBATIM = "Read the user text aloud verbatim."
"""OpenAI's Agents SDK starts its instructions so, to use a realtime model as text-to-speech."""


class _AboutItem(BaseModel):
    item_id: Annotated[str, Field(max_length=128)]


class _Truncation(_AboutItem):
    content_index: Literal[0] = 0
    audio_end_ms: Annotated[float, Field(ge=0)]


class _ItemPosition(BaseModel):
    previous_item_id: Annotated[str, Field(max_length=128)] | None = None


class _ResponseFields(BaseModel):
    """What `response.create` has that a session has not."""

    conversation: Literal["auto", "none"] | None = None
    input: list[dict[str, Any]] | None = None
    metadata: dict[str, Any] | None = None


class PipelineBackend(RealtimeBackend):
    def __init__(self, connection: RealtimeConnection, session: Session, service: Service) -> None:
        super().__init__(connection, service.settings)
        self._runtime = service.kit.runtime
        self._can_respond = service.settings.chat_url is not None
        if session.audio.input.turn_detection and not self._can_respond:
            # Or every turn would bring an error.
            session = session.updated({"turn_detection": {"create_response": False}}, "session")
        self._events = EventWriter(connection, session)
        self._conversation = self._runtime.conversation(self._events)
        self._audio = AudioIn(session.audio.input.format)
        self._checked_voice: tuple[str | None, str] = (None, Session().audio.output.voice)

    @property
    def is_busy(self) -> bool:
        return self._conversation.is_busy

    async def open(self) -> Handlers:
        await self._adopt(self._events.session, "session.created")
        return {
            "session.update": self._update,
            "transcription_session.update": self._update_transcription,
            "input_audio_buffer.append": self._append,
            "input_audio_buffer.commit": self._commit,
            "input_audio_buffer.clear": self._clear,
            "conversation.item.create": self._create,
            "conversation.item.retrieve": self._retrieve,
            "conversation.item.truncate": self._truncate,
            "conversation.item.delete": self._delete,
            "response.create": self._respond,
            "response.cancel": self._cancel,
        }

    async def close(self) -> None:
        await self._conversation.close()

    async def _update(self, event: Json) -> None:
        session = self._events.session.updated(event.get("session"), "session")
        await self._adopt(session, "session.updated")

    async def _update_transcription(self, event: Json) -> None:
        session = self._events.session.updated(event.get("session"), "session")
        session = session.model_copy(update={"type": "transcription"})
        await self._adopt(session, "transcription_session.updated")

    async def _adopt(self, session: Session, announcement: str) -> None:
        conversation, runtime = self._conversation, self._runtime
        models = await session_models(runtime, session)
        transcription = replace(session.transcribe_options(), model=models.recognizer)
        is_named = not (await runtime.catalog.named("asr", models.recognizer))[0].is_default
        if is_named or transcription.language or transcription.prompt or transcription.keywords:
            await runtime.transcription.check(transcription)
        defaults = await self._response_options(session, models.speech)
        tasks = {model.task for model in await runtime.catalog.describe()}
        rules, warnings = await self._turn_rules(session)
        hints: tuple[str, ...] = ()
        if rules and rules.endings:
            hints = (await runtime.transcription.abilities(transcription)).hints
        if session.audio.input.format.known() != self._audio.format.known():
            await conversation.hear(self._audio.flush())
            self._audio = AudioIn(session.audio.input.format)
        self._events.session = session
        conversation.rules, conversation.defaults = rules, defaults
        conversation.recognizer.options = transcription
        gives_partials = runtime.settings.partial_transcripts and session.reports_transcripts
        conversation.recognizer.gives_partials = gives_partials
        conversation.recognizer.scores_endings = "logprobs" in hints
        capabilities = {
            "back_end": "pipeline",
            "responses": self._can_respond,
            "transcription": "transcription" in tasks,
            "partial_transcripts": gives_partials,
            "text_input": True,
            "interruption": True,
            "truncation": True,
            "voices": "speech" in tasks,
        }
        self.connection.emit_session(
            announcement, session, capabilities, warnings + models.warnings
        )

    async def _turn_rules(self, session: Session) -> tuple[TurnRules | None, list[str]]:
        try:
            model = await self._runtime.catalog.turn_model() if session.is_semantic else None
        except SetupError as error:
            rules = session.turn_rules(None)
            silence = f"{rules.silence_seconds * 1000:.0f} ms of silence" if rules else ""
            return rules, [f"semantic_vad falls back to server_vad, with {silence}. {error}"]
        return session.turn_rules(model), []

    async def _response_options(self, session: Session, model: str | None) -> ResponseOptions:
        options, name = session.response_options(), session.audio.output.voice
        if options.speech is None:
            return options
        speech = replace(options.speech, model=model)
        with suppress(UnsupportedError):  # A session may never need to speak.
            speech = replace(speech, voice=await as_own_voice(self._runtime, speech, name))
        if (model, name) != self._checked_voice:
            await self._runtime.speech.check(speech)
            self._checked_voice = (model, name)
        return replace(options, speech=speech)

    async def _append(self, event: Json) -> None:
        audio = event.get("audio")
        size = len(audio) if isinstance(audio, str) else 0
        await self._conversation.hear(await parse(size, self._audio.push, audio))

    async def _commit(self, _: Json) -> None:
        await self._conversation.commit(self._audio.flush())

    async def _clear(self, _: Json) -> None:
        self.connection.emit("input_audio_buffer.cleared")
        self._conversation.clear(self._audio.flush())

    async def _create(self, event: Json) -> None:
        after = validate(_ItemPosition, event, "").previous_item_id
        item, audio = await asyncio.to_thread(read_item, event.get("item"), self._audio.format)
        await self._conversation.add(self._permitted(item, "item"), after, audio)

    async def _retrieve(self, event: Json) -> None:
        item = self._conversation.history.find(validate(_AboutItem, event, "").item_id)
        self.connection.emit("conversation.item.retrieved", item=item_json(item))

    async def _truncate(self, event: Json) -> None:
        cut = validate(_Truncation, event, "")
        self._conversation.truncate(cut.item_id, cut.audio_end_ms / 1000)
        self.connection.emit(
            "conversation.item.truncated",
            item_id=cut.item_id,
            content_index=0,
            audio_end_ms=round(cut.audio_end_ms),
        )

    async def _delete(self, event: Json) -> None:
        self._conversation.delete(validate(_AboutItem, event, "").item_id)

    async def _respond(self, event: Json) -> None:
        if self._events.session.type == "transcription":
            raise UnsupportedError("A transcription session makes no responses.", param="type")
        asked = event.get("response") or {}
        own, own_keys = validate(_ResponseFields, asked, "response"), _ResponseFields.model_fields
        changes = {key: value for key, value in asked.items() if key not in own_keys}
        session = self._events.session.updated(changes, "response")
        models = await session_models(self._runtime, session)
        options = replace(
            await self._response_options(session, models.speech),
            context=None if own.input is None else list(map(self._context_item, own.input)),
            joins_history=own.conversation != "none",
            metadata=own.metadata,
        )
        match options.context:
            case [item] if item.kind == "user" and options.instructions.startswith(READ_VERBATIM):
                options = replace(options, recital=item.text)
        self._events.next_response = session
        try:
            self._conversation.respond(options).warnings.extend(session.warnings())
        finally:
            self._events.next_response = None

    def _context_item(self, value: Json) -> ConversationItem:
        if value.get("type") == "item_reference":
            return self._conversation.history.find(str(value.get("id"))[:128], "response.input")
        item, audio = read_item(value, self._audio.format, "response.input")
        if audio is not None:
            raise InvalidRequestError(
                "Add audio with conversation.item.create, and name it here by item_reference.",
                param="response.input",
            )
        return self._permitted(item, "response.input")

    def _permitted(self, item: ConversationItem, param: str) -> ConversationItem:
        if item.kind == "system" and self._events.session.has_fixed_instructions:
            fault = "cannot have the role system: the client secret sets the instructions."
            raise ForbiddenError.about(param, fault)
        return item

    async def _cancel(self, event: Json) -> None:
        self._conversation.cancel(event.get("response_id"))
