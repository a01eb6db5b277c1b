"""Every option of speaking and transcribing. The handler, the routes, OpenAPI, the commands and
`SpeechKit` take their names, types, ranges and descriptions from here."""

from dataclasses import field
from typing import Annotated, TypeAlias

from annotated_types import Ge, Gt, Le, MaxLen, Predicate
from pydantic import AllowInfNan, BeforeValidator, ConfigDict, Field, InstanceOf
from pydantic.dataclasses import dataclass
from pydantic.json_schema import SkipJsonSchema

from speechkit.core.cloning import ClonedVoice
from speechkit.core.declaration import MustBe, Options
from speechkit.core.errors import InvalidRequestError

MIN_SPEED, MAX_SPEED = 0.25, 4.0
MAX_TEMPERATURE = 2
SEED_RANGE = range(-(2**63), 2**63)
MAX_SPEAKERS = 32
CAPTION_FORMATS = ("json", "srt", "vtt")
STRICT = ConfigDict(extra="forbid")

Clips: TypeAlias = tuple[tuple[str, bytes], ...]


def _or_word(*words: str) -> BeforeValidator:
    """A switch that these words turn on too."""

    def read(value: object) -> object:
        is_word = isinstance(value, str) and value.lower() in (*words, "")
        return bool(value) if is_word else value

    return BeforeValidator(read)


@dataclass(frozen=True, config=STRICT)
class Sampling(Options):
    """How tokens are drawn."""

    temperature: Annotated[
        float,
        Field(description="How freely tokens are drawn. 0 takes the likeliest."),
        MustBe("a finite number", AllowInfNan(False)),
        MustBe("non-negative", Ge(0)),
        MustBe(f"at most {MAX_TEMPERATURE}", Le(MAX_TEMPERATURE)),
    ] = 0.6
    top_p: Annotated[
        float,
        Field(description="Draw from the likeliest tokens that add up to this probability."),
        MustBe("within (0, 1]", Gt(0), Le(1)),
    ] = 0.95
    top_k: Annotated[
        int,
        Field(description="Draw from this many of the likeliest tokens. -1 is no limit."),
        MustBe("-1 (disabled) or a positive integer", Ge(-1), Predicate(bool)),
    ] = -1
    max_new_tokens: Annotated[
        int, Field(description="The cap on each part of the text."), MustBe("positive", Ge(1))
    ] = 1200
    repetition_penalty: Annotated[
        float,
        Field(description="Above 1, it discourages tokens that have come before."),
        MustBe("within (0, 2]", Gt(0), Le(2)),
        MustBe("at least 0.001", Ge(0.001)),  # Logits are divided by it, and would overflow.
    ] = 1.1
    seed: Annotated[
        int | None,
        Field(description="Repeats the sampling."),
        MustBe("a signed 64-bit integer", Ge(SEED_RANGE[0]), Le(SEED_RANGE[-1])),
    ] = None


@dataclass(frozen=True, config=STRICT)
class SpeechOptions(Options):
    voice: Annotated[
        str | SkipJsonSchema[InstanceOf[ClonedVoice]] | None,
        Field(description="A built-in or a stored voice."),
    ] = None
    translate_to: Annotated[str | None, Field(description="Speak it in this language.")] = None
    sampling: Sampling = Sampling()
    speed: Annotated[
        float,
        Field(description=f"{MIN_SPEED:g} to {MAX_SPEED:g}, at constant pitch."),
        MustBe(f"between {MIN_SPEED} and {MAX_SPEED}", Ge(MIN_SPEED), Le(MAX_SPEED)),
    ] = 1.0
    verify: Annotated[bool, Field(description="Listen to each part, and redo a bad one.")] = False
    timestamps: Annotated[
        bool,
        Field(description="Time the text's words."),
        _or_word(*CAPTION_FORMATS, "word", "words", "sentence"),
    ] = False
    language: Annotated[
        str | None,
        Field(description="The text's, for verify and timestamps. By default, detected."),
    ] = None
    model: Annotated[str | None, Field(description="Which of the speech models.")] = None


def _is_short(prompt: str | None) -> bool:
    return len(prompt or "") <= 10_000  # MaxLen would blame the length for a lone surrogate.


def _are_distinct(clips: Clips) -> bool:
    return len({name.strip() for name, _ in clips}) == len(clips)


def _are_printable(clips: Clips) -> bool:
    return all(0 < len(name.strip()) <= 100 and name.strip().isprintable() for name, _ in clips)


@dataclass(frozen=True, config=STRICT)
class TranscribeOptions(Options):
    language: Annotated[
        str | None, Field(description="What is spoken, as a code or a name. By default, detected.")
    ] = None
    translate: Annotated[
        bool, Field(description="Write English, whatever is spoken."), _or_word("en", "english")
    ] = False
    prompt: Annotated[
        str | None,
        Field(description="Names and spellings to expect."),
        MustBe("10,000 characters at most", Predicate(_is_short)),
    ] = None
    temperature: Annotated[
        float,
        Field(description="How freely tokens are drawn. 0 takes the likeliest."),
        MustBe(f"between 0 and {MAX_TEMPERATURE}", Ge(0), Le(MAX_TEMPERATURE)),
    ] = 0.0
    beam_size: Annotated[
        int,
        Field(description="How many readings are weighed side by side."),
        MustBe("between 1 and 10", Ge(1), Le(10)),
    ] = 1
    max_tokens: Annotated[
        int | None, Field(description="The cap on each window of 30 s."), MustBe("positive", Ge(1))
    ] = None
    word_times: Annotated[bool, Field(description="Time each word.")] = False
    diarize: Annotated[bool, Field(description="Say who spoke.")] = False
    known_speakers: Annotated[
        Clips,
        Field(description="Names, each with a recording of that person alone."),
        MustBe(f"{MAX_SPEAKERS} at most", MaxLen(MAX_SPEAKERS)),
        MustBe("all different", Predicate(_are_distinct)),
        MustBe("1 to 100 printable characters each", Predicate(_are_printable)),
    ] = field(default=(), repr=False)
    speaker_count: Annotated[
        int | None,
        Field(description="How many spoke, if that is known."),
        MustBe(f"between 1 and {MAX_SPEAKERS}", Ge(1), Le(MAX_SPEAKERS)),
    ] = None
    model: Annotated[str | None, Field(description="Which of the recognizers.")] = None

    def __post_init__(self) -> None:
        if self.temperature and self.beam_size > 1:
            raise InvalidRequestError.about("temperature", "must be 0 for a beam search.")

    @property
    def names_speakers(self) -> bool:
        return bool(self.diarize or self.known_speakers or self.speaker_count)
