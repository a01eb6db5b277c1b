"""The values that speaking passes around."""

from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from speechkit.core.option_values import ClonedVoice
from speechkit.core.transcript import Segment

Samples: TypeAlias = NDArray[np.float32]
"""Mono audio between -1 and 1."""

START_BUFFER_SECONDS = 0.2
"""A usual player starts this long after its first audio."""
OUTPUT_RATE = 24_000
"""All speech has this rate, whatever the synthesizer's own, since raw PCM cannot say its rate."""
CANNOT_CLONE = (
    "This speech model cannot clone a voice. Hypa's and Canopy's Orpheus can: set "
    "SPEECHKIT_TTS_MODEL to one. If yours was trained to, say so in its profile."
)
NEVER_SPLIT_BELOW = 60
"""A text of fewer characters is always spoken in one go."""
UNSET_VOICES = ("", "none", "random")
"""These leave the choice of a voice to the model."""
OPENAI_VOICES = (
    "alloy", "ash", "ballad", "coral", "echo", "fable", "onyx", "nova", "sage", "shimmer", "verse",
    "marin", "cedar",
)  # fmt: skip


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
    score: float | None
    """A score from 0 to 1. None if the words were not checked."""
    faults: tuple[str, ...] = ()
    heard: str | None = None
    tries: int = 1

    @property
    def passed(self) -> bool | None:
        """None if no fault was found, but the words were not checked."""
        return False if self.faults else True if self.method == "words" else None

    def unheard(self) -> Self:
        """The check for audio that has changed since it was recognized. Its faults stay."""
        return replace(self, method="sound", score=None, heard=None)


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
    captions: tuple[Segment, ...] = ()
