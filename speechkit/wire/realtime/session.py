"""A session's settings: read from either dialect, checked, and put in the pipeline's terms."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from speechkit.converse.response import ResponseOptions
from speechkit.core.chat import ChatOptions, Tool
from speechkit.core.errors import InvalidRequestError
from speechkit.core.options import (
    MAX_SPEED,
    MAX_TEMPERATURE,
    MIN_SPEED,
    SpeechOptions,
    TranscribeOptions,
)
from speechkit.core.protocols import TurnModel
from speechkit.core.speech import UNSET_VOICES
from speechkit.runtime.catalog import ANY_MODEL
from speechkit.transcribe.live.endings import Endings
from speechkit.transcribe.live.turn_detector import TurnRules
from speechkit.wire.fields import Fields
from speechkit.wire.openai.speech_body import TELEPHONE_RATE
from speechkit.wire.options import LIST_ALIASES, read_options
from speechkit.wire.realtime.beta import session_from_beta

PCM_RATE = 24_000
DEFAULT_INSTRUCTIONS = (
    "You are a voice assistant. What you write is spoken aloud, so answer briefly, in plain "
    "sentences, and in the user's language."
)
SILENCE_MS_BY_EAGERNESS = {"low": 1200, "medium": 700, "auto": 700, "high": 400}
"""The silence that ends a turn, where there is no model of turn endings."""
WAITS_BY_EAGERNESS = {
    "low": (0.8, 2.0, 6.0), "medium": (0.38, 1.1, 3.0), "auto": (0.38, 1.1, 3.0),
    "high": (0.25, 0.7, 2.0),
}  # fmt: skip
"""Seconds of silence after speech that is finished, doubtful and unfinished."""
READ_ONLY = ("id", "object", "expires_at", "capabilities", "client_secret")
"""Clients send back the session that they were given."""
FIXED_BY_SECRET = ("instructions", "tools", "max_output_tokens")
"""What a key's holder says of these, the page that gets its client secret cannot unsay."""
MAX_WARNINGS = 20
INCLUDE_LOGPROBS = "item.input_audio_transcription.logprobs"
TRANSCRIPTION_ALIASES = LIST_ALIASES | {"model": ()}
"""A session's models are looked up separately."""
NULLABLE = (
    "turn_detection", "transcription", "language", "languages", "keywords", "prompt", "include",
    "reasoning", "effort", "idle_timeout_ms",
)  # fmt: skip


class SessionModel(BaseModel):
    """Unknown fields are kept, to be named in a warning."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    def ignored(self, prefix: str = "") -> Iterator[str]:
        extras = (self.model_extra or {}).items()
        yield from (prefix + key for key, value in extras if value not in (None, "", [], {}))
        for name in type(self).model_fields:
            if isinstance(value := getattr(self, name), SessionModel):
                yield from value.ignored(f"{prefix}{name}.")

    def known(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in type(self).model_fields}
        return {name: _known(value) for name, value in values.items()}


S = TypeVar("S", bound=BaseModel)


class Format(SessionModel):
    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: Annotated[int, Field(ge=8000, le=48_000)] = PCM_RATE

    @model_validator(mode="after")
    def _telephones_have_one_rate(self) -> Self:
        if self.type != "audio/pcm":
            if self.rate != TELEPHONE_RATE and "rate" in self.model_fields_set:
                raise ValueError("G.711's rate is 8000")
            self.rate = TELEPHONE_RATE
        return self


class TurnDetection(SessionModel):
    type: Literal["server_vad", "semantic_vad"] = "server_vad"
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    prefix_padding_ms: Annotated[int, Field(ge=0, le=10_000)] = 300
    silence_duration_ms: Annotated[int, Field(ge=0, le=10_000)] = 500
    eagerness: Literal["low", "medium", "high", "auto"] = "auto"
    idle_timeout_ms: Annotated[int, Field(ge=1000, le=3_600_000)] | None = None
    create_response: bool = True
    interrupt_response: bool = True


class TranscriptionConfig(SessionModel):
    model: str = ANY_MODEL
    language: str | list[str] | None = None
    languages: list[str] | None = None
    keywords: list[str] | None = None
    prompt: str | None = None

    def known(self) -> dict[str, Any]:
        """Pipecat fails on a key that it does not know, even with a null."""
        unset = [name for name in ("languages", "keywords") if getattr(self, name) is None]
        return {name: value for name, value in super().known().items() if name not in unset}


class AudioInputConfig(SessionModel):
    format: Format = Format()
    transcription: TranscriptionConfig | None = TranscriptionConfig()
    turn_detection: TurnDetection | None = TurnDetection()


class AudioOutputConfig(SessionModel):
    format: Format = Format()
    voice: str = "alloy"
    speed: Annotated[float, Field(ge=MIN_SPEED, le=MAX_SPEED)] = 1.0

    @field_validator("voice", mode="before")
    @classmethod
    def _read_voice(cls, voice: Any) -> Any:
        voice = voice.get("id") if isinstance(voice, dict) else voice
        if isinstance(voice, str) and voice.strip().lower() in UNSET_VOICES:
            raise ValueError("a conversation needs one named voice, or each sentence has its own")
        return voice


class AudioConfig(SessionModel):
    input: AudioInputConfig = AudioInputConfig()
    output: AudioOutputConfig = AudioOutputConfig()


class Function(SessionModel):
    type: Literal["function"] = "function"
    name: Annotated[str, Field(pattern=r"^\S{1,128}$")]
    description: str | None = None
    parameters: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_chat_shape(cls, tool: Any) -> Any:
        return tool.get("function", tool) if isinstance(tool, dict) else tool


class Reasoning(SessionModel):
    effort: Annotated[str, Field(pattern=r"^\w{1,32}$")] | None = None


class Session(SessionModel):
    type: Literal["realtime", "transcription"] = "realtime"
    model: str = ANY_MODEL
    instructions: str = DEFAULT_INSTRUCTIONS
    output_modalities: Annotated[list[Literal["text", "audio"]], Field(min_length=1)] = ["audio"]
    audio: AudioConfig = AudioConfig()
    tools: Annotated[list[Function], Field(max_length=128)] = []
    tool_choice: Literal["auto", "none", "required"] | Function = "auto"
    parallel_tool_calls: bool | None = None
    reasoning: Reasoning | None = None
    temperature: Annotated[float, Field(ge=0, le=MAX_TEMPERATURE)] | None = None
    max_output_tokens: PositiveInt | Literal["inf"] = "inf"
    include: list[str] | None = None
    _fixed: frozenset[str] = PrivateAttr(frozenset())
    _overruled: tuple[str, ...] = PrivateAttr(())

    @classmethod
    def of_secret(cls, asked: dict[str, Any]) -> "Session":
        session, given = cls().updated(asked, "session"), session_from_beta(asked)
        fixed = {name for name in FIXED_BY_SECRET if given.get(name) is not None}
        # One that is only for transcribing must not reach the chat model.
        session._fixed = frozenset(fixed | ({"type"} if session.type == "transcription" else set()))
        return session

    @property
    def has_fixed_instructions(self) -> bool:
        return "instructions" in self._fixed

    @model_validator(mode="after")
    def _tools_agree(self) -> Self:
        names = [tool.name for tool in self.tools]
        if len(set(names)) < len(names):
            raise ValueError("two tools have the same name")
        if isinstance(self.tool_choice, Function) and self.tool_choice.name not in names:
            raise ValueError("tool_choice names none of the tools")
        return self

    def updated(self, changes: object, param: str) -> "Session":
        """A new session. If any change is wrong, none is made."""
        if not isinstance(changes, dict):
            raise InvalidRequestError(f"{param} must be an object.", param=param)
        changes = {key: value for key, value in changes.items() if key not in READ_ONLY}
        old = self.known()
        session = validate(Session, merged := _merged(old, session_from_beta(changes)), param)
        new = session.known() if self._fixed else {}
        if overruled := tuple(name for name in sorted(self._fixed) if new[name] != old[name]):
            # The rest still applies, since OpenAI's clients send all their settings at once.
            session = validate(Session, merged | {name: old[name] for name in overruled}, param)
        session._fixed, session._overruled = self._fixed, overruled
        return session

    def described(self, id: str) -> dict[str, Any]:
        body = self.known()
        if self.type == "transcription":
            body = {"type": self.type, "audio": {"input": body["audio"]["input"]}}
            body["include"] = self.include
        kind = "transcription_session" if self.type == "transcription" else "session"
        return body | {"id": id, "object": f"realtime.{kind}"}

    def warnings(self) -> list[str]:
        unknown = (f"include {name}" for name in self.include or () if name != INCLUDE_LOGPROBS)
        ignored = (*self.ignored(), *unknown)
        notes = [f"{name[:100]} was ignored: it has no effect here." for name in ignored]
        fixed = [f"{name} was ignored: the client secret sets it." for name in self._overruled]
        return [*fixed, *notes][:MAX_WARNINGS]

    @property
    def reports_transcripts(self) -> bool:
        return self.audio.input.transcription is not None or self.type == "transcription"

    @property
    def is_semantic(self) -> bool:
        detection = self.audio.input.turn_detection
        return detection is not None and detection.type == "semantic_vad"

    def turn_rules(self, model: TurnModel | None) -> TurnRules | None:
        if (detection := self.audio.input.turn_detection) is None:
            return None
        silence, endings = detection.silence_duration_ms / 1000, None
        if self.is_semantic and model:
            silence, *longer = WAITS_BY_EAGERNESS[detection.eagerness]
            endings = Endings(model, *longer)
        elif self.is_semantic:
            silence = SILENCE_MS_BY_EAGERNESS[detection.eagerness] / 1000
        return TurnRules(
            threshold=detection.threshold,
            padding_seconds=detection.prefix_padding_ms / 1000,
            silence_seconds=silence,
            endings=endings,
            idle_seconds=detection.idle_timeout_ms and detection.idle_timeout_ms / 1000,
            responds=detection.create_response and self.type == "realtime",
            interrupts=detection.interrupt_response,
        )

    def transcribe_options(self) -> TranscribeOptions:
        asked = self.audio.input.transcription or TranscriptionConfig()
        values = read_options(TranscribeOptions, Fields(asked.known()), TRANSCRIPTION_ALIASES)
        return TranscribeOptions.of(values | {"logprobs": INCLUDE_LOGPROBS in (self.include or ())})

    def response_options(self) -> ResponseOptions:
        output, choice = self.audio.output, self.tool_choice
        chat = ChatOptions(
            tools=tuple(Tool(tool.name, tool.description, tool.parameters) for tool in self.tools),
            tool_choice=Tool(choice.name) if isinstance(choice, Function) else choice,
            temperature=self.temperature,
            max_tokens=None if self.max_output_tokens == "inf" else self.max_output_tokens,
            reasoning_effort=self.reasoning.effort if self.reasoning else None,
            parallel_calls=self.parallel_tool_calls,
        )
        speech = None
        if "audio" in self.output_modalities:
            speech = SpeechOptions(output.voice, speed=output.speed)
        return ResponseOptions(self.instructions, chat, speech)


def validate(shape: type[S], values: object, param: str) -> S:
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        # A union's branches are named in the path too, and mean nothing to a caller.
        steps = [str(step) for step in fault["loc"] if not set(str(step)) & set("[-")]
        name = ".".join(filter(None, [param, *steps]))
        message = fault["ctx"]["error"] if fault["type"] == "value_error" else fault["msg"]
        raise InvalidRequestError(f"{name}: {message}.", param=name, code="invalid_value") from None


def _known(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_known, value))
    return value.known() if isinstance(value, SessionModel) else value


def _merged(old: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A null switches off what can be off, and otherwise changes nothing."""
    merged = dict(old)
    if changes.keys() & {"language", "languages"}:  # Either takes the other's place.
        merged |= dict.fromkeys(merged.keys() & {"language", "languages"})
    for key, value in changes.items():
        if value is None and key not in NULLABLE:
            continue
        if isinstance(value, dict) and key not in ("format", "voice", "tool_choice"):
            value = _merged(old[key] if isinstance(old.get(key), dict) else {}, value)
        merged[key] = value
    return merged
