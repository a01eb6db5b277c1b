"""How a task gets its models: through a lease, which keeps them loaded while it lasts."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from speechkit.core.options import SpeechOptions, TranscribeOptions
from speechkit.core.protocols import ChatModel, Recognizer, SpeakerEncoder, Synthesizer
from speechkit.core.speech_abilities import Voice

RecognizersByLanguage: TypeAlias = Mapping[str, Callable[[], Awaitable[Recognizer]]]
"""The recognizers that were made for a language, by its code. Each loads when it is called for."""


@dataclass(frozen=True)
class ChosenVoice:
    voice: Voice
    options: SpeechOptions
    """The options to give `Models.synthesizer`."""
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class ChosenSynthesizer:
    engine: Synthesizer
    name: str
    options: SpeechOptions
    """The options as this engine takes them."""
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class ChosenRecognizer:
    engine: Recognizer
    name: str
    is_listed: bool = False
    """The request named one of SPEECHKIT_MODELS."""
    specialists: RecognizersByLanguage = field(default_factory=dict)
    warnings: Sequence[str] = ()
    incidental_languages: Collection[str] = ()
    """The languages that have a specialist, and are no likelier to be spoken for that."""


class Models(Protocol):
    """The models of one request. Asking about voices loads no model but to encode a stored one."""

    async def resolve_voice(self, options: SpeechOptions, is_legacy: bool = False) -> SpeechOptions:
        """The options with a `ResolvedVoice`. A name that stands for nothing is refused."""

    async def voice(
        self, options: SpeechOptions, text: str = "", is_dry_run: bool = False
    ) -> ChosenVoice:
        """The voice that speaks `text`, which is all that will be spoken, if that is known.

        A dry run asks no store, and warns where no voice has the text's language.
        """

    async def find_voice(self, name: str) -> Voice | None:
        """The built-in voice, the alias or the stored voice of this name."""

    async def voices(self, language: str | None) -> list[Voice]:
        """The built-in voices that any speaker of this language may be given, the default first."""

    async def synthesizer(self, options: SpeechOptions) -> ChosenSynthesizer:
        """Load the speech model for the options of a `ChosenVoice`."""

    async def recognizer(self, options: TranscribeOptions) -> ChosenRecognizer:
        """Load the recognizer that the options name, or else the one for their language."""

    async def speaker_encoder(self) -> SpeakerEncoder: ...

    def chat(self) -> ChatModel | None:
        """A new client, which the caller closes. None if there is no chat server."""


Lease: TypeAlias = Callable[[], AbstractContextManager[Models]]
