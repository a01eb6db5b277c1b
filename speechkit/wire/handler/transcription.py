"""Transcription requests and their replies, in Hugging Face's shape."""

from dataclasses import dataclass
from typing import Any

from speechkit.core.errors import InvalidRequestError, spelled
from speechkit.core.options import Clips, TranscribeOptions
from speechkit.core.settings import Settings
from speechkit.core.transcript import Transcript
from speechkit.formats.transcripts import logprobs_json, transcript_json
from speechkit.wire.fields import Fields
from speechkit.wire.transcribing import known_speakers, read_options
from speechkit.wire.uploads import read_audio

ASR_TASKS = ("asr", "transcribe", "automatic-speech-recognition")
ALIASES = {"beam_size": "num_beams", "max_tokens": "max_new_tokens"}
NESTED = ("generation_parameters", "generate_kwargs")


@dataclass(frozen=True)
class TranscribeRequest:
    recordings: list[bytes]
    is_batch: bool
    options: TranscribeOptions
    spellings: dict[str, str]
    has_chunks: bool
    has_generic_options: bool
    """They came in `generation_parameters`, which legacy clients send to every model."""
    warnings: list[str]


def transcribe_request(
    recordings: list[bytes],
    is_batch: bool,
    parameters: Fields,
    warnings: list[str],
    settings: Settings,
) -> TranscribeRequest:
    nested = [parameters.nested(key) for key in NESTED]

    def holder(key: str) -> Fields:
        return next((fields for fields in nested if key in fields), parameters)

    task = next((fields.word("task") for fields in nested if "task" in fields), "transcribe")
    if task not in ("transcribe", "translate"):
        raise InvalidRequestError("The generation's task must be 'transcribe' or 'translate'.")
    mode = parameters.word("mode")
    if mode not in ("", "vanilla", "translate"):
        raise parameters.refusal("mode", "'vanilla' or 'translate'")
    timestamps = parameters.get("return_timestamps")
    kind = timestamps.strip().lower() if isinstance(timestamps, str) else None
    values, spellings = read_options(holder, ALIASES, warnings)
    values["translate"] = values["translate"] or "translate" in (task, mode)
    values["word_times"] = values["word_times"] or kind == "word"
    values["known_speakers"] = _known_speakers(parameters, settings)
    if (format := parameters.word("response_format")) == "diarized_json":
        values["diarize"] = True
    elif format not in ("", "json"):
        warnings.append("parameters.response_format was ignored: a transcript is JSON here.")
    if not holder("do_sample").flag("do_sample", default=True):
        values["temperature"] = 0
    with spelled(spellings):
        options = TranscribeOptions.of(values)
    has_chunks = kind in ("word", "segment") or parameters.flag("return_timestamps")
    for fields in nested:
        warnings += fields.unread_warnings(("top_p", "top_k"), {})
    is_generic = "generation_parameters" in parameters
    return TranscribeRequest(
        recordings,
        is_batch,
        options,
        spellings,
        has_chunks or options.word_times,
        is_generic,
        warnings,
    )


def _known_speakers(parameters: Fields, settings: Settings) -> Clips:
    names = parameters.get("known_speaker_names") or []
    clips = parameters.get(key := "known_speaker_references") or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise parameters.refusal("known_speaker_names", "a list of names")
    if not isinstance(clips, list | tuple):
        raise parameters.refusal(key, "a list of base64 audio")
    return known_speakers(names, [read_audio(clip, key, settings) for clip in clips])


def transcript_reply(request: TranscribeRequest, transcript: Transcript) -> dict[str, Any]:
    reply: dict[str, Any] = {"text": transcript.text}
    if request.has_chunks:
        reply["chunks"] = [
            {
                "text": piece.text,
                "timestamp": [round(piece.start, 3), round(piece.end, 3)],
                "language": segment.language,
            }
            for segment in transcript.segments
            for piece in (segment.words if request.options.word_times else [segment])
        ]
    if request.options.names_speakers:
        reply |= transcript_json(transcript, "diarized_json")
    if request.options.logprobs:
        reply["logprobs"] = logprobs_json(transcript.segments)
    return reply | {
        "language": transcript.language,
        "languages": transcript.languages,
        "duration_seconds": round(transcript.duration, 3),
        "finish_reason": transcript.finish_reason,
        "warnings": [*request.warnings, *transcript.warnings],
    }
