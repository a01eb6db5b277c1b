"""What a request's `voice` means: an alias, a voice of one of the models, or a stored one."""

from contextlib import suppress
from dataclasses import replace

from speechkit.core.caller import current_caller
from speechkit.core.declaration import show
from speechkit.core.errors import NotFoundError, StoreError, UnsupportedError
from speechkit.core.option_values import ClonedVoice, ResolvedVoice
from speechkit.core.options import SpeechOptions
from speechkit.core.settings import Settings, variable
from speechkit.core.speech import UNSET_VOICES
from speechkit.core.speech_abilities import (
    LEGACY_VOICE,
    LONGEST_NAME,
    SpeechAbilities,
    is_same_name,
)
from speechkit.core.suggest import near_miss
from speechkit.models.checkpoints.profile_file import PROFILE_FILE
from speechkit.models.orpheus.profile import legacy_voices
from speechkit.runtime.catalog import Catalog
from speechkit.runtime.entries import ModelEntry
from speechkit.runtime.voice_list import built_in_voices
from speechkit.text.clean import clean_text
from speechkit.voices.library import VoiceLibrary

FEW_VOICES = 10
"""A refusal lists this many."""
CANNOT_TRANSLATE = (
    "This speech model cannot translate. Hypa's Orpheus can: set SPEECHKIT_TTS_MODEL to it. If "
    "yours was trained to, say so in its profile."
)


class VoiceRouter:
    def __init__(self, settings: Settings, catalog: Catalog, library: VoiceLibrary) -> None:
        self._settings = settings
        self._catalog = catalog
        self._library = library
        self._aliases = dict(settings.voice_aliases)
        self._not_stored: set[tuple[str | None, str]] = set()

    async def is_configured(self, name: str) -> bool:
        """Whether the settings give this name a meaning."""
        models = await self._catalog.speech_models()
        return self._target(name) is not None or any(name in entry.voices for entry in models)

    async def find(self, name: str, model: str | None = None) -> str | ClonedVoice | None:
        """A built-in voice as its model spells it, or a stored voice. None if it is neither."""
        return await self._find(name, await self._named(model), False)

    async def resolve(
        self, options: SpeechOptions, is_legacy: bool = False
    ) -> str | ClonedVoice | None:
        """What the options' voice stands for. A name that means nothing is refused.

        A request of the legacy handler's keeps that handler's default and its choice of names,
        on a model that may have been trained with them.
        """
        if isinstance(voice := options.voice, ResolvedVoice):
            return voice.value
        entry = await self._named(options.model)
        if isinstance(voice, str) and voice:
            voice = await self._meaning(voice, entry, is_legacy)
        elif not isinstance(voice, ClonedVoice):
            voice = await self._default(options, entry, is_legacy)
        if options.translate_to is not None:
            abilities = await self.abilities(replace(options, voice=voice))
            if abilities.translates_to == () and not (is_legacy and abilities.has_legacy_voices):
                raise UnsupportedError(CANNOT_TRANSLATE)
        return voice

    async def respelled(self, options: SpeechOptions) -> str | ClonedVoice | None:
        """The voice as its model spells it. The store is not asked, so nothing is refused."""
        voice = options.voice_value
        return await self._spelling(voice) if isinstance(voice, str) else voice

    async def built_in_default(self, options: SpeechOptions) -> str | None:
        """SPEECHKIT_DEFAULT_VOICE, for resolved options that have no voice."""
        if not (name := self._settings.default_voice):
            return None
        if not (entry := await self._named(options.model)).spec.is_default:
            return None
        name = await self._spelling(name)
        is_of_another = await self._listed_with(name) not in (None, entry)
        return None if is_of_another and await self.names_model(options) else name

    async def names_model(self, options: SpeechOptions) -> bool:
        """OpenAI's names for its models leave the choice open."""
        entry = await self._named(options.model)
        return not entry.is_default or is_same_name(options.model, entry.name)

    async def entry(self, options: SpeechOptions) -> ModelEntry:
        """The model that resolved options choose."""
        entry, voice = await self._named(options.model), options.voice_value
        if entry.is_default and isinstance(voice, str):
            return await self._listed_with(voice, with_hidden=True) or entry
        return entry

    async def abilities(self, options: SpeechOptions) -> SpeechAbilities:
        return await self._catalog.abilities(await self.entry(options))

    async def _named(self, model: str | None) -> ModelEntry:
        return (await self._catalog.named("tts", model))[0]

    async def _default(
        self, options: SpeechOptions, entry: ModelEntry, is_legacy: bool
    ) -> str | ClonedVoice | None:
        """None where the text's language may yet choose it."""
        if (setting := self._settings.default_voice) and entry.spec.is_default:
            default, source = await self._named(None), f" ({variable('default_voice')})"
            voice = await self._meaning(setting, default, is_legacy, source)
            if isinstance(voice, ClonedVoice):
                return voice
        if not (is_legacy and entry.is_default):  # The legacy handler had no choice of models.
            return None
        name = await self.built_in_default(options)
        abilities = await self.abilities(replace(options, voice=name))
        legacy = name or abilities.default_voice or LEGACY_VOICE
        return legacy if abilities.has_legacy_voices else None

    async def _meaning(
        self, asked: str, entry: ModelEntry, is_legacy: bool, source: str = ""
    ) -> str | ClonedVoice:
        if (found := await self._find(asked, entry, is_legacy)) is not None:
            return found
        name, abilities = self._target(asked), await self._catalog.abilities(entry)
        if abilities.takes_any_voice:
            return name or asked
        if name:  # The caller is not told what it stands for.
            raise NotFoundError(
                f"The voice {asked!r} is an alias ({variable('voice_aliases')}) of one that is "
                "neither built in nor stored.",
                param="voice",
            )
        # Piper stands in for the legacy handler's model on a laptop, and says so.
        is_stand_in = not abilities.has_legacy_prompts and asked.casefold() in legacy_voices()
        if is_legacy and (abilities.has_legacy_voices or is_stand_in):
            return asked
        raise await self._refusal(asked, entry, source)

    async def _find(
        self, asked: str, entry: ModelEntry, is_legacy: bool
    ) -> str | ClonedVoice | None:
        name = self._target(asked) or asked
        if name.strip().lower() in UNSET_VOICES:
            return name
        entries = await self._catalog.speech_models() if entry.is_default else [entry]
        for each in entries:
            if name in await self._names(each):
                return await self._stored_before(name, each) or name
        if stored := await self._library.find(name):
            return stored
        if entry.is_default and await self._listed_with(name, with_hidden=True):
            return name
        for each in entries:
            names = await self._names(each)
            if is_legacy and (await self._catalog.abilities(each)).has_legacy_voices:
                names = each.voices  # Its own names are spelled as they came.
            if alike := next((known for known in names if is_same_name(name, known)), None):
                return alike
        return None

    async def _stored_before(self, name: str, entry: ModelEntry) -> ClonedVoice | None:
        """A stored voice keeps its name if a profile comes to list the same one.

        No new voice can take such a name, so the store is asked only once.
        """
        abilities = await self._catalog.abilities(entry)
        key = (current_caller.get().key_name, name)
        if (
            not (entry.is_default and abilities.clones)
            or name == LEGACY_VOICE
            or key in self._not_stored
        ):
            return None
        with suppress(StoreError):  # Built-in voices work without the store.
            if stored := await self._library.find(name):
                return stored
            self._not_stored.add(key)
        return None

    async def _refusal(self, name: str, entry: ModelEntry, source: str) -> NotFoundError:
        known = list(
            await (built_in_voices(self._catalog) if entry.is_default else self._names(entry))
        )
        if close := near_miss(name[:LONGEST_NAME], known):
            hint = f"Did you mean {close!r}?"
        elif 0 < len(known) <= FEW_VOICES:
            hint = f"The built-in voices are {', '.join(known)}."
        else:
            hint = "GET /v1/audio/voices and `speechkit voices --all` list them."
        if (await self._catalog.abilities(entry)).has_legacy_prompts:
            advice = f'If the model has it, add it to "extra_voices" in its {PROFILE_FILE}.'
        else:
            advice = f"{variable('models')} adds Piper voices."
        owner = "There is" if entry.is_default else f"{entry.name} has"
        message = f"{owner} no voice {show(name)}{source}. {hint} {advice}"
        return NotFoundError(message, param="voice")

    async def _spelling(self, asked: str) -> str:
        name = self._target(asked) or asked
        models = await self._catalog.speech_models()
        known = [each for entry in models for each in await self._names(entry)]
        return name if name in known else next((n for n in known if is_same_name(name, n)), name)

    async def _names(self, entry: ModelEntry) -> tuple[str, ...]:
        return (*entry.voices, *(await self._catalog.abilities(entry)).by_name)

    def _target(self, alias: str) -> str | None:
        return self._aliases.get(clean_text(alias[:200]).casefold()) if self._aliases else None

    async def _listed_with(self, voice: str, with_hidden: bool = False) -> ModelEntry | None:
        """The model that this voice chooses over the default, which keeps its own voices."""
        models = await self._catalog.speech_models(with_hidden)
        entry = next((each for each in models if voice in each.voices), None)
        is_default_s = entry and models[0].is_default and voice in await self._names(models[0])
        return None if is_default_s else entry
