"""Sends a request to its pipeline."""

import asyncio
from collections.abc import AsyncGenerator, Coroutine, Iterable
from contextlib import aclosing
from typing import Any, TypeVar

from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import ClonedVoice, Samples, SpeechOptions
from speechkit.core.tasks import gather_or_cancel
from speechkit.endpoint.listening import TranscribeRequest, transcript_reply, without_unusable
from speechkit.endpoint.reply import Reply, error_reply, speech_replies
from speechkit.endpoint.request import EnrollRequest, Features, Recordings, Request, SpeakRequest
from speechkit.loading.pipelines import Pipelines
from speechkit.pipelines.speech import Speech, SpeechReport, SpokenPart

T = TypeVar("T")


async def answer(pipelines: Pipelines, request: Request) -> Reply | list[Reply]:
    """The reply, or one for each item of a batch. Runs on the kit's loop, and raises its errors."""
    if isinstance(request, EnrollRequest):
        return await _enroll(pipelines, request)
    if isinstance(request, TranscribeRequest):
        replies = await _transcribe(pipelines, request)
    else:
        options = await speech_options(pipelines, request)
        results = await _each(request, (_speak(pipelines, text, options) for text in request.texts))
        replies = await asyncio.to_thread(
            speech_replies, request, options, results, pipelines.settings
        )
    return replies if request.is_batch else replies[0]


async def speak_one(pipelines: Pipelines, request: SpeakRequest) -> Speech:
    """The speech itself, for a request of one text."""
    return await _speak(pipelines, request.texts[0], await speech_options(pipelines, request))


async def stream_one(
    pipelines: Pipelines, request: SpeakRequest, report: SpeechReport
) -> AsyncGenerator[Samples | SpokenPart, None]:
    options = await speech_options(pipelines, request)
    speaker = await pipelines.speaker()
    async with aclosing(speaker.stream(str(request.texts[0]), options, report, live=True)) as items:
        async for item in items:
            yield item


async def speech_options(pipelines: Pipelines, request: SpeakRequest) -> SpeechOptions:
    """The options for every text of the request. A recording is encoded here, once."""
    voice: str | ClonedVoice | None
    if isinstance(request.voice, Recordings):
        enroller = await pipelines.enroller()
        voice = await enroller.enroll(request.voice.pairs, request.voice.method)
        request.warnings.extend(voice.warnings)
    elif isinstance(request.voice, Features):
        voice = await (await pipelines.enroller()).read_features(request.voice.blob)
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
    return await pipelines.library.resolve(options, await pipelines.synthesizer.get())


async def _enroll(pipelines: Pipelines, request: EnrollRequest) -> Reply:
    enroller = await pipelines.enroller()
    voice = await enroller.enroll(request.recordings.pairs)
    return {
        "cloning_features": await enroller.write_features(voice),
        "transcripts": list(voice.texts),
        "warnings": [*request.warnings, *voice.warnings],
    }


async def _transcribe(pipelines: Pipelines, request: TranscribeRequest) -> list[Reply]:
    transcriber, options = await pipelines.transcriber(), request.options
    if request.has_generic_options:
        options = without_unusable(options, transcriber.recognizer.abilities, request.warnings)
    work = (transcriber.transcribe(audio, options) for audio in request.recordings)
    return [
        error_reply(result) if isinstance(result, Exception) else transcript_reply(request, result)
        for result in await _each(request, work)
    ]


async def _speak(
    pipelines: Pipelines, text: str | InvalidRequestError, options: SpeechOptions
) -> Speech:
    if isinstance(text, InvalidRequestError):
        raise text
    return await (await pipelines.speaker()).speak(text, options)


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
