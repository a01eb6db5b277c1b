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
from speechkit.speak.mode import STREAMED, WHOLE
from speechkit.text.validation import check_text_length
from speechkit.wire.fields import Fields
from speechkit.wire.speaking import (
    CloningFields,
    SpeechFields,
    SpeechRequest,
    VoiceField,
    read_enrollments,
    read_features,
    read_reference,
    read_speaker,
    read_speech,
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
class OpenAISpeechRequest:
    text: str
    speech: SpeechRequest
    format: str
    sample_rate: int
    as_events: bool
    is_streamed: bool


@spelled(SPELLINGS)
def parse_speech_request(data: Any, settings: Settings) -> OpenAISpeechRequest:
    if isinstance(data, dict) and isinstance(voice := data.get("voice"), dict):
        data = data | {"voice": voice.get("id", voice)}
    fields = Fields(data)
    fields.spellings |= SPELLINGS
    fields.skip("stream", "task", "voice")  # Clients send these where they have no use.
    text = fields.text("input")
    if not text or not text.strip():
        raise InvalidRequestError.about("input", "must hold the text to speak.")
    format = fields.word("response_format") or "mp3"
    format = FORMAT_ALIASES.get(format, format)
    if (rate := fields.integer("sample_rate")) is None:
        rate = TELEPHONE_RATE if format in ("mulaw", "alaw") else OUTPUT_RATE
    check_format(format, rate)
    as_events = fields.word("stream_format", "audio", "sse") == "sse"
    speech = read_speech(fields, lambda: _voice(fields, settings))
    options = speech.options
    # Scores and times are known only at the end, and raw audio has no place for them there.
    may_stream = FORMATS[format].streamable and not (options.timestamps or options.verify)
    is_streamed = as_events or fields.flag("stream", default=may_stream)
    if options.timestamps and is_streamed and not as_events:
        raise InvalidRequestError("To stream timestamps, set stream_format to sse.", param="stream")
    limit = (STREAMED if is_streamed else WHOLE).limit
    check_text_length(len(text), settings, limit)  # Before a recording is encoded.
    fields.warn_unread(SpeechBody.model_fields, HINTS)
    return OpenAISpeechRequest(text, speech, format, rate, as_events, is_streamed)


def _voice(fields: Fields, settings: Settings) -> VoiceField:
    """Unlike the handler, this dialect clones whenever it is sent something to clone from."""
    if fields.flag(
        "clone", default=fields.is_set("cloning_features") or fields.is_set("enrollments")
    ):
        if fields.flag("clone_on_the_fly", default=fields.is_set("enrollments")):
            return read_enrollments(fields, fields, settings)
        return read_features(fields)
    if fields.is_set("reference_audio"):
        return read_reference(fields, settings)
    name = fields.text("voice") or ""
    yields = name.lower() == "alloy" and fields.is_set("speaker")  # Clients must send some voice.
    return name if name and not yields else read_speaker(fields)
