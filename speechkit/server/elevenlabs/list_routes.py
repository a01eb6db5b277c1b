"""The voices and the models, as ElevenLabs' clients list them."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.routing import APIRoute
from starlette.datastructures import Headers
from starlette.routing import Match
from starlette.types import Scope

from speechkit.core.errors import NotFoundError
from speechkit.server.openai import voice_routes
from speechkit.server.service import Service, ServiceDependency
from speechkit.server.sockets import KEY_HEADER
from speechkit.text.languages import language_name
from speechkit.wire.elevenlabs.request import unread
from speechkit.wire.fields import Fields, Json

router = APIRouter(tags=["ElevenLabs"])

SETTINGS = {"speed": 1.0}


class _ForTheirClients(APIRoute):
    """A route for ElevenLabs' clients alone, at a path where OpenAI's get another reply."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        headers = Headers(scope=scope)
        is_theirs = KEY_HEADER in headers or headers.get("user-agent", "").startswith("elevenlabs/")
        return super().matches(scope) if is_theirs else (Match.NONE, {})


@router.get("/v1/voices")
async def list_voice_ids(service: ServiceDependency) -> dict[str, Any]:
    """The built-in voices, then the stored ones."""
    return {"voices": await _voices(service)}


@router.get("/v2/voices")
async def search_voices(
    request: Request,
    service: ServiceDependency,
    search: str = "",
    category: str = "",
    voice_ids: Annotated[list[str] | None, Query()] = None,
    page_size: Annotated[int, Query(ge=1)] = 100,
    next_page_token: Annotated[int, Query(ge=0)] = 0,
) -> dict[str, Any]:
    """The voices whose name holds `search`, a page at a time."""
    query = Fields(request.query_params)
    query.skip("search", "category", "voice_ids", "page_size", "next_page_token")
    query.skip("include_total_count")
    voices = [
        voice
        for voice in await _voices(service)
        if search.casefold() in voice["name"].casefold()
        and category in ("", voice["category"])
        and (not voice_ids or voice["voice_id"] in voice_ids)
    ]
    has_more = (end := next_page_token + page_size) < len(voices)
    return {
        "voices": voices[next_page_token:end],
        "has_more": has_more,
        "total_count": len(voices),
        "next_page_token": str(end) if has_more else None,
        "warnings": unread(query),
    }


@router.get("/v1/voices/settings/default")
async def default_voice_settings() -> dict[str, Any]:
    """The one setting that has an effect."""
    return SETTINGS


@router.get("/v1/voices/{voice}")
async def retrieve_voice(voice: str, service: ServiceDependency) -> dict[str, Any]:
    """One voice, by its id or its name."""
    for entry in await _voices(service):
        if voice in (entry["voice_id"], entry["name"]):
            return entry
    raise NotFoundError("There is no such voice. GET /v1/voices lists them.", param="voice_id")


@router.get("/v1/voices/{voice}/settings")
async def voice_settings(voice: str, service: ServiceDependency) -> dict[str, Any]:
    """A voice's settings, which are the same for every voice."""
    return dict((await retrieve_voice(voice, service))["settings"])


async def list_speech_models(service: ServiceDependency) -> list[dict[str, Any]]:
    service.require_ready()
    return [
        {
            "model_id": model.name,
            "name": model.name,
            "can_do_text_to_speech": True,
            "can_do_voice_conversion": False,
            "can_use_style": False,
            "can_use_speaker_boost": False,
            "maximum_text_length_per_request": service.settings.max_text_characters,
            "languages": [{"language_id": c, "name": language_name(c)} for c in model.languages],
        }
        for model in await service.kit.bridge.acall(service.kit.runtime.catalog.describe())
        if model.task == "speech"
    ]


router.add_api_route(
    "/v1/models", list_speech_models, include_in_schema=False, route_class_override=_ForTheirClients
)


async def _voices(service: Service) -> list[Json]:
    return [
        {
            "voice_id": voice["id"],
            "name": voice["name"],
            "category": "premade" if voice["type"] == "built_in" else "cloned",
            "labels": {"language": voice["languages"][0]} if voice["languages"] else {},
            "verified_languages": [
                {"language": code, "model_id": voice["model"]} for code in voice["languages"]
            ],
            "settings": SETTINGS,
            "created_at_unix": voice.get("created_at"),
        }
        for voice in (await voice_routes.list_voices(service))["data"]
    ]
