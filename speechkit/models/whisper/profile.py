"""How a Whisper fine-tune was trained, where its weights do not say. docs/checkpoints.md has the
format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from speechkit.core.errors import SetupError
from speechkit.core.settings import Settings
from speechkit.core.suggest import near_miss
from speechkit.models.checkpoints.files import card_languages, card_metadata
from speechkit.models.checkpoints.profile_file import (
    PROFILE_FILE,
    WHISPER_PROFILES,
    is_for_whisper,
    read_profile_json,
)
from speechkit.models.whisper.vocabulary import Vocabulary
from speechkit.text.languages import language_code

PLAIN, SUNBIRD = WHISPER_PROFILES
SUNBIRD_NAME = re.compile(r"(asr-whisper|sunflowerasr)-51-african-languages(?![^/\\])", re.I)
"""The model's two names on the Hub, which its copies and its folder in the cache have too."""
# From SALT_LANGUAGE_TOKENS_WHISPER in SunbirdAI/salt. All but the first 11 were other languages'.
SUNBIRD_TOKENS = {
    "en": 50259, "fr": 50265, "sw": 50318, "sn": 50324, "yo": 50325, "so": 50326, "af": 50327,
    "am": 50334, "mg": 50349, "ln": 50353, "ha": 50354,
    "zu": 50309, "xog": 50310, "xh": 50311, "wo": 50312, "ttj": 50313, "tn": 50314, "teo": 50315,
    "st": 50316, "rwm": 50317, "ruc": 50319, "pcm": 50320, "om": 50321, "nyn": 50322, "ny": 50323,
    "nr": 50328, "myx": 50329, "luy": 50330, "luo": 50331, "lg": 50332, "lth": 50333, "lgg": 50335,
    "led": 50336, "kpo": 50337, "koo": 50338, "kln": 50339, "rw": 50340, "ki": 50341, "kr": 50342,
    "kab": 50343, "ig": 50344, "ff": 50345, "ee": 50346, "dga": 50347, "dag": 50348, "cgg": 50350,
    "ber": 50351, "bem": 50352, "bm": 50355, "ak": 50356, "ach": 50357,
}  # fmt: skip
KEYS = {
    "extends": (str, "a profile's name"),
    "language_tokens": (dict, 'an object such as {"ig": 50344}'),
    "normalize_audio": (bool, "true or false"),
    "translates": (bool, "true or false"),
}
"""The keys of a user's file, each with its type and the words for that."""


@dataclass(frozen=True)
class WhisperProfile:
    language_tokens: Mapping[str, int | str] = field(default_factory=dict)
    """The token that stood for each language in training: its id, or its name."""
    normalize_audio: bool = False
    """Whether its audio had a mean of 0 and a variance of 1, as with `do_normalize`."""
    translates: bool = True
    location: str = PLAIN
    """Its name in errors."""
    is_inherited: bool = False
    """Whether it is that of the model on which this one was tuned."""

    def token_ids(self, vocabulary: Vocabulary) -> dict[str, int]:
        ids = {}
        for code, token in self.language_tokens.items():
            ids[code] = vocabulary.ids.get(token, -1) if isinstance(token, str) else token
            if not vocabulary.may_name_a_language(ids[code]):
                raise SetupError(
                    f"The profile {self.location} gives {code} the token {token}, which in this "
                    "model is neither a language's token nor an added one."
                )
        return ids


SHIPPED = {
    PLAIN: WhisperProfile(),
    SUNBIRD: WhisperProfile(SUNBIRD_TOKENS, True, translates=False, location=SUNBIRD),
}


def configured_profile(settings: Settings) -> WhisperProfile | None:
    if not (settings.profile and is_for_whisper(settings.profile)):
        return None
    shipped = SHIPPED.get(settings.profile.strip().lower())
    return shipped or read_profile(Path(settings.profile).expanduser())


def find_profile(name: str, folder: Path) -> WhisperProfile | None:
    """The profile beside a model's weights, or else that of the model that it is or came from."""
    if (folder / PROFILE_FILE).is_file():
        return read_profile(folder / PROFILE_FILE, f"{name}/{PROFILE_FILE}")
    if published := published_as(name):
        return SHIPPED[published]
    if {*card_languages(folder)} == SUNBIRD_TOKENS.keys():  # A copy keeps the card.
        return SHIPPED[SUNBIRD]
    bases = card_metadata(folder).get("base_model") or []
    for base in bases if isinstance(bases, list) else [bases]:
        if published := published_as(str(base)):
            return replace(SHIPPED[published], is_inherited=True)
    return None


def published_as(name: str) -> str | None:
    """The name of the shipped profile for a model of this name, if there is one."""
    return SUNBIRD if SUNBIRD_NAME.search(name) else None


def read_profile(file: Path, location: str | None = None) -> WhisperProfile:
    """A user's file. An error names `location`, or else the file."""
    location = location or str(file)

    def wrong(key: str, reason: str) -> SetupError:
        return SetupError(f"The profile {location} is wrong at {key}: {reason}.")

    if not isinstance(given := read_profile_json(file, location), dict):
        raise SetupError(f"The profile {location} must be an object.")
    for key, value in given.items():
        if key not in KEYS:
            hint = f" (did you mean {close}?)" if (close := near_miss(key, [*KEYS])) else ""
            raise wrong(key, f"a Whisper's profile has no such key{hint}")
        if not isinstance(value, KEYS[key][0]):
            raise wrong(key, f"it must be {KEYS[key][1]}")
    if (base := SHIPPED.get(given.pop("extends", PLAIN).lower())) is None:
        raise wrong("extends", f"it must be {' or '.join(SHIPPED)}")
    tokens: dict[str, int | str] = {}
    for language, token in given.pop("language_tokens", {}).items():
        key = f"language_tokens.{language}"
        if (code := language_code(language)) is None or code in tokens:
            raise wrong(key, "that language is there twice" if code else "it is not a language")
        if type(token) not in (int, str):
            raise wrong(key, 'it must be a token\'s id, or a name such as "<|sa|>"')
        tokens[code] = token
    tokens |= {code: token for code, token in base.language_tokens.items() if code not in tokens}
    return replace(base, language_tokens=tokens, location=location, **given)


def listed_tokens(generation: Mapping[str, Any], vocabulary: Vocabulary) -> dict[str, int]:
    """The entries of transformers' `lang_to_id` that the tokenizer does not have.

    Trainers copy that table between sizes of Whisper, so an entry that cannot be meant is skipped.
    """
    stock = {(language_code(code), token) for code, token in vocabulary.languages.items()}
    listed = generation.get("lang_to_id")
    entries = listed.items() if isinstance(listed, dict) else ()
    return {
        code: token
        for name, token in entries
        if (code := language_code(name.strip("<|>"))) and type(token) is int
        if (code, token) not in stock and vocabulary.may_name_a_language(token)
    }
