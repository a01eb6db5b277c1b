"""Transcription and translation, for OpenAI's, vLLM's and hfendpoints' clients."""

import asyncio
import itertools
import math
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Form, Response

from speechkit.core.bridge import Stream
from speechkit.core.caller import request_id
from speechkit.core.errors import spelled
from speechkit.core.options import TranscribeOptions, WordTimesUse
from speechkit.core.transcript import Segment, Transcript
from speechkit.formats.transcripts import (
    SUBTITLE_FORMATS,
    diarized_segment,
    languages_json,
    logprobs_json,
    plain_text,
    render,
    segment_with_words,
    transcript_json,
)
from speechkit.server.bodies import UploadRoute
from speechkit.server.replies import Streamed, event, outcome_headers, token_usage, with_error_event
from speechkit.server.service import Service, ServiceDependency
from speechkit.text.languages import language_name
from speechkit.wire.openai.transcription_form import TranscriptionForm
from speechkit.wire.options import without_unusable

router = APIRouter(route_class=UploadRoute)

FormBody = Annotated[TranscriptionForm, Form(media_type="multipart/form-data")]
SDK_FIGURES = ("temperature", "avg_logprob", "no_speech_prob")


@router.post("/v1/audio/transcriptions", tags=["OpenAI"])
async def transcribe(form: FormBody, service: ServiceDependency) -> Response:
    """Write down what a recording says."""
    return await _TranscriptionRequest(form, service).respond()


@router.post("/v1/audio/translations", tags=["OpenAI"])
async def translate(form: FormBody, service: ServiceDependency) -> Response:
    """Write down what a recording says, in English."""
    return await _TranscriptionRequest(form, service, task="translation").respond()


@router.post("/api/v1/audio/transcriptions", tags=["hfendpoints"])
async def transcribe_as_sdk(form: FormBody, service: ServiceDependency) -> Response:
    """Transcribe in hfendpoints' format: 0 for a missing figure, and errors as plain text."""
    return await _TranscriptionRequest(form, service, as_sdk=True).respond()


@dataclass
class _TranscriptionRequest:
    form: TranscriptionForm
    service: Service
    task: str = "transcription"
    as_sdk: bool = False
    transcript: Transcript = field(default_factory=Transcript)

    async def respond(self) -> Response:
        form, kit, transcript = self.form, self.service.kit, self.transcript
        options, spellings = await form.options(
            self.task == "translation", kit.settings, transcript.warnings
        )
        abilities = await kit.bridge.acall(kit.runtime.transcription.abilities(options))
        has_subtitles = form.response_format in SUBTITLE_FORMATS or form.streams_details
        if has_subtitles and abilities.word_times and not options.word_times:
            options = replace(options, word_times=True, word_times_use=WordTimesUse.OPTIONAL)
        if self.as_sdk:  # Its NeMo handler accepts these, and ignores them.
            options = without_unusable(options, abilities, spellings, transcript.warnings)
        deltas = self._deltas(options, spellings)
        if form.stream:
            events = with_error_event(self._events(deltas, options), self.service)
            first = await anext(events)
            return Streamed(
                first, events, "text/event-stream", outcome_headers(transcript.warnings)
            )
        async for _ in deltas:
            pass
        body, media_type = await asyncio.to_thread(self._body, options)
        headers = outcome_headers(transcript.warnings, transcript.finish_reason)
        return Response(body, media_type=media_type, headers=headers)

    async def _deltas(
        self, options: TranscribeOptions, spellings: dict[str, str]
    ) -> AsyncGenerator[Segment, None]:
        kit = self.service.kit
        source = kit.runtime.transcription.stream(self.form.file.file, options, self.transcript)
        with spelled(spellings), Stream(kit.bridge, source) as segments:
            async for segment in segments:
                yield segment

    def _body(self, options: TranscribeOptions) -> tuple[bytes, str]:
        format, transcript = self.form.response_format, self.transcript
        if not format.endswith("json"):
            text = plain_text(transcript) if format == "text" else render(transcript, format)
            return text.encode(), "text/vtt" if format == "vtt" else "text/plain"
        body = transcript_json(transcript, format)
        if self.as_sdk:
            body.pop("languages", None)
        else:
            body |= _extras(transcript, options)
            body["usage"] = {"type": "duration", "seconds": math.ceil(transcript.duration)}
            if transcript.warnings:
                body["warnings"] = transcript.warnings
        if format == "verbose_json":
            # Clients' types want a string. "und" is ISO's code for an undetermined language.
            body["language"] = self._language(options) or ("en" if self.as_sdk else "und")
            for segment in body["segments"] if self.as_sdk else ():
                segment.update({name: segment[name] or 0.0 for name in SDK_FIGURES})
        return orjson.dumps(body), "application/json"

    def _language(self, options: TranscribeOptions) -> str | None:
        if self.task == "translation":  # OpenAI gives the name of the one that it is written in.
            return language_name(options.to_language or "en").lower()
        return self.transcript.language

    async def _events(
        self, deltas: AsyncGenerator[Segment, None], options: TranscribeOptions
    ) -> AsyncGenerator[bytes, None]:
        """Each event has OpenAI's keys and vLLM's, so both clients can read one stream."""
        form, transcript = self.form, self.transcript
        chunk = {
            "id": f"{self.task}-{request_id.get()}",
            "object": f"{self.task}.chunk",
            "created": int(time.time()),
            "model": options.model or "",
        }

        def both(own: dict[str, Any], text: str, ending: str | None, with_usage: bool) -> bytes:
            choice = {"index": 0, "delta": {"content": text}, "finish_reason": ending}
            usage = {"usage": _token_usage(transcript)} if with_usage else {}
            return event({**own, **chunk, "choices": [choice], **usage})

        is_continuous = form.stream_include_usage and form.stream_continuous_usage_stats
        numbers = itertools.count()
        async with aclosing(deltas):
            async for segment in deltas:
                delta: dict[str, Any] = {
                    "type": "transcript.text.delta",
                    "delta": segment.text,
                    "language": segment.language,
                }
                if options.logprobs:
                    delta["logprobs"] = logprobs_json([segment])
                number = next(numbers)
                if form.streams_details:
                    delta["segment"] = segment_with_words(number, segment)
                if segment.speaker is None:
                    yield both(delta, segment.text, None, is_continuous)
                    continue
                whole = diarized_segment(number, segment)
                yield both(delta | {"segment_id": whole["id"]}, segment.text, None, is_continuous)
                yield event(whole | {"choices": []})
        done = {
            "type": "transcript.text.done",
            "text": transcript.text,
            "language": self._language(options),
            **_extras(transcript, options),
            "warnings": transcript.warnings,
        }
        if form.streams_details:
            done["subtitles"] = await asyncio.to_thread(
                lambda: {format: render(transcript, format) for format in SUBTITLE_FORMATS}
            )
        yield both(done, "", transcript.finish_reason, form.stream_include_usage)
        if form.stream_include_usage:
            yield event({**chunk, "choices": [], "usage": _token_usage(transcript)})
        yield b"data: [DONE]\n\n"


def _extras(transcript: Transcript, options: TranscribeOptions) -> dict[str, Any]:
    logprobs = {"logprobs": logprobs_json(transcript.segments)} if options.logprobs else {}
    return {"languages": languages_json(transcript), **logprobs}


def _token_usage(transcript: Transcript) -> dict[str, Any]:
    prompt, generated = transcript.prompt_tokens, transcript.generated_tokens
    as_vllm = {"prompt_tokens": prompt, "completion_tokens": generated}
    return {"type": "tokens", **token_usage(prompt, generated), **as_vllm}
