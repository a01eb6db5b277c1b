"""What a speech model can do. It is known without loading the model."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property

from speechkit.core.option_values import ClonedVoice, ResolvedVoice
from speechkit.core.thresholds import VerifyThresholds

LEGACY_VOICE = "Eniola"
"""The legacy handler's default."""
LONGEST_NAME = 1000
CLONED = "cloned"
"""Stands for the name of a voice that has none."""
UNNAMED = "random"
"""A model with no known voices picks one, and keeps to it."""


@dataclass(frozen=True)
class BuiltInVoice:
    name: str
    languages: tuple[str, ...] = ()
    """The languages' codes. With none, they are not known."""
    is_deep: bool = False


@dataclass(frozen=True)
class SpeechAbilities:
    voices: tuple[BuiltInVoice, ...] = ()
    default_voice: str | None = None
    """With none, the model picks."""
    takes_any_voice: bool = False
    """Its voices are not all known, or are descriptions."""
    is_monolingual: bool = False
    """It can say only one language, and only that language's letters."""
    translates_to: tuple[str, ...] | None = ()
    """The languages between which it translates as it speaks. None if that is not known."""
    clones: bool = False
    has_legacy_prompts: bool = False
    """The handler gives it text as typed, since the legacy handler did."""
    has_legacy_voices: bool = False
    """The handler gives it any name, and asks it to translate, since the legacy handler did."""
    models: tuple[str, ...] = ()
    """The Hub ids of these weights."""
    verify_thresholds: VerifyThresholds = VerifyThresholds()

    @cached_property
    def languages(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(code for voice in self.voices for code in voice.languages))

    @property
    def language(self) -> str | None:
        """The one language of all its voices, if they have only one."""
        is_known = not self.takes_any_voice and all(voice.languages for voice in self.voices)
        return self.languages[0] if is_known and len(self.languages) == 1 else None

    @cached_property
    def by_name(self) -> dict[str, BuiltInVoice]:
        return {voice.name: voice for voice in self.voices}

    def speaking(self, language: str) -> list[BuiltInVoice]:
        return [voice for voice in self.voices if language in voice.languages]

    def languages_of(self, voice: object) -> tuple[str, ...]:
        """The languages of a name, or with None the default's. No other voice's are known."""
        name = self.default_voice if voice is None or self.is_monolingual else voice
        return (
            self.by_name[name].languages if isinstance(name, str) and name in self.by_name else ()
        )


@dataclass(frozen=True)
class Voice:
    """A built-in or a cloned voice, on the model that speaks it."""

    name: str
    value: str | ClonedVoice
    """What the option `voice` takes."""
    model: str
    abilities: SpeechAbilities
    """What its model can do."""
    languages: tuple[str, ...] = ()
    """With none, they are not known."""
    is_deep: bool = False

    @property
    def resolved(self) -> ResolvedVoice:
        return ResolvedVoice(self.value)

    def speaks(self, language: str | None) -> bool:
        return language is None or not self.languages or language in self.languages

    def translates(self, language: str | None, if_unknown: bool = False) -> bool:
        known = self.abilities.translates_to
        return if_unknown if known is None else language in known


def is_same_name(given: str | None, known: str) -> bool:
    """As with the Hub's ids, case does not count."""
    return (
        unicodedata.normalize("NFC", (given or "")[:LONGEST_NAME]).strip().casefold()
        == known.casefold()
    )
