"""What the tasks need from models."""

from collections.abc import AsyncGenerator, Sequence
from typing import Protocol, Self, SupportsInt, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from speechkit.core.chat import ChatEnd, ChatMessage, ChatOptions
from speechkit.core.option_values import ClonedVoice, CloneMethod
from speechkit.core.options import Sampling, SpeechOptions, TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.speech import PartResult, Samples, SpeechPlan
from speechkit.core.speech_abilities import SpeechAbilities
from speechkit.core.thresholds import SpeakerThresholds, TurnEndThresholds
from speechkit.core.transcript import Abilities, LanguageProbs, Recognition


class Engine(Protocol):
    """A loaded model."""

    @property
    def is_dead(self) -> bool:
        """Whether a process or a thread of its own has ended, so that it must be loaded again."""
        return False

    def close(self) -> None:
        """Release its threads and processes."""


class Adaptable(Engine, Protocol):
    """A model that was loaded with LoRA adapters."""

    def adapted(self, name: str | None) -> Self:
        """The same engine, with this adapter or with none. It is cheap, and never blocks."""


class TokenEngine(Engine, Protocol):
    """A language model that continues a prompt of token ids."""

    parallel_parts: int
    """How many parts of one text are worth running at once."""

    def generate(
        self, prompt: Sequence[int], sampling: Sampling, priority: SupportsInt
    ) -> AsyncGenerator[Sequence[int], None]:
        """New ids as they come, the stop id included. A lower priority goes first.

        The priority may change meanwhile.
        """


class PartSpeaker(Protocol):
    sample_rate: int

    def synthesize(
        self, text: str, options: SpeechOptions, priority: Priority
    ) -> AsyncGenerator[Samples | PartResult, None]:
        """Audio as it comes, then one result."""


class Synthesizer(Engine, PartSpeaker, Protocol):
    """Speaks one part of a text."""

    parallel_parts: int
    abilities: SpeechAbilities
    fingerprint: str = ""
    """Whatever beside its weights and a request decides its speech."""
    max_streams: int = 0
    """How many parts it runs at once. 0 if it does not know."""

    @property
    def real_time_streams(self) -> int:
        """How many of them keep a listener's pace, as last measured. 0 if it does not know."""
        return 0

    def plan(self, text: str, options: SpeechOptions) -> SpeechPlan:
        """Size the parts, or refuse options that cannot be met."""


@runtime_checkable
class VoiceEncoder(Protocol):
    """Turns recordings and their texts into a voice."""

    sample_rate: int

    async def encode_voice(
        self, recordings: Sequence[tuple[str, Samples]], method: CloneMethod
    ) -> ClonedVoice: ...

    def room_warning(self, voice: ClonedVoice) -> str | None:
        """Why the voice is too long to speak with, if it is."""

    def read_features(self, data: bytes) -> ClonedVoice: ...

    def write_features(self, voice: ClonedVoice) -> bytes: ...


class Recognizer(Engine, Protocol):
    """Transcribes one window of speech. Concurrent calls are batched."""

    abilities: Abilities
    parallel_windows: int
    """How many windows of one recording are worth running at once."""
    free_windows: int = 1
    """How many windows it decodes at once about as fast as one."""

    async def recognize(
        self, samples: Samples, options: TranscribeOptions, priority: Priority
    ) -> Recognition:
        """Transcribes up to `window_seconds` at RECOGNITION_RATE. The options are within its
        abilities, and `language` and `to_language` are each one of its own codes, or None."""


class EncodedWindow(Protocol):
    """One window, with whatever a recognizer can keep of its work on it. One call at a time."""

    @property
    def reuses_encoding(self) -> bool:
        """Whether `detect_parts` costs no encoding besides the window's own."""

    async def detect(self) -> LanguageProbs:
        """The language probabilities of the whole window. After `recognize` it costs little."""

    async def detect_parts(self, spans: Sequence[tuple[int, int]]) -> list[LanguageProbs]:
        """The language probabilities of each span, which is a first sample and an end."""

    async def recognize(self, options: TranscribeOptions) -> Recognition: ...


@runtime_checkable
class LanguageDetector(Recognizer, Protocol):
    """A recognizer that can tell a language without writing the words."""

    detects_languages: bool
    """Whether the checkpoint has several languages to tell apart."""

    def encode(self, samples: Samples, priority: Priority) -> EncodedWindow: ...

    async def recognize(
        self, samples: Samples, options: TranscribeOptions, priority: Priority
    ) -> Recognition:
        return await self.encode(samples, priority).recognize(options)


class SpeakerEncoder(Engine, Protocol):
    """Tells voices apart."""

    thresholds: SpeakerThresholds

    async def embed(self, clips: Sequence[Samples]) -> NDArray[np.float32]:
        """A unit vector for each clip at RECOGNITION_RATE."""


class TurnModel(Engine, Protocol):
    """Tells whether a speaker who pauses has finished."""

    thresholds: TurnEndThresholds
    context_samples: int
    """How many samples it takes from the end of a turn, at RECOGNITION_RATE."""

    async def end_probability(self, samples: Samples) -> float:
        """The probability that the turn has ended."""


class ChatModel(Protocol):
    def reply(
        self, messages: Sequence[ChatMessage], options: ChatOptions
    ) -> AsyncGenerator[str | ChatEnd, None]:
        """Text as it comes, then one end, which holds any tool calls."""

    async def aclose(self) -> None: ...
