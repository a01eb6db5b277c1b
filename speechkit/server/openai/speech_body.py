"""OpenAI's speech request, put into the handler's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from speechkit.audio.write.encode import FORMATS, check_format
from speechkit.core.errors import InvalidRequestError
from speechkit.core.fields import Fields
from speechkit.core.settings import Settings
from speechkit.core.speech import OPENAI_VOICES, Sampling
from speechkit.endpoint.request import SpeakRequest, parse_request, timestamps_format
from speechkit.models.orpheus.vocabulary import SAMPLE_RATE
from speechkit.models.orpheus.voices import DEEPER_VOICES

TELEPHONE_RATE = 8000
FORMAT_ALIASES = {"ulaw": "mulaw", "g711_ulaw": "mulaw", "g711_alaw": "alaw"}
OPENAI_DEEPER_VOICES = ("ash", "ballad", "echo", "fable", "onyx", "verse", "cedar")
OWN_FIELDS = ("model", "input", "response_format", "sample_rate", "stream_format", "stream")


@dataclass(frozen=True)
class SpeechRequest:
    speak: SpeakRequest
    format: str
    sample_rate: int
    as_events: bool
    is_streamed: bool
    has_lowered_cap: bool
    """The caller has asked for speech to be cut short."""


def own_voice(name: str, voices: Sequence[str]) -> str | None:
    """The model's voice for one of OpenAI's. None is the default voice; other names stay."""
    if name in voices or name.lower() not in OPENAI_VOICES:
        return name
    if name.lower() == "alloy":
        return None
    is_deeper = name.lower() in OPENAI_DEEPER_VOICES
    theirs = [voice for voice in OPENAI_VOICES if (voice in OPENAI_DEEPER_VOICES) == is_deeper]
    ours = [voice for voice in voices if (voice in DEEPER_VOICES) == is_deeper] or voices
    return ours[theirs.index(name.lower()) % len(ours)]


def parse_speech_request(data: Any, settings: Settings, voices: Sequence[str]) -> SpeechRequest:
    fields = Fields(data)
    text = fields.text("input")
    if not text or not text.strip():
        raise InvalidRequestError("input must hold the text to speak.", param="input")
    format = fields.word("response_format") or "mp3"
    format = FORMAT_ALIASES.get(format, format)
    warnings: list[str] = []
    rate = fields.integer("sample_rate", warnings)
    if rate is None:
        rate = TELEPHONE_RATE if format in ("mulaw", "alaw") else SAMPLE_RATE
    check_format(format, rate)
    stream_format = fields.word("stream_format") or "audio"
    if stream_format not in ("audio", "sse"):
        raise fields.refusal("stream_format", "'audio' or 'sse'")
    as_events = stream_format == "sse"
    # Scores and times are known only at the end, and raw audio has no place for them there.
    has_times = timestamps_format(fields) is not None
    may_stream = FORMATS[format].streamable and not (has_times or fields.flag("verify"))
    is_streamed = as_events or fields.flag("stream", default=may_stream)
    if has_times and is_streamed and not as_events:
        raise InvalidRequestError("To stream timestamps, set stream_format to sse.", param="stream")

    parameters = {key: value for key, value in data.items() if key not in OWN_FIELDS}
    voice = parameters.get("voice")
    if isinstance(voice, dict) and "id" in voice:
        voice = voice["id"]
    parameters["voice"] = own_voice(voice, voices) if isinstance(voice, str) else voice
    parameters["task"] = "vc" if parameters.get("reference_audio") else "tts"
    parameters.setdefault("clone", bool(data.get("cloning_features") or data.get("enrollments")))
    parameters.setdefault("clone_on_the_fly", bool(data.get("enrollments")))
    parameters.pop("enroll_user", None)
    if parameters["task"] == "vc" or parameters["clone"]:
        del parameters["voice"]  # OpenAI's clients must send one.
    if parameters.pop("instructions", None):
        warnings.append("instructions was ignored: the model takes none. Orpheus has emotion tags.")
    limit = "max_stream_characters" if is_streamed else "max_text_characters"
    speak = parse_request({"inputs": text, "parameters": parameters}, settings, limit)
    assert isinstance(speak, SpeakRequest)
    speak.warnings[:0] = warnings
    is_lowered = speak.sampling.max_new_tokens < Sampling().max_new_tokens
    return SpeechRequest(speak, format, rate, as_events, is_streamed, is_lowered)
