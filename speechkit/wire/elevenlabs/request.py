"""What a request or a context asks for, in ElevenLabs' names, as our options."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from speechkit.audio.write.formats import FORMATS, check_format
from speechkit.core.declaration import Aliases, show
from speechkit.core.errors import InvalidRequestError, spelled
from speechkit.core.options import SpeechOptions
from speechkit.core.settings import Settings, variable
from speechkit.core.warnings import Warnings
from speechkit.runtime.runtime import Runtime
from speechkit.text.validation import as_clean_options
from speechkit.wire.fields import Fields
from speechkit.wire.openai.voice_names import as_own_voice
from speechkit.wire.options import read_options

SPELLINGS = {
    "model": "model_id", "voice": "voice_id", "language": "language_code",
    "speed": "voice_settings.speed",
}  # fmt: skip
ALIASES: Aliases = dict.fromkeys(SpeechOptions.declared(), ()) | {
    "model": ("model_id",), "language": ("language_code",), "seed": ("seed",),
}  # fmt: skip
"""ElevenLabs' protocol has no field for the other options."""
DEFAULT_FORMAT = "mp3_44100_128"
CODECS = {"pcm": "pcm", "ulaw": "mulaw", "alaw": "alaw", "mp3": "mp3", "opus": "opus", "wav": "wav"}
RATES = (8000, 16000, 22050, 24000, 32000, 44100, 48000)
MODEL_PREFIX = "eleven_"
DEFAULT_VOICE_NAMES = ("default", "None", "hpp4J3VqNfWAUOO0d1Us")
"""Given no voice, Pipecat puts the second in the path, and LiveKit the third."""
VOICE_SETTINGS = ("stability", "similarity_boost", "style", "use_speaker_boost", "clone_strength")
HINTS = {
    **dict.fromkeys(VOICE_SETTINGS, "the models have no such control"),
    **dict.fromkeys(
        ("next_text", "previous_request_ids", "next_request_ids"),
        "each text is spoken on its own",
    ),
    "pronunciation_dictionary_locators": f"use {variable('lexicon')}",
    "apply_language_text_normalization": "apply_text_normalization covers every language",
    "use_pvc_as_ivc": "there is one kind of cloned voice",
    "audio_effects": "there are none",
}
ALWAYS_MET = ("enable_logging", "enable_ssml_parsing", "optimize_streaming_latency")
"""No text is logged, breaks are always read, and audio always leaves as soon as it can."""

_FORMAT = re.compile(
    rf"({'|'.join(CODECS)})_({'|'.join(map(str, RATES))})(?:_([1-9][0-9]{{1,2}}))?"
)
_THEIR_VOICE_ID = re.compile(r"[A-Za-z0-9]{20}")


class ElevenLabsBody(BaseModel):
    """The body's fields, for OpenAPI."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "Hello there"}]})

    text: str = Field(min_length=1)
    model_id: str | None = Field(None, description="ElevenLabs' names mean the default model.")
    language_code: str | None = None
    voice_settings: dict[str, Any] | None = Field(None, description="Only speed has an effect.")
    seed: int | None = None
    apply_text_normalization: Literal["auto", "on", "off"] = "auto"


KNOWN = (
    *ElevenLabsBody.model_fields, "output_format", "inactivity_timeout", "sync_alignment",
    "auto_mode", "speed", "flush", "context_id", "close_context", "close_socket",
    "generation_config",
)  # fmt: skip


@dataclass(frozen=True)
class OutputFormat:
    codec: str
    sample_rate: int
    bit_rate: int | None

    @property
    def media_type(self) -> str:
        return FORMATS[self.codec].media_type


@dataclass(frozen=True)
class SocketQuery:
    """What a socket's address asks of all its contexts."""

    options: SpeechOptions
    format: OutputFormat
    idle_seconds: float
    times_from_start: bool
    has_sentences: bool
    warnings: Warnings


def read_format(query: Fields) -> OutputFormat:
    """`output_format`, such as mp3_44100_128: a codec, a sample rate, and perhaps kbit/s."""
    query.skip(*ALWAYS_MET)
    name = query.word(key := "output_format") or DEFAULT_FORMAT
    if not (found := _FORMAT.fullmatch(name)):
        raise query.error(
            key,
            f"must be like pcm_24000, ulaw_8000 or {DEFAULT_FORMAT}, not {show(name)}. The "
            f"codecs are {', '.join(CODECS)}, and the rates {', '.join(map(str, RATES))}.",
        )
    parts = (CODECS[found[1]], int(found[2]), int(found[3]) * 1000 if found[3] else None)
    try:
        check_format(*parts)
    except InvalidRequestError as error:
        raise query.error(key, f"cannot be {name}: {error}") from None
    return OutputFormat(*parts)


def read_socket_query(voice: str, query: Fields, settings: Settings) -> SocketQuery:
    format, options = read_format(query), speech_options(voice, query)
    idle, longest = query.number("inactivity_timeout"), settings.max_idle_seconds
    if idle is not None and not idle > 0:
        raise query.refusal("inactivity_timeout", "a positive number of seconds")
    if idle is not None and idle > longest:
        name = variable("max_idle_seconds")
        query.warnings.add(f"inactivity_timeout was held to {longest:g} s ({name}).")
    from_start, has_sentences = query.flag("sync_alignment"), query.flag("auto_mode")
    idle = min(idle or longest, longest)
    return SocketQuery(options, format, idle, from_start, has_sentences, unread(query))


def first_chunk_length(fields: Fields) -> int | None:
    """The first entry of `chunk_length_schedule`. Later phrases are sentences of any length."""
    config = fields.nested("generation_config")
    schedule = config.get("chunk_length_schedule") or [None]
    unread(config)
    match schedule:
        case [None]:
            return None
        case [int(first), *_] if first > 0:
            return first
    raise config.error("chunk_length_schedule", "must be a list of positive integers.")


@spelled(SPELLINGS)
def speech_options(voice: str, fields: Fields) -> SpeechOptions:
    """The options in a request's body, or in a socket's query."""
    fields.skip("previous_text")  # Pipecat sends it unasked, as a hint for the intonation.
    normalize = fields.word("apply_text_normalization", "auto", "on", "off") != "off"
    values = read_options(SpeechOptions, fields, ALIASES)
    return SpeechOptions.of(values | {"voice": voice, "normalize": normalize})


@spelled(SPELLINGS)
def with_voice_settings(options: SpeechOptions, fields: Fields) -> SpeechOptions:
    settings = fields.nested("voice_settings")
    speed = settings.number("speed")
    unread(settings)
    return options if speed is None else replace(options, speed=speed)


def unread(fields: Fields) -> Warnings:
    """Warn of the fields that had no effect. Returns all the warnings so far."""
    return fields.warn_unread(KNOWN, HINTS)


async def resolve(runtime: Runtime, options: SpeechOptions, warnings: list[str]) -> SpeechOptions:
    """Look up the model and the voice, on the kit's loop. A configured name keeps its meaning."""
    with spelled(SPELLINGS):
        options = as_clean_options(options, runtime.settings)
        name, model = str(options.voice), options.model or ""
        listed = [entry.name for entry in await runtime.catalog.speech_models()]
        if model.startswith(MODEL_PREFIX) and model not in listed:
            options = replace(options, model=None)
        voice = await as_own_voice(runtime, options, name)
        is_theirs = name in DEFAULT_VOICE_NAMES or _THEIR_VOICE_ID.fullmatch(name)
        if is_theirs and not await runtime.voices.is_configured(name):
            found = await runtime.voices.find(name, options.model)
            if found is None and name not in DEFAULT_VOICE_NAMES:
                warnings.append(
                    f"There is no voice {name!r}, so the default spoke. "
                    f"{variable('voice_aliases')} can give that id a voice."
                )
            voice = None if found is None or name == "None" else name
        return await runtime.speech.resolve_voice(replace(options, voice=voice))
