"""A profile: how one model was trained to be prompted. docs/checkpoints.md has the format."""

import json
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
)

from speechkit.core import options
from speechkit.core.errors import SetupError
from speechkit.core.option_values import CloneMethod
from speechkit.core.speech import UNSET_VOICES
from speechkit.core.speech_abilities import LONGEST_NAME, BuiltInVoice, SpeechAbilities
from speechkit.core.suggest import near_miss
from speechkit.models.checkpoints.profile_file import read_profile_json
from speechkit.models.orpheus.vocabulary import END_OF_SPEECH, STOP_IDS, is_control_token
from speechkit.text.languages import language_code, language_name

PLAIN = "orpheus"
"""The profile of a model that is not known."""
SHIPPED = Path(__file__).with_name("profiles")
NO_LANGUAGE = "und"
LEGACY_SPELLINGS = ("Enioma", "Shetima")
"""Clients were once told these for Enoima and Shettima."""
GROUPS = ("prompt", "sampling")
"""A profile changes these key by key, and any other value as a whole."""
WEIGHT_SPECIFIC_KEYS = (
    "models", "quantized_as", "tuned_from", "family_names", "deep_voices", "extra_voices",
)  # fmt: skip
"""A profile with voices of its own is of other weights, so it takes none of these."""


def _label(*names: str) -> AfterValidator:
    def check(label: str) -> str:
        found = [field[1:] for field in Formatter().parse(label) if field[1] is not None]
        if sorted(found) != [(name, "", None) for name in sorted(names)]:
            wanted = " and ".join(f"{{{name}}}" for name in names)
            raise ValueError(f"it must have {wanted} once, and nothing else in braces")
        return label

    return AfterValidator(check)


def _language(name: str) -> str:
    """Checks a language and keeps its spelling, since two spellings may each have voices."""
    # Many short first names are also codes, so a code with a capital is likelier a misplaced voice.
    is_first_name = len(name) <= 3 and name.istitle() and language_name(name) != name
    if name != NO_LANGUAGE and (is_first_name or not language_code(name)):
        raise ValueError(f"{name!r} is not a language. Give a code such as 'yo', or a name")
    return name


def _codes(languages: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(language_code, languages))))


def _voice_name(name: str) -> str:
    if (name := unicodedata.normalize("NFC", name.strip())).lower() in UNSET_VOICES:
        raise ValueError(f"{name!r} means no voice, so it cannot be one's name")
    return name


def _by_language(voices: object) -> object:
    return {NO_LANGUAGE: voices} if isinstance(voices, list) else voices


def _text_token(token: str) -> str:
    if is_control_token(token):
        raise ValueError(f"{token} is a control token, which must stay text")
    return token


def _stop_ids(ids: tuple[int, ...]) -> tuple[int, ...]:
    if not {END_OF_SPEECH} <= {*ids} <= {*STOP_IDS}:
        raise ValueError(f"it must be {[END_OF_SPEECH]} or {[*STOP_IDS]}, the ids that end speech")
    return tuple(sorted({*ids}))


def _clone_methods(methods: tuple[str, ...]) -> tuple[str, ...]:
    if methods and "m1" not in methods:
        raise ValueError("stored voices use m1, so a model that clones must have it")
    return methods


Ids = tuple[Annotated[int, Field(ge=0, strict=True)], ...]
Language = Annotated[str, AfterValidator(_language)]
VoiceNames = tuple[Annotated[str, Field(max_length=LONGEST_NAME), AfterValidator(_voice_name)], ...]
VoicesByLanguage = Annotated[dict[Language, VoiceNames], BeforeValidator(_by_language)]
STRICT = ConfigDict(extra="forbid", frozen=True)


class PromptLayout(BaseModel):
    """A prompt is `start`, any finished turns, and a turn that ends with `before_speech`."""

    model_config = STRICT

    start: Ids
    before_text: Ids
    after_text: Ids
    before_speech: Ids
    after_speech: Ids
    voice_label: Annotated[str, _label("voice")]
    translation_label: Annotated[str, _label("voice", "language")]
    language_label: Annotated[str, _label("language")]


class SamplingDefaults(BaseModel):
    model_config = STRICT

    temperature: options.Temperature
    top_p: options.TopP
    top_k: options.TopK
    repetition_penalty: options.RepetitionPenalty


class Profile(BaseModel):
    model_config = STRICT

    extends: str = PLAIN
    models: tuple[str, ...] = ()
    quantized_as: tuple[str, ...] = ()
    """Other names under which quantized copies are known."""
    tuned_from: str | None = None
    """The profile of the base that its own card names."""
    family_names: tuple[str, ...] = ()
    """Words that mark a fine-tune of it, beside the names of `models`."""
    prompt: PromptLayout
    text_tokens: tuple[Annotated[str, Field(min_length=1), AfterValidator(_text_token)], ...] = ()
    stop_ids: Annotated[Ids, AfterValidator(_stop_ids)]
    sampling: SamplingDefaults
    voices: VoicesByLanguage = {}
    extra_voices: VoicesByLanguage = {}
    deep_voices: VoiceNames = ()
    any_voice: StrictBool = False
    translates_to: tuple[Language, ...] | None = None
    clone_methods: Annotated[tuple[CloneMethod, ...], AfterValidator(_clone_methods)]
    legacy: StrictBool = False

    @property
    def abilities(self) -> SpeechAbilities:
        languages: dict[str, list[str]] = {}
        for language, names in (*self.voices.items(), *self.extra_voices.items()):
            for name in names:
                languages.setdefault(name, []).append(language)
        voices = tuple(
            BuiltInVoice(name, _codes(spoken), name in self.deep_voices)
            for name, spoken in languages.items()
        )
        # A copy of Hypa's model under another name looks like a fine-tune of its base.
        may_be_hypa = not voices and self.extends.lower() in (PLAIN, shipped("hypa").tuned_from)
        is_legacy = self.legacy or (may_be_hypa and self.prompt == shipped(PLAIN).prompt)
        return SpeechAbilities(
            voices,
            default_voice=next(iter(languages), None),
            takes_any_voice=self.any_voice or not voices,
            translates_to=self.translates_to and _codes(self.translates_to),
            clones=bool(self.clone_methods),
            has_legacy_prompts=True,
            has_legacy_voices=is_legacy,
            models=self.models,
        )

    def fine_tuned(self) -> "Profile":
        """The profile of someone's fine-tune of this model, whose voices are not known."""
        return _extend(self, {"voices": {}})


def profile_names() -> list[str]:
    return sorted(file.stem for file in SHIPPED.glob("*.json"))


@cache
def shipped(name: str) -> Profile:
    """The profile that comes with speechkit under this name."""
    given = json.loads((SHIPPED / f"{name}.json").read_bytes())
    profile = _extend(shipped(given["extends"]), given) if "extends" in given else Profile(**given)
    return profile.model_copy(update={"extends": name})


@cache
def legacy_voices() -> frozenset[str]:
    """The names that the legacy handler's clients send, in lower case."""
    profiles = (shipped(name) for name in profile_names())
    names = (voice.name for each in profiles if each.legacy for voice in each.abilities.voices)
    return frozenset(name.casefold() for name in (*names, *LEGACY_SPELLINGS))


def read_profile(file: Path, location: str | None = None) -> Profile:
    """A user's file. An error names `location`, or else the file."""
    location = location or str(file)
    given = read_profile_json(file, location)
    base = given.get("extends") if isinstance(given, dict) else None
    if not isinstance(base, str) or base.lower() not in profile_names():
        raise SetupError(
            f'The profile {location} must be an object whose "extends" is one of '
            f"{', '.join(profile_names())}."
        )
    try:
        return _extend(shipped(base.lower()), given)
    except ValidationError as error:
        faults = "; ".join(map(_fault, error.errors()[:5]))
        raise SetupError(f"The profile {location} is wrong at {faults}.") from None


def _extend(base: Profile, given: dict[str, Any]) -> Profile:
    values = dict(base)
    if "voices" in given:
        values = {key: value for key, value in values.items() if key not in WEIGHT_SPECIFIC_KEYS}
    for key, value in given.items():
        is_group = key in GROUPS and isinstance(value, dict)
        values[key] = dict(values[key]) | value if is_group else value
    return Profile.model_validate(values)


def _fault(error: Any) -> str:
    steps = [step for step in error["loc"] if step not in (NO_LANGUAGE, "[key]")]
    location = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)[1:]
    if error["type"] == "extra_forbidden":
        known = [*Profile.model_fields, *PromptLayout.model_fields, *SamplingDefaults.model_fields]
        close = near_miss(str(steps[-1]), known)
        return f"{location}: there is no such key here" + (
            f" (did you mean {close}?)" if close else ""
        )
    if error["type"] == "tuple_type":
        return f"{location}: it must be a list"
    reason = error["msg"].removeprefix("Value error, ")
    return f"{location}: {f'it must be {reason}' if error['type'] == 'must_be' else reason}"
