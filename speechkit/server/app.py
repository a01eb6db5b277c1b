"""The ASGI application."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from speechkit.core.collector import short_pauses
from speechkit.core.errors import InvalidRequestError
from speechkit.core.request_work import CountedThreads
from speechkit.core.tasks import cancel_and_wait
from speechkit.core.version import version
from speechkit.kit import SpeechKit
from speechkit.server import dubbing, playground_routes, predict, status
from speechkit.server.access import refuse_empty_keys
from speechkit.server.elevenlabs import list_routes, socket_routes, speech_routes
from speechkit.server.error_replies import RefusedError, error_response
from speechkit.server.guards import Guards
from speechkit.server.openai import consent_routes, speech_route, transcription_routes, voice_routes
from speechkit.server.origins import Cors
from speechkit.server.policies import policy_of
from speechkit.server.realtime import client_secrets
from speechkit.server.realtime import route as realtime
from speechkit.server.service import Service

_AUDIO = (speech_route, transcription_routes, voice_routes, consent_routes, dubbing)
_ELEVENLABS = (speech_routes, socket_routes, list_routes)  # Their /v1/models comes first.
_MODULES = (predict, *_AUDIO, *_ELEVENLABS, realtime, client_secrets, status, playground_routes)
ROUTERS = [module.router for module in _MODULES]


def create_app(kit: SpeechKit, on_failure: Callable[[], None] = lambda: None) -> FastAPI:
    """Serves the kit, which it warms up but does not close.

    `on_failure` is called if the models cannot be loaded; the app then answers 503.
    """
    refuse_empty_keys(kit.settings)
    service = Service(kit)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(CountedThreads())
        supervisor = asyncio.create_task(service.supervise(on_failure))
        try:
            with short_pauses(kit.runtime.open_streams):
                yield
        finally:
            await cancel_and_wait([supervisor])

    app = FastAPI(
        title="speechkit",
        summary="Speech and transcription for Hugging Face, OpenAI, ElevenLabs and legacy clients.",
        version=version(),
        lifespan=lifespan,
        redoc_url=None,
        exception_handlers={HTTPException: _http_error, RequestValidationError: _bad_form},
    )
    app.state.service = service
    for router in ROUTERS:
        app.include_router(router)
    app.add_middleware(Guards, service=service)
    if kit.settings.cors_origins:  # Outside the guards, so that a page can read their refusals.
        app.add_middleware(Cors, settings=kit.settings)
    return app


async def _http_error(request: Request, error: HTTPException) -> Response:
    code = "not_found" if error.status_code == 404 else "invalid_request"
    dialect = policy_of(request.scope).errors
    response = error_response(RefusedError(code, error.detail), dialect, error.status_code)
    response.headers.update(error.headers or {})
    return response


async def _bad_form(_: Request, error: RequestValidationError) -> Response:
    fault = error.errors()[0]
    name = str(fault["loc"][min(1, len(fault["loc"]) - 1)])
    raise InvalidRequestError(f"{name}: {fault['msg']}.", param=name)
