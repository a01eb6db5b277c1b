"""Transcription requests and their replies, in Hugging Face's shape."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from speechkit.audio.read.decode import HEAD_BYTES, looks_like_audio
from speechkit.core.base64 import DATA_URL_PREFIX, decode_base64
from speechkit.core.errors import InvalidRequestError
from speechkit.core.fields import Fields
from speechkit.core.transcript import Abilities, Speakers, TranscribeOptions, Transcript
from speechkit.formats.transcripts import transcript_json
from speechkit.transcribe.abilities import DEFAULTS, unusable_options

ASR_TASKS = ("asr", "transcribe", "automatic-speech-recognition")
KNOWN_SPEAKERS = ("known_speaker_names", "known_speaker_references")
ASR_PARAMETERS = (
    "return_timestamps", "prompt", "num_beams", "generation_parameters", "diarize", "speaker_count",
    *KNOWN_SPEAKERS,
)  # fmt: skip
NESTED = ("generation_parameters", "generate_kwargs")
SHORTEST_BASE64_AUDIO = 56
"""A WAV header alone is this long."""


@dataclass(frozen=True)
class TranscribeRequest:
    recordings: list[bytes]
    is_batch: bool
    options: TranscribeOptions
    has_chunks: bool
    has_generic_options: bool
    """They came in `generation_parameters`, which legacy clients send to every model."""
    warnings: list[str]


def is_audio(value: object) -> bool:
    """Bytes, or base64 of something that starts as an audio file does."""
    if isinstance(value, bytes | bytearray | memoryview):
        return True
    if not isinstance(value, str) or len(value) < SHORTEST_BASE64_AUDIO:
        return False
    head = value[: 2 * HEAD_BYTES].strip()
    if prefix := DATA_URL_PREFIX.match(head):
        if prefix[0].lower().startswith(("data:audio/", "data:video/")):
            return True
        head = head[prefix.end() :]
    if " " in head[:SHORTEST_BASE64_AUDIO]:  # Words: base64 is wrapped only at line ends.
        return False
    head = "".join(head.split())
    try:
        return looks_like_audio(decode_base64(head[: len(head) // 4 * 4], "inputs", len(head)))
    except InvalidRequestError:
        return False


def transcribe_request(
    recordings: list[bytes],
    is_batch: bool,
    parameters: Fields,
    warnings: list[str],
    read_audio: Callable[[object, str], bytes],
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
    beams = holder("num_beams").integer("num_beams", warnings)
    options = TranscribeOptions(
        language=holder("language").text("language"),
        translate="translate" in (task, mode),
        prompt=holder("prompt").text("prompt"),
        temperature=holder("temperature").number("temperature") or 0.0,
        beam_size=1 if beams is None else beams,
        max_tokens=holder("max_new_tokens").integer("max_new_tokens", warnings),
        word_times=kind == "word",
        speakers=_speakers(parameters, warnings, read_audio),
    )
    if not holder("do_sample").flag("do_sample", default=True):
        options = replace(options, temperature=0.0)
    has_chunks = kind in ("word", "segment") or parameters.flag("return_timestamps")
    for fields in nested:
        warnings += fields.unread_warnings(("top_p", "top_k"), {})
    is_generic = "generation_parameters" in parameters
    return TranscribeRequest(recordings, is_batch, options, has_chunks, is_generic, warnings)


def _speakers(
    parameters: Fields, warnings: list[str], read_audio: Callable[[object, str], bytes]
) -> Speakers | None:
    names, clips = (parameters.get(key) or [] for key in KNOWN_SPEAKERS)
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise parameters.refusal("known_speaker_names", "a list of names")
    if not isinstance(clips, list | tuple):
        raise parameters.refusal("known_speaker_references", "a list of base64 audio")
    count = parameters.integer("speaker_count", warnings)
    is_asked = parameters.flag("diarize")
    if "response_format" in parameters and parameters.word("response_format") != "json":
        if parameters.word("response_format") != "diarized_json":
            warnings.append("parameters.response_format was ignored: a transcript is JSON here.")
        else:
            is_asked = True
    if not (is_asked or names or clips or count is not None):
        return None
    files = [read_audio(clip, "known_speaker_references") for clip in clips]
    return Speakers.from_lists(names, files, count)


def without_unusable(
    options: TranscribeOptions, abilities: Abilities, warnings: list[str]
) -> TranscribeOptions:
    """For clients that send the same options to every model, and cannot be told to stop."""
    names = unusable_options(options, abilities)
    warnings += [f"{name} was ignored: {abilities.name} takes none." for name in names]
    return replace(options, **{name: getattr(DEFAULTS, name) for name in names})


def transcript_reply(request: TranscribeRequest, transcript: Transcript) -> dict[str, Any]:
    reply: dict[str, Any] = {"text": transcript.text}
    if request.has_chunks:
        pieces = transcript.words if request.options.word_times else transcript.segments
        reply["chunks"] = [
            {"text": piece.text, "timestamp": [round(piece.start, 3), round(piece.end, 3)]}
            for piece in pieces
        ]
    if request.options.speakers is not None:
        reply |= transcript_json(transcript, "diarized_json")
    return reply | {
        "language": transcript.language,
        "duration_seconds": round(transcript.duration, 3),
        "finish_reason": transcript.finish_reason,
        "warnings": [*request.warnings, *transcript.warnings],
    }
