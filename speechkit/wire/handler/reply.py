"""The reply dicts. The legacy handler's keys keep their meaning; ours are additions."""

import base64
from collections.abc import Sequence

from speechkit.core.errors import NoAudioError, code_of, describe, log_unexpected
from speechkit.core.option_values import ClonedVoice
from speechkit.core.options import SpeechOptions
from speechkit.core.settings import Settings
from speechkit.speak.result import Speech
from speechkit.wire.fields import Json
from speechkit.wire.handler.request import SpeakRequest
from speechkit.wire.speaking import review_json


def error_reply(error: Exception, data: object = None) -> Json:
    log_unexpected(error)
    reply: Json = {"error": describe(error)}
    if isinstance(data, dict) and data.get("return_error_code") is True:
        reply["code"] = code_of(error)
    if isinstance(error, NoAudioError):
        reply |= {"input_ids_len": error.prompt_tokens, "gen_ids_len": error.generated_tokens}
    return reply


def speech_replies(
    request: SpeakRequest,
    options: SpeechOptions,
    results: Sequence[Speech | Exception],
    settings: Settings,
) -> list[Json]:
    """A reply for each text. They share one allowance of `audio_sample`, which is bulky."""
    allowance = settings.max_audio_sample_seconds
    replies = []
    for result in results:
        if isinstance(result, Exception):
            replies.append(error_reply(result))
            continue
        reply = _speech_reply(request, options, result)
        if request.return_audio_sample and result.duration <= allowance:
            reply["audio_sample"] = result.samples.tolist()
            allowance -= result.duration
        elif request.return_audio_sample:
            reply["warnings"].append(
                f"audio_sample is left out past {settings.max_audio_sample_seconds:g} s of "
                "speech; audio_b64 holds all the audio."
            )
        replies.append(reply)
    return replies


def _speech_reply(request: SpeakRequest, options: SpeechOptions, speech: Speech) -> Json:
    voice, report = options.voice_value, speech.report
    method = voice.method if isinstance(voice, ClonedVoice) else None
    reply: Json = {
        "audio_b64": base64.b64encode(speech.encode("wav")).decode(),
        "sample_rate": speech.sample_rate,
        "input_ids_len": report.prompt_tokens,
        "gen_ids_len": report.generated_tokens,
        "duration_seconds": round(speech.duration, 3),
        "task": "vc" if method else "tts",
        "mode": "vanilla" if options.translate_to is None else "translate",
        "method": method,
        "decode_resyncs": report.resyncs,
        "finish_reason": report.finish_reason,
        "warnings": [*request.speech.warnings, *report.warnings],
        **review_json(report, request.speech),
    }
    if isinstance(voice, ClonedVoice) and voice.texts:
        reply["transcripts"] = list(voice.texts)
        if len(voice.texts) == 1:
            reply["reference_text"] = voice.texts[0]
    if request.return_tokens:
        reply["gen_token_ids"] = speech.token_ids
    return reply
