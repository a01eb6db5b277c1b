"""POST / and /predict: the handler's API, for legacy JSON clients and for InferenceClient."""

import asyncio
from dataclasses import dataclass
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response

from speechkit.audio.read.sniff import HEAD_BYTES, looks_like_audio
from speechkit.audio.write.formats import FORMATS
from speechkit.core.errors import InvalidRequestError, code_of
from speechkit.core.options import MAX_NEW_TOKENS
from speechkit.core.settings import Settings
from speechkit.server.bodies import openapi_body, read_body
from speechkit.server.replies import require_all_words, speech_headers
from speechkit.server.service import Service, ServiceDependency
from speechkit.wire.handler.dispatch import answer, speak_each
from speechkit.wire.handler.reply import error_reply
from speechkit.wire.handler.request import SpeakRequest, parse_request
from speechkit.wire.handler.schema import HandlerBody
from speechkit.wire.json_reader import parse, parse_json, starts_as_json

router = APIRouter(tags=["Inference Endpoints"])

HUB_CLIENTS = ("hf_hub/", "@huggingface/inference")
FORMAT_BY_TYPE = {known.media_type: name for name, known in reversed(FORMATS.items())} | {
    "audio/x-wav": "wav",
    "audio/wave": "wav",
    "audio/x-flac": "flac",
    "audio/mp3": "mp3",
    "audio/*": "wav",
}
PREDICT_BODY = openapi_body(HandlerBody, "application/octet-stream")


@dataclass(frozen=True)
class ReplyStyle:
    format: str
    """`json`, or the audio format for speech."""
    is_legacy: bool
    """It reads errors from a reply with status 200."""


def negotiate(asked: object, request: Request, by_user_agent: bool) -> ReplyStyle:
    """First match wins: an explicit format, then Accept, then a Hugging Face client's name."""
    is_hub = by_user_agent and _is_hub_client(request)
    if asked is not None:
        if not isinstance(asked, str) or asked.lower() not in ("json", *FORMATS):
            raise InvalidRequestError(f"response_format must be json, {', '.join(FORMATS)}.")
        return ReplyStyle(asked.lower(), is_legacy=asked.lower() == "json" and not is_hub)
    accepted = [
        item.split(";")[0].strip() for item in request.headers.get("accept", "").lower().split(",")
    ]
    if audio := [kind for kind in accepted if kind.startswith("audio/")]:
        if not (known := [FORMAT_BY_TYPE[kind] for kind in audio if kind in FORMAT_BY_TYPE]):
            raise InvalidRequestError(f"Accept must name one of {', '.join(FORMAT_BY_TYPE)}.")
        return ReplyStyle(known[0], is_legacy=False)
    if is_hub and "application/json" not in accepted:
        return ReplyStyle("wav", is_legacy=False)
    return ReplyStyle("json", is_legacy=True)


def _is_hub_client(request: Request) -> bool:
    return any(name in request.headers.get("user-agent", "") for name in HUB_CLIENTS)


@router.post("/", openapi_extra=PREDICT_BODY)
@router.post("/predict", openapi_extra=PREDICT_BODY)
async def predict(request: Request, service: ServiceDependency) -> Response:
    """Speak, clone, enroll or transcribe. The body is JSON, or an audio file."""
    data, size = await _request_dict(request, service.settings)
    parameters = data.get("parameters") if isinstance(data, dict) else None
    asked = None
    if isinstance(parameters, dict) and parameters.get("response_format") != "diarized_json":
        asked = parameters.pop("response_format", None)
    caller = negotiate(asked, request, service.settings.audio_for_hub_clients)
    try:
        parsed = await parse(size, parse_request, data, service.settings)
        if isinstance(parsed, SpeakRequest) and caller.format != "json":
            if not parsed.speech.captions:
                return await _audio(parsed, caller.format, _is_hub_client(request), service)
            if asked is not None:
                raise InvalidRequestError(
                    "An audio file cannot hold timestamps. Set parameters.response_format to json."
                )
        reply = await service.kit.bridge.acall(answer(service.kit.runtime, parsed))
    except Exception as error:
        # A load balancer must see the first, and the legacy handler never gave the second.
        if not caller.is_legacy or code_of(error) in ("overloaded", "forbidden"):
            raise
        service.metrics.failed(error)
        reply = error_reply(error, data)
    return Response(await asyncio.to_thread(orjson.dumps, reply), media_type="application/json")


async def _request_dict(request: Request, settings: Settings) -> tuple[Any, int]:
    body = await read_body(request)
    says_json = "json" in request.headers.get("content-type", "").lower()
    if not looks_like_audio(body[:HEAD_BYTES]) and (says_json or starts_as_json(body)):
        data = await parse_json(body, settings)
    else:
        data = {"inputs": body}
    if request.query_params and isinstance(data, dict):
        parameters = data.get("parameters") or {}
        if isinstance(parameters, dict):
            data["parameters"] = dict(request.query_params) | parameters
    return data, len(body)


async def _audio(parsed: SpeakRequest, format: str, is_hub: bool, service: Service) -> Response:
    if parsed.is_batch:
        raise InvalidRequestError(
            "A list of texts cannot be one audio file. Set parameters.response_format to json."
        )
    _, (speech,) = await service.kit.bridge.acall(speak_each(service.kit.runtime, parsed))
    assert not isinstance(speech, Exception)  # Only a batch keeps its failures.
    # Hugging Face's clients hide the headers, which tell others of a cut that they asked for.
    cap = MAX_NEW_TOKENS if is_hub else parsed.speech.options.sampling.max_new_tokens
    require_all_words(speech.report, cap)
    return Response(
        await asyncio.to_thread(speech.encode, format),
        media_type=FORMATS[format].media_type,
        headers=speech_headers(parsed.speech.warnings, speech.report),
    )
