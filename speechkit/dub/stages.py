"""What dubbing needs of the other tasks."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import BinaryIO, Protocol, TypeAlias

from speechkit.core.option_values import ClonedVoice
from speechkit.core.options import SpeechOptions, TranscribeOptions
from speechkit.core.speech import Samples
from speechkit.core.transcript import Abilities, Segment, Transcript
from speechkit.speak.result import SpeechReport, SpokenPart
from speechkit.speak.script import Mark, Script
from speechkit.transcribe.translation import ChatTranslator

CLONED = "cloned"

Speak: TypeAlias = Callable[
    [Script, SpeechReport], AsyncGenerator[Samples | SpokenPart | Mark, None]
]
Transcribe: TypeAlias = Callable[
    [BinaryIO, TranscribeOptions, Transcript], AsyncGenerator[Segment, None]
]


@dataclass(frozen=True)
class Voice:
    name: str
    value: str | ClonedVoice | None
    """What the option `voice` takes."""
    model: str = ""
    languages: tuple[str, ...] | None = None
    """None if its model does not say."""
    translates_to: tuple[str, ...] | None = ()
    """None if its model does not say."""
    is_deep: bool = False

    def speaks(self, language: str | None) -> bool:
        return language is None or self.languages is None or language in self.languages

    def translates(self, language: str | None, if_unknown: bool = False) -> bool:
        return if_unknown if self.translates_to is None else language in self.translates_to


class Stages(Protocol):
    @property
    def speak(self) -> Speak: ...

    @property
    def transcribe(self) -> Transcribe: ...

    def translator(self, language: str) -> ChatTranslator | None:
        """None if there is no chat model."""

    async def recognizer(self, options: TranscribeOptions) -> tuple[Abilities, str]:
        """And its name. It refuses options that cannot be met."""

    async def built_in_voices(self, language: str | None) -> list[Voice]:
        """Those that speak it, each once, the default first."""

    async def find_voice(self, name: str) -> Voice | None:
        """A built-in voice, an alias or a stored voice."""

    async def asked_voice(self, name: str | ClonedVoice) -> Voice:
        """The same, or any name if the model takes any. It refuses one that means nothing."""

    async def own_voice(self, options: SpeechOptions, text: str) -> Voice:
        """The one that these options would speak this text with."""

    async def load(self, voice: Voice) -> None: ...

    async def cloning_voice(self) -> Voice:
        """Stands for any clone. It refuses if the speech model makes none."""

    async def clone(self, samples: Samples, language: str | None) -> ClonedVoice:
        """From speech at OUTPUT_RATE, which it transcribes."""
