"""The playground's files, and the routes that only its page calls."""

from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response

from speechkit.audio.pcm import from_pcm16
from speechkit.audio.write.containers import CONTAINERS, FALLBACK_SUFFIX
from speechkit.audio.write.formats import FORMATS, check_format
from speechkit.core.errors import (
    InvalidRequestError,
    LimitError,
    NotFoundError,
    SpeechKitError,
    StoreError,
    UnsupportedError,
    describe,
    spelled,
)
from speechkit.core.options import TranscribeOptions
from speechkit.core.settings import variable
from speechkit.core.speech import OUTPUT_RATE
from speechkit.core.threads import on_thread
from speechkit.runtime.runtime import Runtime
from speechkit.runtime.voice_list import SpeechModel, speech_models
from speechkit.server.audio_reply import encoded_file, file_chunks, file_reply, spooled_file
from speechkit.server.openai.speech_route import read_speech_request
from speechkit.server.openai.voice_routes import stored_voices
from speechkit.server.service import ServiceDependency
from speechkit.speak.result import SpeechReport
from speechkit.speak.script import from_text
from speechkit.text.languages import TRANSLATION_CODES, language_name
from speechkit.transcribe.abilities import translates_to

router = APIRouter(include_in_schema=False)

FILES = Path(__file__).with_name("playground")
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
PAGE_POLICY = "default-src 'self'; media-src 'self' blob:; img-src 'self' data:"


@router.api_route("/", methods=["GET", "HEAD"])
def playground() -> Response:
    return playground_file("index.html")


@router.get("/playground/{name}")
def playground_file(name: str) -> Response:
    for file in FILES.iterdir():  # The request's text is only compared, and never a path.
        if file.name == name and file.suffix in MEDIA_TYPES:
            headers = {"content-security-policy": PAGE_POLICY, "cache-control": "no-cache"}
            return Response(file.read_bytes(), media_type=MEDIA_TYPES[file.suffix], headers=headers)
    raise NotFoundError("The playground has no such file.")


@router.get("/v1/playground/state")
async def state(service: ServiceDependency) -> dict[str, Any]:
    """All that the page's controls depend on. It asks again every few seconds."""
    service.require_ready()
    settings, stored, store_fault = service.settings, [], None
    try:
        stored = await stored_voices(service)
    except StoreError as error:  # The other tabs work without the store.
        store_fault = describe(error)
    return await service.kit.bridge.acall(_models(service.kit.runtime)) | {
        "stored_voices": stored,
        "store_fault": store_fault,
        "stores_voices": service.kit.runtime.library.is_lasting,
        "answerer": "duplex" if settings.duplex_url else "chat" if settings.chat_url else None,
        "language_names": {code: language_name(code) for code in TRANSLATION_CODES},
        "dub_formats": {suffix: each.media_type for suffix, each in CONTAINERS.items()},
        "dub_fallback_format": FALLBACK_SUFFIX,
        "max_upload_bytes": settings.max_upload_bytes,
    }


@router.get("/v1/playground/recognizer")
async def recognizer(model: str, service: ServiceDependency) -> dict[str, Any]:
    service.require_ready()
    return await service.kit.bridge.acall(_recognizer(service.kit.runtime, model))


@router.post("/v1/playground/words")
async def words(request: Request, service: ServiceDependency) -> dict[str, Any]:
    """Takes a speech request, and gives what `say --dry-run` prints."""
    asked, report = await read_speech_request(request, service), SpeechReport()
    parameters = asked.speech
    voice = parameters.voice if isinstance(parameters.voice, str) else None
    script = from_text(asked.text, replace(parameters.options, voice=voice))

    async def collect() -> list[str]:
        async with aclosing(service.kit.runtime.speech.words(script, report)) as lines:
            return [line async for line in lines]

    with spelled(parameters.spellings):
        lines = await service.kit.bridge.acall(collect())
    return {"lines": lines, "warnings": [*parameters.warnings, *report.warnings]}


@router.post("/v1/playground/encode")
async def encode_speech(format: str, request: Request, service: ServiceDependency) -> Response:
    """Takes the PCM that the page has played, since speaking again would give another take."""
    check_format(format, OUTPUT_RATE)
    longest = service.settings.max_encode_seconds
    with spooled_file() as pcm:
        async for chunk in request.stream():
            await on_thread(pcm.write, chunk)
            if pcm.tell() > 2 * OUTPUT_RATE * longest:
                raise LimitError(
                    f"Download it as WAV: only {longest:,g} s of speech can be converted "
                    f"({variable('max_encode_seconds')})."
                )
        if not pcm.tell():
            raise InvalidRequestError("There is no speech to encode.")
        samples = (from_pcm16(chunk) async for chunk in file_chunks(pcm))
        file = await encoded_file(samples, format, OUTPUT_RATE)
    return file_reply(file, FORMATS[format].media_type, {})


async def _models(runtime: Runtime) -> dict[str, Any]:
    """It loads no default that is switched off, which would wait behind any other load."""
    speaking: dict[str, dict[str, Any]] = {}
    abilities, dub_languages = None, []
    with suppress(UnsupportedError):  # It does not speak.
        for model in await speech_models(runtime.catalog, with_hidden=True):
            speaking.setdefault(model.entry.name, _described(model))
    if transcribes := runtime.catalog.loaded_recognizer is not None:
        with suppress(SpeechKitError):  # A request will say what is wrong.
            abilities = await _recognizer(runtime, None)
            dub_languages = await runtime.dub_languages() if speaking else []
    listed = await runtime.catalog.describe()
    return {
        "speech_models": [*speaking.values()],
        "recognizers": [model.name for model in listed if model.task == "transcription"],
        "has_default_recognizer": transcribes,
        "default_recognizer": abilities,
        "dub_languages": dub_languages,
    }


def _described(model: SpeechModel) -> dict[str, Any]:
    return {
        "name": model.entry.name,
        "voices": [*model.voices],
        "voice_languages": {name: voice.languages for name, voice in model.voices.items()},
        "translates_to": model.abilities.translates_to,
        "clones": model.abilities.clones,
        "is_hidden": model.entry.is_hidden,
    }


async def _recognizer(runtime: Runtime, model: str | None) -> dict[str, bool]:
    abilities = await runtime.transcription.abilities(TranscribeOptions(model=model))
    return {
        "translates": bool(runtime.settings.chat_url) or translates_to("en", abilities),
        "tells_speakers": abilities.diarization or runtime.has_speaker_encoder,
    }
