"""Sends a request to its pipeline."""

import asyncio

from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import ClonedVoice, SpeechOptions
from speechkit.core.tasks import gather_or_cancel
from speechkit.endpoint.reply import Reply, speech_replies
from speechkit.endpoint.request import EnrollRequest, Features, Recordings, Request, SpeakRequest
from speechkit.loading.pipelines import Pipelines
from speechkit.pipelines.speech import Speech


async def answer(pipelines: Pipelines, request: Request) -> Reply | list[Reply]:
    """The reply, or one for each item of a batch. Runs on the kit's loop, and raises its errors."""
    if isinstance(request, EnrollRequest):
        enroller = await pipelines.enroller()
        voice = await enroller.enroll(request.recordings.pairs)
        return {
            "cloning_features": await enroller.write_features(voice),
            "warnings": [*request.warnings, *voice.warnings],
        }
    options = await speech_options(pipelines, request)
    results = await gather_or_cancel(_speak(pipelines, text, options) for text in request.texts)
    if not request.is_batch and isinstance(results[0], Exception):
        raise results[0]
    replies = await asyncio.to_thread(speech_replies, request, results, pipelines.settings)
    return replies if request.is_batch else replies[0]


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
    return SpeechOptions(voice, request.translate_to, request.sampling)


async def _speak(
    pipelines: Pipelines, text: str | InvalidRequestError, options: SpeechOptions
) -> Speech | Exception:
    try:
        return await pipelines.speak(text, options) if isinstance(text, str) else text
    except Exception as error:
        return error
