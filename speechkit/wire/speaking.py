"""Speech options as JSON callers write them, and the recordings that they send to clone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, Field

from speechkit.core.cloning import ClonedVoice, CloneMethod
from speechkit.core.errors import InvalidRequestError
from speechkit.core.options import CAPTION_FORMATS, SpeechOptions
from speechkit.core.respellings import Respellings
from speechkit.core.settings import Settings
from speechkit.formats.ssml import is_ssml
from speechkit.formats.transcripts import captions_json, render_captions
from speechkit.runtime.runtime import Runtime
from speechkit.speak.result import SpeechReport
from speechkit.text.languages import language_code
from speechkit.voices.enroll import OnMismatch, check_clip_count, refusing
from speechkit.wire.fields import Fields
from speechkit.wire.uploads import is_audio, read_audio

TRANSLATE_MODES = ("translate", "translation", "trans")
ENROLLMENT_SHAPE = 'enrollments must be a list of pairs: [["the words spoken", "<base64 audio>"]].'
PLAIN_OPTIONS = {
    name: option
    for name, option in SpeechOptions.declared().items()
    if name not in ("voice", "language", "timestamps", "lexicon")
}
"""Those with no other spelling here."""


class SpeechFields(BaseModel):
    """Beside the declared options."""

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
    method: CloneMethod = Field("m2", description="How to clone it.")
    check_transcript: bool | None = Field(
        None,
        description="True refuses a recording that does not say its text, and false takes it "
        "unheard. By default the handler warns, and other routes refuse.",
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

    def on_mismatch(self, is_legacy: bool) -> OnMismatch:
        if self.check_transcript is None:
            return "warn" if is_legacy else "refuse"
        return refusing(self.check_transcript)


@dataclass(frozen=True)
class FeaturesBlob:
    blob: str


VoiceField: TypeAlias = str | Recordings | FeaturesBlob | None


@dataclass
class SpeechParameters:
    """Read in the legacy handler's order: the options, then `read_mode`, then the voice."""

    fields: Fields
    warnings: list[str]
    spellings: dict[str, str]
    """The caller's names, by ours."""
    voice: VoiceField = None
    captions: str | None = None
    options: SpeechOptions = field(init=False)

    def __post_init__(self) -> None:
        read = self.fields.option
        values = {name: read(name, option, self.warnings) for name, option in PLAIN_OPTIONS.items()}
        self.captions = self._captions_format()
        lexicon = Respellings.of(self.fields.get("lexicon") or (), self.fields.name("lexicon"))
        self.options = SpeechOptions.of(
            values | {"timestamps": bool(self.captions), "lexicon": lexicon}
        )

    def read_mode(self) -> None:
        fields, options = self.fields, self.options
        if (mode := fields.word("mode")) in TRANSLATE_MODES:
            if fields.word("language"):
                self.spellings["translate_to"] = "language"
                self.options = replace(options, translate_to=fields.text("language"))
            elif not options.translate_to:
                raise self._refusal("language", "is required for translate mode.")
        elif mode not in ("", "vanilla"):
            raise self._refusal("mode", "must be 'vanilla' or 'translate'.")
        elif fields.get("language") and (options.verify or options.timestamps):
            self.options = replace(options, language=fields.text("language"))
        elif fields.get("language"):
            # Legacy clients send any value here, and it has never been refused.
            name = fields.get("language")
            if code := isinstance(name, str) and language_code(name):
                self.options = replace(options, language=code)
            else:
                self.warnings.append(
                    f"{fields.name('language')} was ignored: it is not a language."
                )

    def keep_legacy_prompts(self, options: SpeechOptions, texts: Iterable[str]) -> SpeechOptions:
        """The options, with only as much done to the text as the request asks for."""
        fields = self.fields
        normalize = fields.flag("normalize")
        options = replace(options, normalize=normalize, ssml=fields.flag("ssml", normalize))
        if "ssml" not in fields and not options.ssml and any(map(is_ssml, texts)):
            self.warnings.append(f"The text was not read as SSML: set {fields.name('ssml')}.")
        may_choose_voice = options.voice is None
        if options.language and not (
            normalize or options.ssml or options.verify or options.timestamps or may_choose_voice
        ):
            self.warnings.append(
                f"{fields.name('language')} was ignored: it applies only with mode 'translate', "
                "or with normalize."
            )
        return options

    def named_voice(self, name: str | None) -> str | None:
        """`name`, which came as `voice`, or else `speaker`."""
        if not name and (name := self.fields.text("speaker")):
            self.spellings["voice"] = "speaker"
        return name or None

    def reference(self, settings: Settings) -> Recordings:
        fields = self.fields
        text, method = fields.text("reference_text"), fields.word("method") or "m2"
        if method not in ("m1", "m2"):
            raise self._refusal("method", "must be 'm1' or 'm2'.")
        audio = read_audio(fields.get("reference_audio"), fields.name("reference_audio"), settings)
        # The legacy handler strips this text, and leaves an enrollment's as it is.
        pairs = [(text.strip() if text else None, audio)]
        return Recordings(pairs, "m1" if method == "m1" else "m2", _transcript_choice(fields))

    async def resolve(self, runtime: Runtime, is_legacy: bool = False) -> SpeechOptions:
        """The options for every text of the request. A recording is encoded here, once."""
        voice: str | ClonedVoice | None
        match self.voice:
            case Recordings(pairs, method) as given:
                voice = await runtime.enroll(pairs, method, given.on_mismatch(is_legacy))
                self.warnings += voice.warnings
            case FeaturesBlob(blob):
                voice = await runtime.read_features(blob)
            case name:
                voice = name
        return await runtime.resolve_voice(replace(self.options, voice=voice), is_legacy)

    def review(self, report: SpeechReport) -> dict[str, Any]:
        """What `verify` and `timestamps` add to a reply."""
        reply: dict[str, Any] = {}
        if self.options.verify:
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
        if self.captions:
            reply["timestamps"] = captions_json(report.captions)
        if self.captions in ("srt", "vtt"):
            reply["subtitles"] = render_captions(report.captions, self.captions)
        return reply

    def _captions_format(self) -> str | None:
        value = self.fields.get("timestamps")
        if isinstance(value, str) and (word := value.strip().lower()) in CAPTION_FORMATS:
            return word
        try:
            return "json" if self.fields.flag("timestamps") else None
        except InvalidRequestError:
            raise self.fields.refusal("timestamps", "true, 'json', 'srt' or 'vtt'") from None

    def _refusal(self, key: str, fault: str) -> InvalidRequestError:
        return InvalidRequestError.about(self.fields.name(key), fault)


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
    return Recordings(pairs, check_transcript=_transcript_choice(parameters))


def _transcript_choice(fields: Fields) -> bool | None:
    return fields.flag("check_transcript") if "check_transcript" in fields else None
