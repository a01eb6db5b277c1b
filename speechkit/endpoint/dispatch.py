"""Sends a request to its pipeline."""

import asyncio
from collections.abc import AsyncGenerator, Coroutine, Iterable
from contextlib import aclosing
from typing import Any, TypeVar

from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import ClonedVoice, Samples, SpeechOptions
from speechkit.core.tasks import gather_or_cancel
from speechkit.endpoint.reply import Reply, error_reply, speech_replies
from speechkit.endpoint.request import EnrollRequest, Features, Recordings, Request, SpeakRequest
from speechkit.endpoint.transcription import TranscribeRequest, transcript_reply, without_unusable
from speechkit.runtime.runtime import Runtime
from speechkit.speak.result import Speech, SpeechReport, SpokenPart

T = TypeVar("T")


async def answer(runtime: Runtime, request: Request) -> Reply | list[Reply]:
    """The reply, or one for each item of a batch. Runs on the kit's loop, and raises its errors."""
    if isinstance(request, EnrollRequest):
        return await _enroll(runtime, request)
    if isinstance(request, TranscribeRequest):
        replies = await _transcribe(runtime, request)
    else:
        options = await speech_options(runtime, request)
        results = await _each(request, (_speak(runtime, text, options) for text in request.texts))
        replies = await asyncio.to_thread(
            speech_replies, request, options, results, runtime.settings
        )
    return replies if request.is_batch else replies[0]


async def speak_one(runtime: Runtime, request: SpeakRequest) -> Speech:
    """The speech itself, for a request of one text."""
    return await _speak(runtime, request.texts[0], await speech_options(runtime, request))


async def stream_one(
    runtime: Runtime, request: SpeakRequest, report: SpeechReport
) -> AsyncGenerator[Samples | SpokenPart, None]:
    options = await speech_options(runtime, request)
    speaker = await runtime.speaker()
    async with aclosing(speaker.stream(str(request.texts[0]), options, report, live=True)) as items:
        async for item in items:
            yield item


async def speech_options(runtime: Runtime, request: SpeakRequest) -> SpeechOptions:
    """The options for every text of the request. A recording is encoded here, once."""
    voice: str | ClonedVoice | None
    if isinstance(request.voice, Recordings):
        enroller = await runtime.enroller()
        voice = await enroller.enroll(request.voice.pairs, request.voice.method)
        request.warnings.extend(voice.warnings)
    elif isinstance(request.voice, Features):
        voice = await (await runtime.enroller()).read_features(request.voice.blob)
    else:
        voice = request.voice
    options = SpeechOptions(
        voice,
        request.translate_to,
        request.sampling,
        request.speed,
        verify=request.verify,
        timestamps=request.timestamps is not None,
        language=request.language,
    )
    return await runtime.library.resolve(options, await runtime.synthesizer.get())


async def _enroll(runtime: Runtime, request: EnrollRequest) -> Reply:
    enroller = await runtime.enroller()
    voice = await enroller.enroll(request.recordings.pairs)
    return {
        "cloning_features": await enroller.write_features(voice),
        "transcripts": list(voice.texts),
        "warnings": [*request.warnings, *voice.warnings],
    }


async def _transcribe(runtime: Runtime, request: TranscribeRequest) -> list[Reply]:
    transcriber, options = await runtime.transcriber(), request.options
    if request.has_generic_options:
        options = without_unusable(options, transcriber.recognizer.abilities, request.warnings)
    work = (transcriber.transcribe(audio, options) for audio in request.recordings)
    return [
        error_reply(result) if isinstance(result, Exception) else transcript_reply(request, result)
        for result in await _each(request, work)
    ]


async def _speak(
    runtime: Runtime, text: str | InvalidRequestError, options: SpeechOptions
) -> Speech:
    if isinstance(text, InvalidRequestError):
        raise text
    return await (await runtime.speaker()).speak(text, options)


async def _each(
    request: SpeakRequest | TranscribeRequest, work: Iterable[Coroutine[Any, Any, T]]
) -> list[T | Exception]:
    """The results, side by side. In a batch an item's failure is its result."""

    async def attempt(item: Coroutine[Any, Any, T]) -> T | Exception:
        try:
            return await item
        except Exception as error:
            if not request.is_batch:
                raise
            return error

    return await gather_or_cancel(map(attempt, work))
