"""Every option of speaking, transcribing and dubbing. The handler, the routes, OpenAPI, the
commands and `SpeechKit` take their names, types, ranges and descriptions from here."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Annotated, TypeAlias, TypeGuard

from annotated_types import Ge, Gt, Le, MaxLen, Predicate
from pydantic import AllowInfNan, BeforeValidator, ConfigDict, Field, InstanceOf
from pydantic.dataclasses import dataclass
from pydantic.json_schema import SkipJsonSchema

from speechkit.core.declaration import MustBe, Options, TakesList
from speechkit.core.errors import InvalidRequestError
from speechkit.core.option_values import ClonedVoice, ResolvedVoice, Respellings

MIN_SPEED, MAX_SPEED = 0.25, 4.0
QUIETEST, LOUDEST = -40, -14
MAX_TEMPERATURE = 2
MAX_NEW_TOKENS = 1200
SEED_RANGE = range(-(2**63), 2**63)
MAX_SPEAKERS = 32
MAX_PROMPT_CHARACTERS = 10_000
CHANNEL_MODES = ("auto", "mix", "split")
SAMPLING_FIELDS = (
    "top_p", "top_k", "min_p", "seed",
    "repetition_penalty", "frequency_penalty", "presence_penalty", "length_penalty",
)  # fmt: skip
"""The sampling options of transcription, which have vLLM's names."""
TRANSLATORS = ("auto", "orpheus", "chat", "recognizer")
CAPTION_FORMATS = ("json", "srt", "vtt")
STRICT = ConfigDict(extra="forbid")

Clips: TypeAlias = tuple[tuple[str, bytes], ...]
Seed: TypeAlias = Annotated[
    int | None,
    Field(description="Repeats the sampling."),
    MustBe("a signed 64-bit integer", Ge(SEED_RANGE[0]), Le(SEED_RANGE[-1])),
]
Loudness: TypeAlias = Annotated[
    float | None,
    Field(description=f"Bring each part to this many LUFS, from {QUIETEST} to {LOUDEST}."),
    MustBe(f"between {QUIETEST} and {LOUDEST} (LUFS)", Ge(QUIETEST), Le(LOUDEST)),
]
Temperature: TypeAlias = Annotated[
    float,
    MustBe("a finite number", AllowInfNan(False)),
    MustBe("non-negative", Ge(0)),
    MustBe(f"at most {MAX_TEMPERATURE}", Le(MAX_TEMPERATURE)),
]
TopP: TypeAlias = Annotated[
    float | None,
    Field(description="Draw from the likeliest tokens that add up to this probability."),
    MustBe("within (0, 1]", Gt(0), Le(1)),
]
TopK: TypeAlias = Annotated[
    int, MustBe("-1 (disabled) or a positive integer", Ge(-1), Predicate(bool))
]
RepetitionPenalty: TypeAlias = Annotated[
    float,
    MustBe("within (0, 2]", Gt(0), Le(2)),
    MustBe("at least 0.001", Ge(0.001)),  # Logits are divided by it, and would overflow.
]


def listed(text: str) -> tuple[str, ...]:
    """The entries between commas or on lines, each once."""
    return tuple(dict.fromkeys(filter(None, map(str.strip, re.split("[,，\r\n]", text)))))


def _are_texts(value: object) -> TypeGuard[Sequence[str]]:
    return isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)


def _joined(value: object) -> object:
    return (",".join(value) or None) if _are_texts(value) else value


def _as_entries(value: object) -> object:
    if _are_texts(value):
        return tuple(dict.fromkeys(filter(None, map(str.strip, value))))
    return listed(value) if isinstance(value, str) else value


TextList: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(_as_entries), TakesList]
"""Distinct texts, which callers give as a list, or as one text with commas between them."""


@dataclasses.dataclass(frozen=True)
class Sampling:
    """How an engine draws one generation's tokens."""

    temperature: float = 0.6
    top_p: float = 0.95
    top_k: int = -1
    max_new_tokens: int = MAX_NEW_TOKENS
    repetition_penalty: float = 1.1
    seed: int | None = None
    stop_ids: tuple[int, ...] = ()
    """If there are any, the slot sampler may draw no other stop token."""


@dataclass(frozen=True, config=STRICT)
class SamplingOptions(Options):
    """How a request wants tokens drawn. For None, the model's profile has the value."""

    temperature: Annotated[
        Temperature | None, Field(description="How freely tokens are drawn. 0 takes the likeliest.")
    ] = None
    top_p: TopP = None
    top_k: Annotated[
        TopK | None,
        Field(description="Draw from this many of the likeliest tokens. -1 is no limit."),
    ] = None
    max_new_tokens: Annotated[
        int, Field(description="The cap on each part of the text."), MustBe("positive", Ge(1))
    ] = MAX_NEW_TOKENS
    repetition_penalty: Annotated[
        RepetitionPenalty | None,
        Field(description="Above 1, it discourages tokens that have come before."),
    ] = None
    seed: Seed = None


@dataclass(frozen=True, config=STRICT)
class SpeechOptions(Options):
    voice: Annotated[
        str | SkipJsonSchema[InstanceOf[ClonedVoice] | InstanceOf[ResolvedVoice]] | None,
        Field(description="A built-in or a stored voice."),
    ] = None
    translate_to: Annotated[str | None, Field(description="Speak it in this language.")] = None
    sampling: SamplingOptions = SamplingOptions()
    speed: Annotated[
        float,
        Field(description=f"{MIN_SPEED:g} to {MAX_SPEED:g}, at constant pitch."),
        MustBe(f"between {MIN_SPEED} and {MAX_SPEED}", Ge(MIN_SPEED), Le(MAX_SPEED)),
    ] = 1.0
    verify: Annotated[bool, Field(description="Listen to each part, and redo a bad one.")] = False
    timestamps: Annotated[bool, Field(description="Time the text's words.")] = False
    language: Annotated[
        str | None,
        Field(description="The text's. By default, the voice's, or else told from the text."),
    ] = None
    model: Annotated[str | None, Field(description="Which of the speech models.")] = None
    normalize: Annotated[
        bool, Field(description="Read numbers, short forms and Markdown as people say them.")
    ] = True
    ssml: Annotated[bool, Field(description="Read a text that starts with <speak> as SSML.")] = True
    lexicon: Annotated[
        InstanceOf[Respellings],
        Field(description="Words, each with a spelling that makes the voice say it rightly."),
        BeforeValidator(lambda value: Respellings.of(value)),
    ] = Respellings()
    loudness: Loudness = None

    @property
    def voice_value(self) -> str | ClonedVoice | None:
        """The name or the clone, whether or not it has been resolved."""
        return self.voice.value if isinstance(self.voice, ResolvedVoice) else self.voice


def _is_short(prompt: str | None) -> bool:
    # MaxLen would blame the length for a lone surrogate.
    return len(prompt or "") <= MAX_PROMPT_CHARACTERS


def _are_short(keywords: tuple[str, ...]) -> bool:
    return _is_short(",".join(keywords))


def _are_distinct(clips: Clips) -> bool:
    return len({name.strip() for name, _ in clips}) == len(clips)


def _are_printable(clips: Clips) -> bool:
    return all(0 < len(name.strip()) <= 100 and name.strip().isprintable() for name, _ in clips)


SpokenLanguages: TypeAlias = Annotated[
    str | None,
    Field(description="What is spoken: a code or a name, or several. By default, detected."),
    MustBe("10,000 characters at most", Predicate(_is_short)),
    BeforeValidator(_joined),
    TakesList,
]
KnownSpeakers: TypeAlias = Annotated[
    Clips,
    Field(description="Names, each with a recording of that person alone."),
    MustBe(f"{MAX_SPEAKERS} at most", MaxLen(MAX_SPEAKERS)),
    MustBe("all different", Predicate(_are_distinct)),
    MustBe("1 to 100 printable characters each", Predicate(_are_printable)),
]
SpeakerCount: TypeAlias = Annotated[
    int | None,
    Field(description="How many spoke, if that is known."),
    MustBe(f"between 1 and {MAX_SPEAKERS}", Ge(1), Le(MAX_SPEAKERS)),
]
Keywords: TypeAlias = Annotated[
    TextList,
    Field(description="Names and terms to spell as given, where they are said."),
    MustBe("10,000 characters at most", Predicate(_are_short)),
]
ChannelMode: TypeAlias = Annotated[
    str,
    Field(description="mix them, or split them. auto splits those with different speech."),
    MustBe("auto, mix or split", Predicate(CHANNEL_MODES.__contains__)),
]
AudioTrack: TypeAlias = Annotated[
    int | None,
    Field(description="Which of a file's audio tracks, from 1."),
    MustBe("positive", Ge(1)),
]


class WordTimesUse(Enum):
    """How much a request depends on the word times that it asks for."""

    REQUIRED = auto()
    OPTIONAL = auto()
    """A language's own recognizer is used even if it gives none."""
    SENTENCES = auto()
    """They are optional, and only divide sentences, so a window of one sentence needs none."""
    COVERAGE = auto()
    """The caller asked for none. They only show speech without words, so they may be rough."""


@dataclass(frozen=True, config=STRICT)
class TranscribeOptions(Options):
    language: SpokenLanguages = None
    translate: Annotated[bool, Field(description="Write English, whatever is spoken.")] = False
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
        Field(description="How many hypotheses are weighed side by side."),
        MustBe("between 1 and 10", Ge(1), Le(10)),
    ] = 1
    max_tokens: Annotated[
        int | None, Field(description="The cap on each window."), MustBe("positive", Ge(1))
    ] = None
    word_times: Annotated[bool, Field(description="Time each word.")] = False
    diarize: Annotated[bool, Field(description="Say who spoke.")] = False
    known_speakers: KnownSpeakers = dataclasses.field(default=(), repr=False)
    speaker_count: SpeakerCount = None
    model: Annotated[str | None, Field(description="Which of the recognizers.")] = None
    to_language: Annotated[str | None, Field(description="Translate into this language.")] = None
    keywords: Keywords = ()
    channels: ChannelMode = "auto"
    audio_track: AudioTrack = None
    logprobs: Annotated[bool, Field(description="Give each token's log probability.")] = False
    top_p: TopP = None
    top_k: Annotated[
        int | None,
        Field(description="Draw from this many of the likeliest tokens. -1 is no limit."),
        MustBe("-1 (disabled) or more", Ge(-1)),
    ] = None
    min_p: Annotated[
        float | None,
        Field(description="Draw no token that is under this share of the likeliest's probability."),
        MustBe("between 0 and 1", Ge(0), Le(1)),
    ] = None
    seed: Seed = None
    repetition_penalty: Annotated[
        float | None,
        Field(description="Above 1, it discourages tokens that have come before."),
        MustBe("between 0.001 and 2", Ge(0.001), Le(2)),
    ] = None
    frequency_penalty: Annotated[
        float | None,
        Field(description="Taken off a token's score for each time that it has come."),
        MustBe("between -2 and 2", Ge(-2), Le(2)),
    ] = None
    presence_penalty: Annotated[
        float | None,
        Field(description="Taken off the score of a token that has come."),
        MustBe("between -2 and 2", Ge(-2), Le(2)),
    ] = None
    length_penalty: Annotated[
        float | None,
        Field(description="In a beam search, the power of the length that divides a score."),
        MustBe("between -10 and 10", Ge(-10), Le(10)),
    ] = None
    word_times_use: Annotated[WordTimesUse, Field(exclude=True)] = WordTimesUse.REQUIRED

    def __post_init__(self) -> None:
        if self.temperature and self.beam_size > 1:
            raise InvalidRequestError.about("temperature", "must be 0 for a beam search.")

    @property
    def languages(self) -> tuple[str, ...]:
        """The entries of `language`. There are none if any language may be spoken."""
        entries = listed(self.language or "")
        return () if "auto" in map(str.lower, entries) else entries

    @property
    def sampling(self) -> dict[str, float]:
        """The SAMPLING_FIELDS that were given."""
        given = {name: getattr(self, name) for name in SAMPLING_FIELDS}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def names_speakers(self) -> bool:
        return bool(self.diarize or self.known_speakers or self.speaker_count)


@dataclass(frozen=True, config=STRICT)
class DubOptions(Options):
    to_language: Annotated[
        str,
        Field(description="The language to dub into: a code or a name."),
        MustBe("10,000 characters at most", Predicate(_is_short)),
    ] = ""
    language: SpokenLanguages = None
    translator: Annotated[
        str,
        Field(description="orpheus, chat or recognizer. auto takes the first that is usable."),
        MustBe("auto, orpheus, chat or recognizer", Predicate(TRANSLATORS.__contains__)),
    ] = "auto"
    clone: Annotated[
        bool, Field(description="Clone each speaker's own voice, for which you need their consent.")
    ] = False
    voice: Annotated[
        str | SkipJsonSchema[InstanceOf[ClonedVoice]] | None,
        Field(description="A built-in or a stored voice, for all who are not given their own."),
    ] = None
    voices: Annotated[
        tuple[tuple[str, str | InstanceOf[ClonedVoice]], ...],
        Field(description="Speakers, each with a built-in or a stored voice."),
        BeforeValidator(lambda value: [*value.items()] if isinstance(value, Mapping) else value),
    ] = ()
    original: Annotated[
        bool, Field(description="Keep the original sound, lowered under the lines.")
    ] = True
    second_track: Annotated[
        bool, Field(description="Keep the original sound as a second track too.")
    ] = False
    loudness: Loudness = None
    verify: Annotated[bool, Field(description="Listen to each line, and redo a bad one.")] = False
    seed: Seed = None
    speaker_count: SpeakerCount = None
    known_speakers: KnownSpeakers = dataclasses.field(default=(), repr=False)
    keywords: Keywords = ()
    channels: ChannelMode = "auto"
    audio_track: AudioTrack = None

    @property
    def transcribing(self) -> TranscribeOptions:
        names = ("language", "speaker_count", "known_speakers", "keywords", "channels")
        values = {name: getattr(self, name) for name in (*names, "audio_track")}
        return TranscribeOptions(diarize=True, word_times_use=WordTimesUse.SENTENCES, **values)

    @property
    def speaking(self) -> SpeechOptions:
        sampling = SamplingOptions(seed=self.seed)
        return SpeechOptions(sampling=sampling, verify=self.verify, loudness=self.loudness)
