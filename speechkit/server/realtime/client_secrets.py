"""POST /v1/realtime/client_secrets: a short-lived token, for a page that must not hold the key."""

import asyncio
import time
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from speechkit.core.ids import new_id
from speechkit.core.options import SpeechOptions
from speechkit.runtime.runtime import Runtime
from speechkit.server.bodies import read_text_body
from speechkit.server.realtime.connection import require_sendable
from speechkit.server.realtime.session_models import session_models
from speechkit.server.service import ServiceDependency
from speechkit.wire.fields import Fields
from speechkit.wire.json_reader import parse_json
from speechkit.wire.openai.voice_names import as_own_voice
from speechkit.wire.realtime.session import Session, validate

router = APIRouter(tags=["OpenAI"])

FIELDS = ("expires_after", "session")


class Expiry(BaseModel):
    anchor: Literal["created_at"] = "created_at"
    seconds: Annotated[int, Field(ge=10, le=7200)] = 600


@router.post("/v1/realtime/client_secrets")
async def create_client_secret(request: Request, service: ServiceDependency) -> dict[str, Any]:
    """A token that can speak, transcribe and converse as this key. The body, which is optional, has
    `expires_after` and the `session` that its conversations start with."""
    body = (await read_text_body(request, service.settings)).strip() or b"{}"
    fields = Fields(await parse_json(body, service.settings))
    require_sendable(fields.get("session"), len(body))
    expiry = validate(Expiry, fields.get("expires_after") or {}, "expires_after")
    session = Session().updated(asked := fields.get("session") or {}, "session")
    warnings = await service.kit.bridge.acall(_check(service.kit.runtime, session))
    expires_at = int(time.time()) + expiry.seconds
    token = await asyncio.to_thread(request.auth.token, expires_at, asked)
    return {
        "value": token,
        "expires_at": expires_at,
        "session": session.described(new_id("sess")),
        "warnings": [*warnings, *session.warnings(), *fields.warn_unread(FIELDS)],
    }


async def _check(runtime: Runtime, session: Session) -> list[str]:
    """The key's holder can mend a fault, and the page that gets the token cannot."""
    models = await session_models(runtime, session)
    if (options := session.transcribe_options()).language or options.prompt:
        await runtime.transcription.check(replace(options, model=models.recognizer))
    name = session.audio.output.voice
    if name != Session().audio.output.voice and runtime.settings.duplex_url is None:
        voice = await as_own_voice(runtime, SpeechOptions(model=models.speech), name)
        await runtime.speech.check(SpeechOptions(voice, model=models.speech))
    return models.warnings
