"""/v1/audio/voice_consents"""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, UploadFile
from pydantic import BaseModel

from speechkit.core.errors import NotFoundError
from speechkit.server.bodies import UploadRoute, openapi_body, read_json
from speechkit.server.service import ServiceDependency
from speechkit.voices.consents import Consent
from speechkit.wire.fields import Fields
from speechkit.wire.uploads import check_upload_size

router = APIRouter(tags=["OpenAI"], route_class=UploadRoute)

PATH = "/v1/audio/voice_consents"
OBJECT = "audio.voice_consent"


class ConsentUpdate(BaseModel):
    name: str


@router.post(PATH)
async def create_consent(
    service: ServiceDependency,
    name: Annotated[str, Form()],
    language: Annotated[str, Form()],
    recording: UploadFile,
) -> dict[str, Any]:
    """Keep a recording in which a speaker consents to being cloned."""
    check_upload_size(recording.size or 0, service.settings)
    create = service.kit.runtime.library.create_consent
    return _described(await asyncio.to_thread(create, name, language, await recording.read()))


@router.get(PATH)
async def list_consents(
    service: ServiceDependency,
    after: str | None = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> dict[str, Any]:
    """A page of consents, newest first."""
    consents = await asyncio.to_thread(service.kit.runtime.library.consents().list)
    ids = [consent.id for consent in consents]
    if after and after not in ids:
        raise NotFoundError.about("after", "names no consent. List them from the start.")
    rest = consents[ids.index(after) + 1 :] if after else consents
    page = rest[:limit]
    return {
        "object": "list",
        "data": list(map(_described, page)),
        "first_id": page[0].id if page else None,
        "last_id": page[-1].id if page else None,
        "has_more": len(rest) > limit,
    }


@router.get(PATH + "/{consent}")
async def retrieve_consent(consent: str, service: ServiceDependency) -> dict[str, Any]:
    """One consent."""
    return _described(await asyncio.to_thread(service.kit.runtime.library.consents().get, consent))


@router.post(PATH + "/{consent}", openapi_extra=openapi_body(ConsentUpdate))
async def rename_consent(
    consent: str, request: Request, service: ServiceDependency
) -> dict[str, Any]:
    """Change a consent's name."""
    name = Fields(await read_json(request, service.settings)).text("name")
    rename = service.kit.runtime.library.rename_consent
    return _described(await asyncio.to_thread(rename, consent, name or ""))


@router.delete(PATH + "/{consent}")
async def delete_consent(consent: str, service: ServiceDependency) -> dict[str, Any]:
    """Delete a consent, once the voices that were made with it have been deleted."""
    await asyncio.to_thread(service.kit.runtime.library.delete_consent, consent)
    return {"id": consent, "object": OBJECT, "deleted": True}


def _described(consent: Consent) -> dict[str, Any]:
    return {
        "id": consent.id,
        "object": OBJECT,
        "name": consent.name,
        "language": consent.language,
        "created_at": consent.created_at_ns // 10**9,
    }
