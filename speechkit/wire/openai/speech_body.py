"""The body of OpenAI's speech request."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ConfigDict, Field

from speechkit.audio.write.formats import FORMATS, check_format
from speechkit.core.declaration import body_model
from speechkit.core.errors import InvalidRequestError, spelled
from speechkit.core.options import SpeechOptions
from speechkit.core.settings import Settings
from speechkit.core.speech import OUTPUT_RATE
from speechkit.text.validation import check_text_length
from speechkit.wire.fields import Fields
from speechkit.wire.speaking import (
    CloningFields,
    SpeechFields,
    SpeechParameters,
    VoiceField,
    read_enrollments,
    read_features,
)

TELEPHONE_RATE = 8000
FORMAT_ALIASES = {"ulaw": "mulaw", "g711_ulaw": "mulaw", "g711_alaw": "alaw"}
SPELLINGS = {"text": "input", "format": "response_format"}
HINTS = {"instructions": "the model takes none. Orpheus has emotion tags"}


class OpenAISpeech(SpeechFields, CloningFields):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"model": "tts-1", "input": "Hello there", "voice": "alloy"}]
        }
    )

    input: str = Field(min_length=1, description="The text.")
    response_format: str = Field("mp3", json_schema_extra={"enum": [*FORMATS]})
    sample_rate: int | None = Field(None, description="24000 by default; 8000 for mulaw and alaw.")
    stream_format: Literal["audio", "sse"] = Field("audio", description="Raw audio, or events.")
    stream: bool | None = Field(None, description="False sends a whole file, with exact sizes.")


SpeechBody = body_model(OpenAISpeech, SpeechOptions)


@dataclass(frozen=True)
class SpeechRequest:
    text: str
    parameters: SpeechParameters
    format: str
    sample_rate: int
    as_events: bool
    is_streamed: bool


@spelled(SPELLINGS)
def parse_speech_request(data: Any, settings: Settings) -> SpeechRequest:
    if isinstance(data, dict) and isinstance(voice := data.get("voice"), dict):
        data = data | {"voice": voice.get("id", voice)}
    fields, warnings = Fields(data), list[str]()
    fields.skip("stream", "task", "voice")  # Clients send these where they have no use.
    text = fields.text("input")
    if not text or not text.strip():
        raise InvalidRequestError.about("input", "must hold the text to speak.")
    format = fields.word("response_format") or "mp3"
    format = FORMAT_ALIASES.get(format, format)
    if (rate := fields.integer("sample_rate", warnings)) is None:
        rate = TELEPHONE_RATE if format in ("mulaw", "alaw") else OUTPUT_RATE
    check_format(format, rate)
    if (stream_format := fields.word("stream_format")) not in ("", "audio", "sse"):
        raise fields.refusal("stream_format", "'audio' or 'sse'")
    parameters = SpeechParameters(fields, warnings, dict(SPELLINGS))
    as_events, options = stream_format == "sse", parameters.options
    # Scores and times are known only at the end, and raw audio has no place for them there.
    may_stream = FORMATS[format].streamable and not (options.timestamps or options.verify)
    is_streamed = as_events or fields.flag("stream", default=may_stream)
    if options.timestamps and is_streamed and not as_events:
        raise InvalidRequestError("To stream timestamps, set stream_format to sse.", param="stream")
    limit = "max_stream_characters" if is_streamed else "max_text_characters"
    check_text_length(len(text), settings, limit)  # Before a recording is encoded.
    parameters.read_mode()
    parameters.voice = _voice(parameters, settings)
    warnings += fields.unread_warnings(SpeechBody.model_fields, HINTS)
    return SpeechRequest(text, parameters, format, rate, as_events, is_streamed)


def _voice(parameters: SpeechParameters, settings: Settings) -> VoiceField:
    """Here, what is sent to clone from is enough to ask for it."""
    fields = parameters.fields
    if fields.flag(
        "clone", default=fields.is_set("cloning_features") or fields.is_set("enrollments")
    ):
        if fields.flag("clone_on_the_fly", default=fields.is_set("enrollments")):
            return read_enrollments(fields, fields, settings)
        return read_features(fields)
    if fields.is_set("reference_audio"):
        return parameters.reference(settings)
    name = fields.text("voice") or ""
    yields = name.lower() == "alloy" and fields.is_set("speaker")  # Clients must send some voice.
    return parameters.named_voice(None if yields else name)
