"""POST /v1/audio/speech"""

import asyncio
import base64
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request, Response

from speechkit.audio.write.formats import FORMATS
from speechkit.core.errors import spelled
from speechkit.core.speech import Samples
from speechkit.formats.transcripts import captions_json
from speechkit.runtime.streams import SpeechStream
from speechkit.server.audio_reply import ChunkEncoder, encoded_file, file_reply, json_reply
from speechkit.server.bodies import openapi_body, read_body, read_text_body
from speechkit.server.replies import (
    Streamed,
    event,
    outcome_headers,
    require_all_words,
    speech_headers,
    token_usage,
    with_error_event,
)
from speechkit.server.service import Service, ServiceDependency
from speechkit.speak.mode import STREAMED, WHOLE
from speechkit.speak.result import SpeechReport
from speechkit.speak.script import Say, Script
from speechkit.wire.json_reader import parse, parse_json
from speechkit.wire.openai.speech_body import OpenAISpeechRequest, SpeechBody, parse_speech_request
from speechkit.wire.openai.voice_names import as_own_voice
from speechkit.wire.speaking import resolve_voice, review_json

router = APIRouter(tags=["OpenAI"])

ONLY_AUDIO = "application/octet-stream"
"""What OpenAI's SDKs accept. They do not read events, and LiveKit takes only their audio."""


@router.post("/v1/audio/speech", openapi_extra=openapi_body(SpeechBody))
async def create_speech(request: Request, service: ServiceDependency) -> Response:
    """Speak a text, streaming the audio as it is generated."""
    asked = await read_speech_request(request, service)
    with spelled(asked.speech.spellings):
        if not asked.is_streamed:
            return await _whole_file(asked, service)
        return await _stream(asked, service, request.headers.get("accept") == ONLY_AUDIO)


async def _stream(asked: OpenAISpeechRequest, service: Service, wants_only_audio: bool) -> Response:
    report = SpeechReport()
    chunks = _encoded(asked, report, service)
    body = _events(chunks, asked, report) if asked.as_events else chunks
    if wants_only_audio or not asked.as_events:
        body = _whole_or_broken(body, asked, report)
    if asked.as_events:
        body = with_error_event(body, service, breaks=wants_only_audio)
    first = await anext(body)  # Until here, a failure can still be a status.
    media_type = "text/event-stream" if asked.as_events else FORMATS[asked.format].media_type
    headers = outcome_headers([*asked.speech.warnings, *report.warnings])
    return Streamed(first, body, media_type, headers | {"x-sample-rate": str(asked.sample_rate)})


async def read_speech_request(request: Request, service: Service) -> OpenAISpeechRequest:
    # Only a recording to clone can be larger than a text, and a client secret may send none.
    is_text = request.auth.is_token
    body = await (read_text_body(request, service.settings) if is_text else read_body(request))
    data = await parse_json(body, service.settings)
    return await parse(len(body), parse_speech_request, data, service.settings)


async def _script(asked: OpenAISpeechRequest, service: Service) -> Script:
    speech, runtime = asked.speech, service.kit.runtime
    if isinstance(speech.voice, str) and "voice" not in speech.spellings:
        speech = replace(speech, voice=await as_own_voice(runtime, speech.options, speech.voice))
    yield Say(asked.text, await resolve_voice(speech, runtime))


async def _whole_file(asked: OpenAISpeechRequest, service: Service) -> Response:
    report, rate = SpeechReport(), asked.sample_rate
    source = service.kit.runtime.speech.stream(_script(asked, service), report, WHOLE)

    async def samples() -> AsyncGenerator[Samples, None]:
        async for chunk in stream:
            yield chunk
        if not asked.speech.captions:
            _require_words(asked, report)

    with SpeechStream(service.kit.bridge, source, report) as stream:
        file = await encoded_file(samples(), asked.format, rate)
    headers = speech_headers(asked.speech.warnings, report)
    if asked.speech.captions:
        fields = {"format": asked.format, "sample_rate": rate} | await _outcome(asked, report)
        return await json_reply(file, "audio", fields, headers)
    return file_reply(file, FORMATS[asked.format].media_type, headers)


async def _encoded(
    asked: OpenAISpeechRequest, report: SpeechReport, service: Service
) -> AsyncGenerator[bytes, None]:
    encoder = ChunkEncoder(asked.format, asked.sample_rate)
    source = service.kit.runtime.speech.stream(_script(asked, service), report, STREAMED)
    with SpeechStream(service.kit.bridge, source, report) as stream:
        async for samples in stream:
            if data := await encoder.push(samples):
                yield data
    yield encoder.finish()


async def _whole_or_broken(
    chunks: AsyncGenerator[bytes, None], asked: OpenAISpeechRequest, report: SpeechReport
) -> AsyncGenerator[bytes, None]:
    """Raw audio has no place to say that words are missing, so it must not end as if whole."""
    async with aclosing(chunks):
        async for chunk in chunks:
            yield chunk
    _require_words(asked, report)


def _require_words(asked: OpenAISpeechRequest, report: SpeechReport) -> None:
    require_all_words(report, asked.speech.options.sampling.max_new_tokens)


async def _events(
    chunks: AsyncGenerator[bytes, None], asked: OpenAISpeechRequest, report: SpeechReport
) -> AsyncGenerator[bytes, None]:
    captioned = 0
    async with aclosing(chunks):
        async for chunk in chunks:
            if not chunk:
                continue
            delta: dict[str, Any] = {"type": "speech.audio.delta"}
            if timed := report.captions[captioned:]:
                captioned += len(timed)
                delta["timestamps"] = captions_json(timed)
            yield event(delta | {"audio": base64.b64encode(chunk).decode()})
    yield event({"type": "speech.audio.done", **await _outcome(asked, report)})


async def _outcome(asked: OpenAISpeechRequest, report: SpeechReport) -> dict[str, Any]:
    return {
        "usage": token_usage(report.prompt_tokens, report.generated_tokens),
        "finish_reason": report.finish_reason,
        "warnings": [*asked.speech.warnings, *report.warnings],
        **await asyncio.to_thread(review_json, report, asked.speech),
    }
