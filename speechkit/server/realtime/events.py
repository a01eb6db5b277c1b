"""Tells the caller what happens in a conversation, as the protocol's events."""

from speechkit.converse.history import ConversationItem
from speechkit.converse.response import Response
from speechkit.core.chat import ChatEnd
from speechkit.core.ids import new_id
from speechkit.core.speech import Samples
from speechkit.core.transcript import Segment, Transcript
from speechkit.formats.transcripts import languages_json, logprobs_json
from speechkit.server.realtime.connection import RealtimeConnection
from speechkit.server.replies import token_usage
from speechkit.wire.fields import Json
from speechkit.wire.realtime.audio import AudioOut
from speechkit.wire.realtime.items import item_json, part_json
from speechkit.wire.realtime.session import INCLUDE_LOGPROBS, Session

TRANSCRIPTION = "conversation.item.input_audio_transcription"


class EventWriter:
    def __init__(self, connection: RealtimeConnection, session: Session) -> None:
        self.session = session
        self.next_response: Session | None = None
        """The session with one response's own settings."""
        self._responding = session
        self._connection = connection
        self._emit = connection.emit
        self.caught_up = connection.caught_up
        self.failed = connection.emit_error
        self._audio: AudioOut | None = None
        self._conversation_id = new_id("conv")

    def speech_started(self, item_id: str, at: float) -> None:
        self._emit("input_audio_buffer.speech_started", item_id=item_id, audio_start_ms=_ms(at))

    def speech_stopped(self, item_id: str, at: float) -> None:
        self._emit("input_audio_buffer.speech_stopped", item_id=item_id, audio_end_ms=_ms(at))

    def timed_out(self, item_id: str, since: float, at: float) -> None:
        times = {"audio_start_ms": _ms(since), "audio_end_ms": _ms(at)}
        self._emit("input_audio_buffer.timeout_triggered", item_id=item_id, **times)

    def heard(self, item_id: str, words: list[Segment]) -> None:
        ids = {"item_id": item_id, "content_index": 0}
        for segment in words if self.session.reports_transcripts else ():
            self._emit(
                f"{TRANSCRIPTION}.delta", **ids, delta=segment.text, **self._logprobs([segment])
            )

    def committed(self, item: ConversationItem, previous_id: str | None) -> None:
        self._emit("input_audio_buffer.committed", item_id=item.id, previous_item_id=previous_id)

    def item_added(self, item: ConversationItem, previous_id: str | None) -> None:
        self._emit("conversation.item.added", item=item_json(item), previous_item_id=previous_id)

    def item_done(self, item: ConversationItem, previous_id: str | None) -> None:
        self._emit("conversation.item.done", item=item_json(item), previous_item_id=previous_id)

    def item_deleted(self, item: ConversationItem) -> None:
        self._emit("conversation.item.deleted", item_id=item.id)

    def transcribed(self, item: ConversationItem, outcome: Transcript | Exception) -> None:
        ids = {"item_id": item.id, "content_index": 0}
        if isinstance(outcome, Exception):
            self._emit(f"{TRANSCRIPTION}.failed", **ids, error=self._connection.error_json(outcome))
        elif self.session.reports_transcripts:
            self._emit(
                f"{TRANSCRIPTION}.completed",
                **ids,
                transcript=outcome.text,
                usage={"type": "duration", "seconds": round(outcome.duration, 3)},
                language=outcome.language,
                languages=languages_json(outcome),
                **self._logprobs(outcome.segments),
                warnings=outcome.warnings,
            )

    def response_started(self, response: Response) -> None:
        self._responding, self.next_response = self.next_response or self.session, None
        self._emit("response.created", response=self._response_json(response))

    def output_started(self, response: Response, item: ConversationItem) -> None:
        ids = _output_ids(response, item)
        self._emit("response.output_item.added", **ids, item=item_json(item))

    def wrote(self, response: Response, item: ConversationItem, text: str) -> None:
        ids = _part_ids(response, item)
        if item.kind == "call":
            self._emit("response.function_call_arguments.delta", **ids, delta=text)
            return
        if text == item.text:
            empty = part_json(ConversationItem("assistant", is_audio=item.is_audio))
            self._emit("response.content_part.added", **ids, part=empty)
        kind = "output_audio_transcript" if item.is_audio else "output_text"
        self._emit(f"response.{kind}.delta", **ids, delta=text)

    def spoke(
        self, response: Response, item: ConversationItem, samples: Samples, rate: int
    ) -> None:
        self._audio = self._audio or AudioOut(rate, self._responding.audio.output.format)
        self._emit_audio(self._audio.push(samples), _part_ids(response, item))

    def output_done(self, response: Response, item: ConversationItem) -> None:
        ids = _part_ids(response, item)
        sound, self._audio = self._audio, None
        if item.kind == "call":
            self._emit(
                "response.function_call_arguments.done",
                **ids,
                name=item.name,
                arguments=item.text,
            )
        else:
            if item.is_audio:
                if sound and response.status != "cancelled":
                    self._emit_audio(sound.flush(), ids)
                self._emit("response.output_audio.done", **ids)
                self._emit("response.output_audio_transcript.done", **ids, transcript=item.text)
            else:
                self._emit("response.output_text.done", **ids, text=item.text)
            self._emit("response.content_part.done", **ids, part=part_json(item))
        self._emit("response.output_item.done", **_output_ids(response, item), item=item_json(item))

    def response_done(self, response: Response) -> None:
        self._emit(
            "response.done", response=self._response_json(response), warnings=response.warnings
        )

    def _logprobs(self, segments: list[Segment]) -> Json:
        scores = logprobs_json(segments) if INCLUDE_LOGPROBS in (self.session.include or ()) else []
        return {"logprobs": scores} if scores else {}

    def _emit_audio(self, audio: str, ids: Json) -> None:
        if audio:
            self._emit("response.output_audio.delta", **ids, delta=audio)

    def _response_json(self, response: Response) -> Json:
        options, output = response.options, self._responding.audio.output
        details: Json | None = None
        if response.error is not None:
            details = {
                "type": response.status,
                "error": self._connection.error_json(response.error),
            }
        elif response.reason:
            details = {"type": response.status, "reason": response.reason}
        return {
            "id": response.id,
            "object": "realtime.response",
            "status": response.status,
            "status_details": details,
            "output": list(map(item_json, response.output)),
            "output_modalities": ["audio" if options.speech else "text"],
            "audio": {"output": {"format": output.format.known(), "voice": output.voice}},
            "max_output_tokens": self._responding.max_output_tokens,
            "conversation_id": self._conversation_id if options.joins_history else None,
            "metadata": options.metadata,
            "usage": None if response.status == "in_progress" else usage_json(response.end),
        }


def usage_json(end: ChatEnd | None = None) -> Json:
    """The chat model's tokens. Clients fail on a null, so what was not counted is 0."""
    prompt, generated = (end.prompt_tokens or 0, end.generated_tokens or 0) if end else (0, 0)
    return token_usage(prompt, generated) | {
        "input_token_details": {"text_tokens": prompt, "audio_tokens": 0, "cached_tokens": 0},
        "output_token_details": {"text_tokens": generated, "audio_tokens": 0},
    }


def _output_ids(response: Response, item: ConversationItem) -> Json:
    return {"response_id": response.id, "output_index": response.output.index(item)}


def _part_ids(response: Response, item: ConversationItem) -> Json:
    within = {"call_id": item.call_id} if item.kind == "call" else {"content_index": 0}
    return {**_output_ids(response, item), "item_id": item.id, **within}


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
