"""Speech options as JSON callers write them, and the recordings that they send to clone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, Field

from speechkit.core.errors import InvalidRequestError
from speechkit.core.option_values import ClonedVoice, CloneMethod, Respellings
from speechkit.core.options import CAPTION_FORMATS, SpeechOptions
from speechkit.core.settings import Settings
from speechkit.core.warnings import Warnings
from speechkit.formats.transcripts import captions_json, render_captions
from speechkit.runtime.runtime import Runtime
from speechkit.speak.result import SpeechReport
from speechkit.text.languages import language_code
from speechkit.voices.enroll import (
    LANGUAGE_HELP,
    OnMismatch,
    check_clip_count,
    recording_language,
    refusing,
)
from speechkit.wire.fields import Fields
from speechkit.wire.options import read_options
from speechkit.wire.uploads import is_audio, read_audio

TRANSLATE_MODES = ("translate", "translation", "trans")
ENROLLMENT_SHAPE = 'enrollments must be a list of pairs: [["the words spoken", "<base64 audio>"]].'
READ_SEPARATELY = {"voice": (), "language": (), "timestamps": ()}
"""These options have other spellings, or depend on other fields."""


class SpeechFields(BaseModel):
    """The fields that JSON dialects have beside the declared options, for OpenAPI."""

    speaker: str = Field("", description="Another name for voice.")
    mode: Literal["vanilla", "translate"] = Field(
        "vanilla", description="translate speaks the text in language."
    )
    timestamps: bool | Literal["json", "srt", "vtt"] = Field(
        False, description="Time the text's words. srt and vtt add subtitles."
    )
    lexicon: dict[str, str] | list[tuple[str, str]] = Field(
        {}, description=SpeechOptions.declared()["lexicon"].field.description
    )
    reference_audio: str = Field("", description="A recording to clone, in base64.")
    reference_text: str = Field("", description="What it says. By default it is transcribed.")
    reference_language: str = Field("", description=LANGUAGE_HELP)
    method: CloneMethod = Field("m2", description="How to clone it.")
    check_transcript: bool | None = Field(
        None,
        description="True refuses a recording that does not say its text, and false skips "
        "the check. By default the handler warns, and other routes refuse.",
    )


class CloningFields(BaseModel):
    clone: bool = Field(False, description="Speak in the voice of cloning_features.")
    cloning_features: str = Field("", description="What enrolling returned.")
    clone_on_the_fly: bool = Field(False, description="With clone: use enrollments instead.")
    enrollments: list[Any] = Field([], description="Pairs of a text and base64 audio.")


@dataclass(frozen=True)
class Recordings:
    """Pairs of a text, if one was given, and an audio file's bytes."""

    pairs: list[tuple[str | None, bytes]]
    method: CloneMethod = "m1"
    check_transcript: bool | None = None
    language: str | None = None

    async def enroll(
        self, runtime: Runtime, is_legacy: bool, text_language: str | None = None
    ) -> ClonedVoice:
        default: OnMismatch = "warn" if is_legacy else "refuse"
        on_mismatch = default if self.check_transcript is None else refusing(self.check_transcript)
        return await runtime.enroller.enroll_for_caller(
            self.pairs, self.method, on_mismatch, self.language, text_language
        )


@dataclass(frozen=True)
class FeaturesBlob:
    blob: str


VoiceField: TypeAlias = str | Recordings | FeaturesBlob | None


@dataclass(frozen=True)
class SpeechRequest:
    """How a request's texts are to be spoken. `resolve_voice` puts its voice into its options."""

    options: SpeechOptions
    voice: VoiceField
    captions: str | None
    """The format in which `timestamps` were asked for."""
    spellings: Mapping[str, str]
    warnings: Warnings


def read_speech(fields: Fields, read_voice: Callable[[], VoiceField]) -> SpeechRequest:
    """Read the options, the mode and then the voice, which each dialect finds in its own way."""
    values, captions = read_options(SpeechOptions, fields, READ_SEPARATELY), _captions(fields)
    lexicon = Respellings.of(fields.get("lexicon") or (), fields.name("lexicon"))
    values |= {"timestamps": bool(captions), "lexicon": lexicon}
    options, voice = _with_language(SpeechOptions.of(values), fields), read_voice()
    return SpeechRequest(options, voice, captions, fields.spellings, fields.warnings)


async def resolve_voice(
    request: SpeechRequest, runtime: Runtime, is_legacy: bool = False
) -> SpeechOptions:
    """The options for every text of the request. A recording is encoded here, once."""
    voice: str | ClonedVoice | None
    match request.voice:
        case Recordings() as given:
            voice = await given.enroll(runtime, is_legacy, request.options.language)
            request.warnings.add(*voice.warnings)
        case FeaturesBlob(blob):
            voice = await runtime.enroller.read_features(blob)
        case name:
            voice = name
    return await runtime.speech.resolve_voice(replace(request.options, voice=voice), is_legacy)


def review_json(report: SpeechReport, request: SpeechRequest) -> dict[str, Any]:
    """What `verify` and `timestamps` add to a reply."""
    reply: dict[str, Any] = {}
    if request.options.verify:
        reply["verification"] = [
            {
                "text": part.text,
                "start": round(part.start, 3),
                "end": round(part.end, 3),
                "passed": check.passed,
                "score": None if check.score is None else round(check.score, 3),
                "tries": check.tries,
                "method": check.method,
                "faults": list(check.faults),
                "heard": check.heard,
            }
            for part in report.checked_parts
            if (check := part.check)
        ]
    if request.captions:
        reply["timestamps"] = captions_json(report.captions)
    if request.captions in ("srt", "vtt"):
        reply["subtitles"] = render_captions(report.captions, request.captions)
    return reply


def _with_language(options: SpeechOptions, fields: Fields) -> SpeechOptions:
    """`mode` says whether `language` is that of the text, or the one to translate it into."""
    if (mode := fields.word("mode")) in TRANSLATE_MODES:
        if fields.word("language"):
            fields.spellings["translate_to"] = "language"
            return replace(options, translate_to=fields.text("language"))
        if not options.translate_to:
            raise fields.error("language", "is required for translate mode.")
    elif mode not in ("", "vanilla"):
        raise fields.error("mode", "must be 'vanilla' or 'translate'.")
    elif fields.get("language"):
        if options.verify or options.timestamps:
            return replace(options, language=fields.text("language"))
        if code := read_legacy_language(fields):
            return replace(options, language=code)
    return options


def read_legacy_language(fields: Fields) -> str | None:
    """The code for `language`. Legacy clients send any value there, so none is refused."""
    language = fields.get("language")
    code = language_code(language) if isinstance(language, str) else None
    if language and not code:
        fields.warnings.add(f"{fields.name('language')} was ignored: it is not a language.")
    return code


def _captions(fields: Fields) -> str | None:
    value = fields.get("timestamps")
    if isinstance(value, str) and (word := value.strip().lower()) in CAPTION_FORMATS:
        return word
    try:
        return "json" if fields.flag("timestamps") else None
    except InvalidRequestError:
        raise fields.refusal("timestamps", "true, 'json', 'srt' or 'vtt'") from None


def read_speaker(fields: Fields) -> str | None:
    """The voice's name, for a request that gives it as `speaker`."""
    if name := fields.text("speaker"):
        fields.spellings["voice"] = "speaker"
    return name or None


def read_reference(fields: Fields, settings: Settings) -> Recordings:
    text, method = fields.text("reference_text"), fields.word("method") or "m2"
    if method not in ("m1", "m2"):
        raise fields.error("method", "must be 'm1' or 'm2'.")
    audio = read_audio(fields.get("reference_audio"), fields.name("reference_audio"), settings)
    # The legacy handler strips this text, and leaves an enrollment's as it is.
    pairs = [(text.strip() if text else None, audio)]
    check = fields.of_kind("check_transcript", bool)
    return Recordings(pairs, "m1" if method == "m1" else "m2", check, _reference_language(fields))


def _reference_language(fields: Fields) -> str | None:
    return recording_language(fields.text("reference_language"), fields.name("reference_language"))


def read_features(fields: Fields) -> FeaturesBlob:
    if not (blob := fields.text("cloning_features")):
        raise InvalidRequestError("No cloning features were provided", param="cloning_features")
    return FeaturesBlob(blob)


def read_enrollments(fields: Fields, parameters: Fields, settings: Settings) -> Recordings:
    items = fields.get("enrollments") or []
    if not isinstance(items, list | tuple):
        raise InvalidRequestError(ENROLLMENT_SHAPE, param="enrollments")
    check_clip_count(len(items), settings)
    pairs: list[tuple[str | None, bytes]] = []
    for index, item in enumerate(items):
        if isinstance(item, Mapping):
            item = (item.get("text"), item.get("audio"))
        elif is_audio(item):
            item = (None, item)
        match item:
            case (str() | None as text, str() | bytes() as audio):
                pairs.append((text, read_audio(audio, f"enrollments[{index}]'s audio", settings)))
            case _:
                raise InvalidRequestError(ENROLLMENT_SHAPE, param="enrollments")
    check = parameters.of_kind("check_transcript", bool)
    return Recordings(pairs, "m1", check, _reference_language(parameters))
