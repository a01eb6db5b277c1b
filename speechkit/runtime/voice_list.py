"""Lists the built-in voices, for every caller. No model is loaded for this."""

from dataclasses import dataclass

from speechkit.core.option_values import ClonedVoice
from speechkit.core.speech_abilities import CLONED, UNNAMED, BuiltInVoice, SpeechAbilities, Voice
from speechkit.runtime.catalog import Catalog
from speechkit.runtime.entries import ModelEntry


@dataclass(frozen=True)
class SpeechModel:
    entry: ModelEntry
    abilities: SpeechAbilities
    voices: dict[str, Voice]
    """The voices by their values of `voice`, without those that an earlier model has."""


async def speech_models(catalog: Catalog, with_hidden: bool = False) -> list[SpeechModel]:
    models, taken = [], set[str]()
    for entry in await catalog.speech_models(with_hidden):
        abilities = await catalog.abilities(entry)
        names = [name for name in (*entry.voices, *abilities.by_name) if name not in taken]
        taken.update(names)
        voices = {name: describe_voice(entry, abilities, name) for name in names}
        if voices or not entry.is_hidden:
            models.append(SpeechModel(entry, abilities, voices))
    return models


async def built_in_voices(catalog: Catalog) -> dict[str, Voice]:
    models = await speech_models(catalog)
    return {name: voice for model in models for name, voice in model.voices.items()}


async def lendable_voices(catalog: Catalog, default: str | None) -> list[Voice]:
    """The voices that may be given to any speaker, each under its own name, `default` first."""
    voices: dict[str, Voice] = {}
    for model in await speech_models(catalog, with_hidden=True):
        if model.entry.adapter is None:
            for name in model.abilities.by_name or [default or UNNAMED]:
                voices.setdefault(name, describe_voice(model.entry, model.abilities, name))
    return sorted(voices.values(), key=lambda voice: voice.name != default)


def describe_voice(
    entry: ModelEntry, abilities: SpeechAbilities, value: str | ClonedVoice | None
) -> Voice:
    """With no value, it is the model's default voice."""
    if isinstance(value, ClonedVoice):
        return Voice(CLONED, value, entry.name, abilities, abilities.languages)
    value = name = value or abilities.default_voice or UNNAMED
    if value in entry.voices and value not in abilities.by_name:
        name = abilities.default_voice or ""  # An entry's name stands for its default voice.
    own = abilities.by_name.get(name) or BuiltInVoice(value)
    return Voice(own.name, value, entry.name, abilities, own.languages, own.is_deep)
