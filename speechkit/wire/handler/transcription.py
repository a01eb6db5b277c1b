"""Transcription requests and their replies, in Hugging Face's shape."""

from dataclasses import dataclass
from typing import Any

from speechkit.core.errors import InvalidRequestError, spelled
from speechkit.core.options import TranscribeOptions
from speechkit.core.settings import Settings
from speechkit.core.transcript import Transcript
from speechkit.formats.transcripts import logprobs_json, transcript_json
from speechkit.wire.fields import Fields, first_with
from speechkit.wire.options import LIST_ALIASES, read_known_speakers, read_options

ASR_TASKS = ("asr", "transcribe", "automatic-speech-recognition")
ALIASES = LIST_ALIASES | {
    "beam_size": ("num_beams", "beam_size"),
    "max_tokens": ("max_new_tokens", "max_tokens"),
}
NESTED = ("generation_parameters", "generate_kwargs")


@dataclass(frozen=True)
class TranscribeRequest:
    recordings: list[bytes]
    is_batch: bool
    options: TranscribeOptions
    spellings: dict[str, str]
    has_chunks: bool
    has_generic_options: bool
    """The options came in `generation_parameters`, which legacy clients send to every model."""
    warnings: list[str]


def transcribe_request(
    recordings: list[bytes], is_batch: bool, parameters: Fields, settings: Settings
) -> TranscribeRequest:
    nested, warnings = [parameters.nested(key) for key in NESTED], parameters.warnings
    task = next((fields.word("task") for fields in nested if "task" in fields), "transcribe")
    if task not in ("transcribe", "translate"):
        raise InvalidRequestError("The generation's task must be 'transcribe' or 'translate'.")
    mode = parameters.word("mode", "vanilla", "translate")
    timestamps = parameters.get("return_timestamps")
    kind = timestamps.strip().lower() if isinstance(timestamps, str) else None
    values = read_options(TranscribeOptions, parameters, ALIASES, nested)
    values["known_speakers"] = read_known_speakers(parameters, settings)
    if "translate" in (task, mode):
        values["translate"] = True
    if kind == "word":
        values["word_times"] = True
    if (format := parameters.word("response_format")) == "diarized_json":
        values["diarize"] = True
    elif format not in ("", "json"):
        warnings.add("parameters.response_format was ignored: a transcript is JSON here.")
    if not first_with("do_sample", nested, parameters).flag("do_sample", default=True):
        values["temperature"] = 0
    with spelled(spellings := parameters.spellings):
        options = TranscribeOptions.of(values)
    has_chunks = kind in ("word", "segment") or parameters.flag("return_timestamps")
    has_chunks |= options.word_times
    for fields in nested:
        fields.warn_unread(("top_p", "top_k"))
    is_generic = "generation_parameters" in parameters
    return TranscribeRequest(
        recordings, is_batch, options, spellings, has_chunks, is_generic, warnings
    )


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
