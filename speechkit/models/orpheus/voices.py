"""The voices that Orpheus models are trained with. A voice is only a name in the prompt."""

import re
from dataclasses import dataclass, replace
from typing import Self

from speechkit.core.settings import Settings
from speechkit.core.speech import UNSET_VOICES
from speechkit.core.suggest import near_miss

HYPA_VOICES = (
    "Eniola", "Juliet", "Faith", "Zac", "tara", "Moyo", "Gbemisola", "Pauline", "Toyin",
    "Henrietta", "Lovelyn", "Prince", "Emmanuel", "Eunice", "Tapshak", "Deborah", "Enioma",
    "Aitee", "Beatrice", "Shetima", "Edache", "Victor", "David",
)  # fmt: skip
CANOPY_VOICES = ("tara", "leah", "jess", "leo", "dan", "mia", "zac", "zoe")
DEEPER_VOICES = ("Zac", "Prince", "Emmanuel", "Victor", "David", "leo", "dan", "zac")
"""Going by their names."""

# Only the name tells them apart: Hypa's weights are tuned from Canopy's and share their config.
# Some widely used GGUFs of Canopy's are named as in Orpheus-3b-FT-Q8_0.gguf.
CANOPY_MODEL = re.compile(r"orpheus-((3b|tts)-0\.1|3b-ft-q\d)", re.IGNORECASE)


def languages_of(model: str) -> tuple[str, ...]:
    """English for Canopy's weights. Any of Hypa's voices speaks all its languages."""
    return ("en",) if _is_canopy(model) else ()


def _is_canopy(model: str) -> bool:
    return bool(CANOPY_MODEL.search(model)) and "hypa" not in model.lower()


@dataclass(frozen=True)
class VoiceList:
    names: tuple[str, ...]
    default: str
    language: str | None = None

    @classmethod
    def for_model(cls, model: str, settings: Settings) -> Self:
        names = settings.voices or (CANOPY_VOICES if _is_canopy(model) else HYPA_VOICES)
        return cls(names, settings.default_voice or names[0], *languages_of(model))

    def including(self, name: str) -> Self:
        return replace(self, names=tuple(dict.fromkeys((*self.names, name))))

    def speaker(self, voice: str | None) -> str | None:
        """The name for the prompt, exactly as given, or None to let the model choose."""
        name = voice or self.default
        return None if name.strip().lower() in UNSET_VOICES else name

    def warning(self, speaker: str) -> str | None:
        if speaker in self.names or speaker == self.default:
            return None
        close = near_miss(speaker, self.names)
        hint = f" Did you mean {close!r}?" if close else ""
        return f"{speaker!r} is not one of the model's voices; it was used as given.{hint}"
