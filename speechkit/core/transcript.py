"""The values that transcribing passes around. Times are in seconds."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias

from speechkit.core.thresholds import LanguageThresholds, RecoveryThresholds, WordTimeThresholds
from speechkit.core.warnings import Warnings

RECOGNITION_RATE = 16_000

FinishReason: TypeAlias = Literal["stop", "length"]
TimeSpan: TypeAlias = tuple[float, float]
LanguageProbs: TypeAlias = Mapping[str, float]
"""Probabilities, by a model's own language codes. One that is left out has next to none."""


@dataclass(frozen=True)
class Abilities:
    """What a recognizer can do."""

    name: str
    """Its name in messages, such as "Whisper on vLLM"."""
    languages: tuple[str, ...] | None
    """The model's own codes, or None if it does not say."""
    trusted_languages: tuple[str, ...]
    """The languages in which its transcripts may feed cloning or judge speech."""
    word_times: bool
    translation: bool = False
    decoding_options: bool = False
    """Whether it takes a prompt, a temperature, a beam size and a token cap."""
    to_languages: tuple[str, ...] | None = ("en",)
    """What it translates into, if it translates. None if it does not say."""
    supported_languages: tuple[str, ...] | None = None
    """Outside these it gets so many words wrong that callers are warned. None if not known."""
    hints: tuple[str, ...] = ()
    """Which it obeys of `keywords`, `logprobs` and the options in SAMPLING_FIELDS."""
    window_seconds: float = 29.0
    """The longest audio that it is given at once."""
    diarization: bool = False
    """With `diarize`, it names the speakers of a window itself."""
    recovery_thresholds: RecoveryThresholds = RecoveryThresholds()
    word_time_thresholds: WordTimeThresholds = WordTimeThresholds()
    language_thresholds: LanguageThresholds = LanguageThresholds()


@dataclass(frozen=True)
class Word:
    text: str
    """The word with its punctuation, and with the space before it if the script has one."""
    start: float
    end: float
    probability: float | None = None


@dataclass(frozen=True)
class TokenLogprob:
    data: bytes
    """The token in UTF-8. A letter such as ẹ can span tokens."""
    logprob: float


@dataclass(frozen=True)
class Segment:
    """A stretch of speech. A figure that the engine does not give is None."""

    text: str
    """The text with the space before it, so that segments and words join by concatenation."""
    start: float
    end: float
    words: tuple[Word, ...] = ()
    tokens: tuple[int, ...] = field(default=(), repr=False)
    temperature: float | None = None
    avg_logprob: float | None = None
    no_speech_prob: float | None = None
    window_start: float = 0.0
    speaker: str | None = None
    language: str | None = None
    """What was spoken in it, also if its text is a translation."""
    channel: int | None = None
    """The channel, from 0, if the channels were transcribed apart."""
    logprobs: tuple[TokenLogprob, ...] = field(default=(), repr=False)
    """The log probabilities of its text's tokens, if they were asked for."""
    is_unreliable: bool = field(default=False, repr=False)
    """Whether it was written by a model that serves its language poorly, in a language that it
    clearly or probably is not in, or with next to no confidence. The transcript warns of it."""

    @property
    def compression_ratio(self) -> float:
        data = self.text.encode()
        return len(data) / len(zlib.compress(data))

    def shifted(self, seconds: float) -> Self:
        words = (replace(w, start=w.start + seconds, end=w.end + seconds) for w in self.words)
        return replace(
            self,
            start=self.start + seconds,
            end=self.end + seconds,
            words=tuple(words),
            window_start=self.window_start + seconds,
        )


@dataclass(frozen=True)
class Recognition:
    """A recognizer's result for one window, timed from the window's start."""

    segments: tuple[Segment, ...]
    language: str | None = None
    language_probability: float | None = None
    """The language's probability, if it was detected."""
    confidence: float | None = None
    """The geometric mean of the chosen tokens' probabilities."""
    truncated: bool = False
    """Whether the model ran out of tokens."""
    may_lack_words: bool = False
    """Whether the text seems too short for the speech, and was not decoded again."""
    token_cap: int | None = None
    prompt_tokens: int = 0
    warnings: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return joined_text(self.segments)


@dataclass
class Transcript:
    """Grows while the audio is transcribed, and is final at the end."""

    segments: list[Segment] = field(default_factory=list)
    language: str | None = None
    """What was spoken most. None for silence, or if the model does not say."""
    duration: float = 0.0
    language_probability: float | None = None
    confidence: float | None = None
    """The confidence of the least certain window."""
    prompt_tokens: int = 0
    progress: float | None = None
    """The share of the audio that is done, if its length is known."""
    finish_reason: FinishReason = "stop"
    """It is `length` if the audio or a text was cut short. Speech that gave no words has only a
    warning, since it may be song or laughter."""
    warnings: Warnings = field(default_factory=Warnings)
    may_lack_words: bool = field(default=False, repr=False, compare=False)
    """Whether any window may lack words. Only a partial transcript leaves one so."""
    used_fallback: bool = field(default=False, repr=False, compare=False)
    """Whether a language's own recognizer could not be used, so that another run may do better."""
    speech: dict[int | None, list[TimeSpan]] = field(
        default_factory=dict, repr=False, compare=False
    )
    """Where the VAD heard speech, in order, by channel."""

    @property
    def text(self) -> str:
        return joined_text(self.segments)

    @property
    def languages(self) -> list[str]:
        """Every language that was spoken, the longest first."""
        seconds: dict[str, float] = {}
        for segment in self.segments:
            if code := segment.language:
                seconds[code] = seconds.get(code, 0) + segment.end - segment.start
        return sorted(seconds, key=lambda code: -seconds[code])

    @property
    def words(self) -> list[Word]:
        """The timed words. There are none unless word times were asked for."""
        return [word for segment in self.segments for word in segment.words]

    @property
    def generated_tokens(self) -> int:
        return sum(len(segment.tokens) for segment in self.segments)


def joined_text(pieces: Iterable[Segment | Word]) -> str:
    return "".join(piece.text for piece in pieces).strip()
