"""Which profile a model has: the setting's, the file's beside it, or that of its name or card."""

import logging
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from speechkit.core.errors import SetupError
from speechkit.core.settings import Settings, variable
from speechkit.core.speech_abilities import BuiltInVoice, SpeechAbilities
from speechkit.models.checkpoints.files import HUB_ID, card_metadata, find_folder, read_config
from speechkit.models.checkpoints.gguf_files import choose_gguf, holds_only_gguf
from speechkit.models.checkpoints.profile_file import PROFILE_FILE, is_for_whisper
from speechkit.models.checkpoints.source import Model
from speechkit.models.lora.adapter import QUANTIZED_SUFFIX, Adapter, named_base
from speechkit.models.orpheus.profile import (
    PLAIN,
    Profile,
    profile_names,
    read_profile,
    shipped,
)

logger = logging.getLogger(__name__)

DESCRIBING_FILES = (PROFILE_FILE, "README.md", "config.json")
QUANTIZATION = re.compile(
    r"(?:[-_.](?:i?q\d(?:_[0-9a-z]{1,3}){0,2}|b?f16|f32|fp8|fp16|awq|gptq|gguf|i1|ud)){1,5}$"
)
PRETRAINED = "orpheus-3b-0.1-pretrained"
CACHED_MODEL = re.compile(r"models--([^/\\]+?)--([^/\\]+)[/\\]snapshots[/\\]")


@dataclass(frozen=True)
class ModelProfile:
    profile: Profile
    abilities: SpeechAbilities
    """The profile's, with the voices that the settings name."""


def find_profile(model: Model, settings: Settings, adapter: Adapter | None = None) -> ModelProfile:
    """The model's, or that of an adapter on it. No weights download."""
    is_default = adapter is None or adapter.name == adapter.source == settings.tts_model
    if settings.profile and is_default and not is_for_whisper(settings.profile):
        profile = _named(settings.profile)
    elif adapter and (adapter.folder / PROFILE_FILE).is_file():
        profile = read_profile(adapter.folder / PROFILE_FILE)
    elif adapter:
        profile = find_profile(model, settings).profile.fine_tuned()
    else:
        profile = _own_profile(model, has_configured_voices=bool(settings.voices))
    abilities = profile.abilities
    if settings.voices and is_default:
        voices = tuple(abilities.by_name.get(n, BuiltInVoice(n)) for n in settings.voices)
        abilities = replace(
            abilities,
            voices=voices,
            default_voice=voices[0].name,
            takes_any_voice=profile.any_voice,
        )
    elif adapter and adapter.name != adapter.source and not abilities.voices:
        # An adapter that the operator has named is taken to have a voice of that name.
        abilities = replace(abilities, voices=(BuiltInVoice(adapter.name),))
    return ModelProfile(profile, abilities)


def identify(name: str, folder: Path, file: str = "") -> tuple[str, bool]:
    """A shipped profile's name, and whether these are its own weights, and not a fine-tune.

    `name` is a Hub id or a path, `folder` holds the card, and `file` is a GGUF's name.
    """
    card = card_metadata(folder)
    listed, relation = card.get("base_model") or [], card.get("base_model_relation")
    bases = [str(base) for base in (listed if isinstance(listed, list) else [listed])]
    parent = next(filter(None, map(_published_as, bases)), None)
    name = hub_id(name) or os.path.abspath(Path(name).expanduser())  # noqa: PTH100
    if own := _published_as(name):
        return own, True
    # Trainers name a fine-tune's GGUF after its base, so on the Hub only the repository counts.
    is_local = Path(name).is_absolute()
    for each in [file, Path(name).name] if is_local else [Path(name).name]:
        stem = QUANTIZATION.sub("", each.lower())
        is_quantized = stem != each.lower()
        own = _stems(with_quantized=is_quantized).get(stem)
        # A copy keeps its name and its card. Only a quantized one's card names the original.
        is_of_original = is_quantized and parent == own and relation in (None, "quantized")
        if own and (parent in (None, shipped(own).tuned_from) or is_of_original):
            return own, True
    if any(PRETRAINED in base.lower() for base in bases):
        return PLAIN, False
    alike = _resembled(Path(name).name) or _resembled(file)
    if parent and not (alike and shipped(alike).tuned_from == parent):
        return parent, relation == "quantized"
    hints = [*bases]
    with suppress(SetupError):  # Whatever loads the model will say what is wrong with its config.
        hints.append(str(read_config(folder).get("_name_or_path") or "").rpartition("/")[2])
    return alike or next(filter(None, map(_resembled, hints)), PLAIN), False


def check_base(adapter: Adapter, model: Model, settings: Settings) -> None:
    """Refuses an adapter that was trained on another model. All have the same shapes.

    A name proves nothing, since a fine-tune often keeps that of its base.
    """
    base = Model(named_base(adapter))
    if base.identity == model.identity:
        return
    own = {model.name, hub_id(model.name) or "", *find_profile(model, settings).profile.models}
    if (hub_id(base.name) or base.name).lower() in map(str.lower, own):
        return
    raise SetupError(
        f"The LoRA adapter {adapter.source} was trained on {adapter.base}, and the model is "
        f"{model.name}. Set {variable('tts_model')} to its base. If both have the same "
        f'weights, list {adapter.base} under "models" in the model\'s {PROFILE_FILE}.'
    )


def _named(setting: str) -> Profile:
    if (name := setting.strip().lower()) in profile_names():
        return shipped(name)
    if not (file := Path(setting).expanduser()).is_file():
        raise SetupError(
            f"{variable('profile')}={setting} is neither a file nor one of "
            f"{', '.join(profile_names())}."
        )
    return read_profile(file)


def _own_profile(model: Model, has_configured_voices: bool) -> Profile:
    holder, file = choose_gguf(model) if holds_only_gguf(model) else (model, "")
    folder = find_folder(holder.name, DESCRIBING_FILES)
    if (folder / PROFILE_FILE).is_file():
        location = f"{holder.name}/{PROFILE_FILE}" if holder.is_on_hub else None
        return read_profile(folder / PROFILE_FILE, location)
    name, is_own = identify(holder.name, folder, file)
    if is_own:
        return shipped(name)
    if not has_configured_voices:
        _warn_once(
            f"The voices of {model.name} are not known, so it takes any name, with the prompt of "
            f"the profile {name}. To give it its own, put a {PROFILE_FILE} beside its weights, as "
            f"docs/checkpoints.md shows, or set {variable('profile')} to a file or to one of "
            f"{', '.join(profile_names())}."
        )
    return shipped(name).fine_tuned()


def hub_id(name: str) -> str | None:
    """The Hub id that a name is, or that of a folder in the Hub's cache."""
    if cached := CACHED_MODEL.search(name):
        return "/".join(cached.groups())
    return name if HUB_ID.fullmatch(name) and not Path(name).exists() else None


def _published_as(model: str) -> str | None:
    wanted = QUANTIZED_SUFFIX.sub("", model.lower())
    return next((n for n in profile_names() if wanted in map(str.lower, shipped(n).models)), None)


@cache
def _stems(with_quantized: bool) -> dict[str, str]:
    """Models' names without their owners, each with its profile's."""
    return {
        model.rpartition("/")[2].lower(): name
        for name in profile_names()
        for model in (
            *shipped(name).models,
            *(shipped(name).quantized_as if with_quantized else ()),
        )
    }


def _resembled(name: str) -> str | None:
    """The profile whose model has the longest name that stands in this one, as whole words."""
    families = {word: n for n in profile_names() for word in shipped(n).family_names}
    known = _stems(with_quantized=False) | families
    found = [stem for stem in known if _words(stem) in _words(name)]
    return known[max(found, key=len)] if found else None


def _words(name: str) -> str:
    return f" {' '.join(re.findall('[a-z0-9]+', name.lower()))} "


@cache
def _warn_once(message: str) -> None:
    logger.warning("%s", message)
