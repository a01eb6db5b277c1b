"""POST /v1/audio/speech"""

import asyncio
import base64
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response

from speechkit.audio.resample import Resampler, resample
from speechkit.audio.write.encode import FORMATS, StreamEncoder, encode
from speechkit.core.errors import EngineError
from speechkit.core.speech import Samples
from speechkit.endpoint.dispatch import speak_one, stream_one
from speechkit.endpoint.reply import review_fields
from speechkit.models.orpheus.vocabulary import SAMPLE_RATE
from speechkit.runtime.streams import SpeechStream
from speechkit.server.bodies import THREAD_ABOVE_BYTES, parse_json, read_body
from speechkit.server.openai.speech_body import SpeechRequest, parse_speech_request
from speechkit.server.replies import (
    Streamed,
    event,
    outcome_headers,
    speech_headers,
    with_error_event,
)
from speechkit.server.schemas import SPEECH_BODY
from speechkit.server.service import Service, ServiceDependency, elapsed
from speechkit.speak.result import SpeechReport

router = APIRouter(tags=["OpenAI"])

PLAIN_FORMATS = ("pcm", "wav", "mulaw", "alaw")
"""These take less time to encode than to hand to a thread."""


@router.post("/v1/audio/speech", openapi_extra=SPEECH_BODY)
async def create_speech(request: Request, service: ServiceDependency) -> Response:
    """Speak a text, streaming the audio as it is generated."""
    asked = await _parse(request, service)
    if not asked.is_streamed:
        return await _whole_file(asked, request, service)
    report = SpeechReport()
    chunks = _encoded(asked, report, request, service)
    if asked.as_events:
        body = with_error_event(_events(chunks, asked, report), service)
    else:
        body = _whole_or_broken(chunks, asked, report)
    first = await anext(body)  # Until here, a failure can still be a status.
    media_type = "text/event-stream" if asked.as_events else FORMATS[asked.format].media_type
    headers = outcome_headers([*asked.speak.warnings, *report.warnings])
    return Streamed(first, body, media_type, headers | {"x-sample-rate": str(asked.sample_rate)})


async def _parse(request: Request, service: Service) -> SpeechRequest:
    body = await read_body(request)
    data = await parse_json(body)
    voices = (await service.kit.bridge.acall(service.kit.runtime.speaker())).synthesizer.voices
    if len(body) > THREAD_ABOVE_BYTES:
        return await asyncio.to_thread(parse_speech_request, data, service.settings, voices)
    return parse_speech_request(data, service.settings, voices)


async def _whole_file(asked: SpeechRequest, request: Request, service: Service) -> Response:
    speech = await service.kit.bridge.acall(speak_one(service.kit.runtime, asked.speak))
    report, rate = speech.report, asked.sample_rate
    service.metrics.first_audio.observe(elapsed(request))
    service.metrics.finished("speak", elapsed(request), speech.duration, report.finish_reason)
    data = await asyncio.to_thread(
        lambda: encode(resample(speech.samples, speech.sample_rate, rate), rate, asked.format)
    )
    headers = speech_headers(asked.speak.warnings, report)
    if asked.speak.timestamps:
        audio = {"audio": base64.b64encode(data).decode(), "format": asked.format}
        body = audio | {"sample_rate": rate} | await _outcome(asked, report)
        return Response(orjson.dumps(body), media_type="application/json", headers=headers)
    return Response(data, media_type=FORMATS[asked.format].media_type, headers=headers)


async def _encoded(
    asked: SpeechRequest, report: SpeechReport, request: Request, service: Service
) -> AsyncGenerator[bytes, None]:
    # Left to the garbage collector on a hang-up, since a thread may still be inside it.
    encoder = StreamEncoder(asked.format, asked.sample_rate)
    resampler = Resampler(SAMPLE_RATE, asked.sample_rate)

    def convert(samples: Samples) -> bytes:
        return encoder.push(resampler.push(samples))

    kit, count = service.kit, 0
    with SpeechStream(kit.bridge, stream_one(kit.runtime, asked.speak, report), report) as stream:
        async for samples in stream:
            if asked.format in PLAIN_FORMATS:
                data = convert(samples)
            else:
                data = await asyncio.to_thread(convert, samples)
            if not count:
                service.metrics.first_audio.observe(elapsed(request))
            count += len(samples)
            if data:
                yield data
    service.metrics.finished("speak", elapsed(request), count / SAMPLE_RATE, report.finish_reason)
    yield encoder.push(resampler.flush()) + encoder.finish()


async def _whole_or_broken(
    chunks: AsyncGenerator[bytes, None], asked: SpeechRequest, report: SpeechReport
) -> AsyncGenerator[bytes, None]:
    """Raw audio has no place to say that words are missing, so it must not end as if whole."""
    async with aclosing(chunks):
        async for chunk in chunks:
            yield chunk
    if report.lost_words and not asked.has_lowered_cap:
        raise EngineError("Part of the text was not spoken.")


async def _events(
    chunks: AsyncGenerator[bytes, None], asked: SpeechRequest, report: SpeechReport
) -> AsyncGenerator[bytes, None]:
    async with aclosing(chunks):
        async for chunk in chunks:
            if chunk:
                yield event(
                    {"type": "speech.audio.delta", "audio": base64.b64encode(chunk).decode()}
                )
    yield event({"type": "speech.audio.done", **await _outcome(asked, report)})


async def _outcome(asked: SpeechRequest, report: SpeechReport) -> dict[str, Any]:
    usage = {
        "input_tokens": report.prompt_tokens,
        "output_tokens": report.generated_tokens,
        "total_tokens": report.prompt_tokens + report.generated_tokens,
    }
    return {
        "usage": usage,
        "finish_reason": report.finish_reason,
        "warnings": [*asked.speak.warnings, *report.warnings],
        **await asyncio.to_thread(review_fields, asked.speak, report),
    }
