"""The models that we recommend for African languages, and the advice that names them.

docs/african-languages.md shows the same facts, and a test compares the two.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from speechkit.core.settings import variable
from speechkit.text.languages import TRANSLATION_CODES, language_code, language_name

LANGUAGES = ("yo", "ha", "ig", "pcm", "sw")
PAGE = "docs/african-languages.md"


@dataclass(frozen=True)
class RecommendedRecognizer:
    model: str
    licence: str
    is_commercial: bool
    word_error_rates: Mapping[str, float]
    """The published figures in percent, for those of LANGUAGES that have one."""
    listed_as: str | None = None
    """Its name beside the default, if it cannot detect a language and so needs the default to."""

    @property
    def line(self) -> str:
        if self.listed_as:
            return f"{variable('models')}={self.listed_as}={self.model}"
        return f"{variable('asr_model')}={self.model}"


@dataclass(frozen=True)
class RecommendedSynthesizer:
    model: str
    licence: str
    voices: Mapping[str, str]
    """The voice that speaks each of LANGUAGES that it has, if a request names none."""

    @property
    def line(self) -> str:
        return f"{variable('tts_model')}={self.model}"


SUNBIRD_WHISPER = RecommendedRecognizer(
    "Sunbird/asr-whisper-51-african-languages",
    "Apache-2.0",
    True,
    {"yo": 38.4, "ha": 16.8, "ig": 34.0, "pcm": 16.7, "sw": 8.7},
)
SBPN = (
    RecommendedRecognizer(
        "ogunlao/SBPN_multilingual_large",
        "CC BY-NC-SA 4.0",
        False,
        {"yo": 39.9, "ha": 24.4, "ig": 33.9, "pcm": 12.9},
    ),
    RecommendedRecognizer(
        "ogunlao/SBPN_multilingual_base",
        "CC BY-NC-SA 4.0",
        False,
        {"yo": 43.8, "ha": 27.0, "ig": 39.5},
    ),
)
MMS = RecommendedRecognizer(
    "facebook/mms-1b-all", "CC BY-NC 4.0", False, {"yo": 53.6, "ha": 25.5, "ig": 44.6}, "mms"
)
OMNILINGUAL = RecommendedRecognizer(
    "csukuangfj2/sherpa-onnx-omnilingual-asr-1600-languages-1B-ctc-v2-int8-2026-02-05",
    "Apache-2.0",
    True,
    {},
    "omni",
)
RECOGNIZERS = (SUNBIRD_WHISPER, *SBPN, MMS, OMNILINGUAL)
"""Messages name the first. It has all of LANGUAGES, tells them apart, and needs no extra."""

HYPA_ORPHEUS = RecommendedSynthesizer(
    "hypaai/Hypa-Orpheus-3b-TTS-VC",
    "Llama 3.2 Community License",
    {"yo": "Eniola", "ha": "Juliet", "ig": "Amarachi", "pcm": "Eniola", "sw": "Kamau"},
)
SUNBIRD_ORPHEUS = RecommendedSynthesizer(
    "Sunbird/orpheus-3b-tts-multilingual",
    "Llama 3.2 Community License",
    {
        "yo": "waxal_yor_0002",
        "ha": "waxal_hau_0004",
        "ig": "waxal_ibo_0003",
        "sw": "waxal_swa_0006",
    },
)
SYNTHESIZERS = (HYPA_ORPHEUS, SUNBIRD_ORPHEUS)


def recognizer_advice(language: str | None = None, is_guess: bool = False) -> str:
    """Sentences that say what to set for speech in a language that no recognizer here serves.

    `is_guess` means that it was detected. Whisper takes Yoruba for Haitian Creole, Latin or Shona,
    so its guess, like no language at all, says only that the speech may be in one of LANGUAGES.
    """
    code, best = language_code(language or ""), RECOGNIZERS[0]
    line = f"set {best.line} or list that in {variable('models')} (see {PAGE})."
    add = f"add a model that was made for it to {variable('models')}"
    if code in LANGUAGES:
        return f"For {language_name(code)}, {line}"
    if code is None or is_guess:
        *names, last = map(language_name, LANGUAGES)
        return f"If it is {', '.join(names)} or {last}, {line} For another language, {add}."
    return f"For {language_name(code)}, {add}. {PAGE} names one with many African languages."


def voice_advice(language: str) -> str:
    """A sentence that says what to set for a language, by its code, that no voice here speaks."""
    add = f"a Piper voice for {language_name(language)} to {variable('models')}"
    if language in TRANSLATION_CODES:
        return f"Set {HYPA_ORPHEUS.line}, or add {add}."
    return f"Add {add}."
