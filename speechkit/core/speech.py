"""The values that speaking passes around."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from speechkit.core.errors import InvalidRequestError

if TYPE_CHECKING:
    from speechkit.core.transcript import Segment

Samples: TypeAlias = NDArray[np.float32]
"""Mono audio between -1 and 1."""

CloneMethod: TypeAlias = Literal["m1", "m2"]
FinishReason: TypeAlias = Literal["stop", "length"]

NEEDS_ORPHEUS = "Orpheus can: set SPEECHKIT_TTS_MODEL to an Orpheus model."
NEVER_SPLIT_BELOW = 60
"""A text of fewer characters is always spoken in one go."""
UNSET_VOICES = ("", "none", "random")
"""These leave the choice of a voice to the model."""
OPENAI_VOICES = (
    "alloy", "ash", "ballad", "coral", "echo", "fable", "onyx", "nova", "sage", "shimmer", "verse",
    "marin", "cedar",
)  # fmt: skip
MIN_SPEED, MAX_SPEED = 0.25, 4.0
MAX_TEMPERATURE = 2.0
MIN_PENALTY = 0.001  # Logits are divided by it, and would overflow.
SEED_RANGE = range(-(2**63), 2**63)


@dataclass(frozen=True)
class Sampling:
    """How tokens are drawn. `max_new_tokens` caps each part of a text."""

    temperature: float = 0.6
    top_p: float = 0.95
    top_k: int = -1
    max_new_tokens: int = 1200
    repetition_penalty: float = 1.1
    seed: int | None = None

    def __post_init__(self) -> None:
        warmth = self.temperature
        rules = [
            ("top_p", 0 < self.top_p <= 1, "within (0, 1]"),
            ("top_k", self.top_k == -1 or self.top_k > 0, "-1 (disabled) or a positive integer"),
            ("repetition_penalty", 0 < self.repetition_penalty <= 2, "within (0, 2]"),
            (
                "repetition_penalty",
                self.repetition_penalty >= MIN_PENALTY,
                f"at least {MIN_PENALTY}",
            ),
            ("max_new_tokens", self.max_new_tokens > 0, "positive"),
            ("temperature", math.isfinite(warmth), "a finite number"),
            ("temperature", warmth >= 0, "non-negative"),
            ("temperature", warmth <= MAX_TEMPERATURE, f"at most {MAX_TEMPERATURE:g}"),
        ]
        for name in ("top_k", "max_new_tokens", "seed"):
            rules.append((name, isinstance(getattr(self, name), int | None), "an integer"))
        if isinstance(self.seed, int):
            rules.append(("seed", self.seed in SEED_RANGE, "a signed 64-bit integer"))
        InvalidRequestError.unless(rules)


@dataclass(frozen=True)
class VoicePair:
    """One recording and its text, as the model's token ids."""

    text_ids: tuple[int, ...]
    audio_codes: tuple[int, ...]


@dataclass(frozen=True)
class ClonedVoice:
    """A voice taken from recordings.

    m1 shows each pair as a finished turn. m2 has one pair, which the model goes on speaking.
    """

    pairs: tuple[VoicePair, ...]
    method: CloneMethod = "m1"
    warnings: tuple[str, ...] = field(default=(), compare=False)
    texts: tuple[str, ...] = field(default=(), compare=False)
    """What each recording says, as given or as transcribed. Empty for imported features."""


@dataclass(frozen=True)
class SpeechOptions:
    """How to speak. A `voice` of None is the engine's default."""

    voice: str | ClonedVoice | None = None
    translate_to: str | None = None
    sampling: Sampling = Sampling()
    speed: float = 1.0
    verify: bool = False
    """Listen to each part, and generate a bad one again."""
    timestamps: bool = False
    language: str | None = None
    """The text's own language, for those two. By default it is detected."""

    def __post_init__(self) -> None:
        is_in_range = MIN_SPEED <= self.speed <= MAX_SPEED
        InvalidRequestError.unless([("speed", is_in_range, f"between {MIN_SPEED} and {MAX_SPEED}")])


@dataclass(frozen=True)
class SpeechPlan:
    """What a synthesizer makes of some options. Sizes are in `text.length.spoken_length` units."""

    whole_size: float
    """The longest text that is spoken in one go."""
    part_size: float
    """The longest part of a text that has to be split."""
    voice_is_unset: bool = False
    """The model picks a voice, so later parts must follow the first."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Check:
    """How the speech of one part was judged."""

    method: Literal["words", "sound"]
    """`sound` is only length, loops and silence."""
    score: float
    """From 0 to 1."""
    faults: tuple[str, ...] = ()
    heard: str | None = None
    tries: int = 1

    @property
    def passed(self) -> bool:
        return not self.faults


@dataclass(frozen=True)
class PartResult:
    """How the generation of one part ended."""

    ending: Literal["stop", "cap", "runaway"] = "stop"
    prompt_tokens: int = 0
    token_ids: tuple[int, ...] = ()
    resyncs: int = 0
    voice: ClonedVoice | None = None
    """The voice that the model picked, if it was free to."""
    warnings: tuple[str, ...] = ()
    check: Check | None = None
    captions: tuple["Segment", ...] = ()
