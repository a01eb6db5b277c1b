"""What a request's `voice` means: an alias, a voice of one of the models, or a stored one."""

from contextlib import suppress
from dataclasses import dataclass, replace

from speechkit.core.caller import current_caller
from speechkit.core.declaration import show
from speechkit.core.errors import NotFoundError, StoreError, UnsupportedError
from speechkit.core.option_values import ClonedVoice
from speechkit.core.options import SpeechOptions
from speechkit.core.protocols import Synthesizer
from speechkit.core.settings import Settings, variable
from speechkit.core.speech import UNSET_VOICES
from speechkit.core.speech_abilities import (
    LEGACY_VOICE,
    LONGEST_NAME,
    SpeechAbilities,
    is_same_name,
)
from speechkit.core.suggest import near_miss
from speechkit.models.orpheus.profile import PROFILE_FILE, legacy_voices
from speechkit.runtime.catalog import Catalog, Lease
from speechkit.runtime.lineup import ModelEntry
from speechkit.text.clean import clean_text
from speechkit.voices.library import VoiceLibrary

FEW_VOICES = 10
"""A refusal lists this many."""
CANNOT_TRANSLATE = (
    "This speech model cannot translate. Hypa's Orpheus can: set SPEECHKIT_TTS_MODEL to it. If "
    "yours was trained to, say so in its profile."
)


@dataclass(frozen=True)
class ListedVoice:
    model: str
    languages: tuple[str, ...]


class VoiceRouter:
    """An entry of None is the default model. Only `choose` loads one."""

    def __init__(self, settings: Settings, catalog: Catalog, library: VoiceLibrary) -> None:
        self._settings = settings
        self._catalog = catalog
        self._library = library
        self._aliases = dict(settings.voice_aliases)
        self._not_stored: set[tuple[str | None, str]] = set()

    async def built_in(self) -> dict[str, ListedVoice]:
        voices: dict[str, ListedVoice] = {}
        for entry in await self._catalog.speech_models():
            abilities = await self._catalog.speech_abilities(entry)
            model = entry.name if entry else await self._catalog.default_name("tts")
            for name in await self._names(entry):
                voices.setdefault(name, ListedVoice(model, abilities.languages_of(name)))
        return voices

    async def reserved(self) -> list[str]:
        """The names that a new stored voice cannot have."""
        return [*await self.built_in(), *self._aliases]

    async def is_configured(self, name: str) -> bool:
        """Whether the settings give this name a meaning."""
        listed = await self._catalog.listed("tts")
        return self._target(name) is not None or any(name in entry.voices for entry in listed)

    async def find(self, name: str, model: str | None = None) -> str | ClonedVoice | None:
        """A built-in voice as its model spells it, or a stored voice. None if it is neither."""
        return await self._find(name, (await self._catalog.named("tts", model))[0], False)

    async def resolve(self, options: SpeechOptions, is_legacy: bool = False) -> SpeechOptions:
        """The options, with what the voice's name stands for. One that means nothing is refused.

        A request of the legacy handler's keeps that handler's default and its choice of names,
        on a model that may have been trained with them.
        """
        entry, _ = await self._catalog.named("tts", options.model)
        if isinstance(voice := options.voice, str) and voice:
            options = replace(options, voice=await self._meaning(voice, entry, is_legacy))
        elif not isinstance(voice, ClonedVoice):
            options = replace(options, voice=await self._default(options, entry, is_legacy))
        if options.translate_to is not None:
            abilities = await self.abilities(options)
            if abilities.translates_to == () and not (is_legacy and abilities.has_legacy_voices):
                raise UnsupportedError(CANNOT_TRANSLATE)
        return options

    async def respelled(self, options: SpeechOptions) -> SpeechOptions:
        """As `resolve`, without asking the store, and so without refusing."""
        if not isinstance(options.voice, str):
            return options
        return replace(options, voice=await self._spelling(options.voice))

    async def built_in_default(self, options: SpeechOptions) -> str | None:
        """SPEECHKIT_DEFAULT_VOICE, for resolved options that have no voice."""
        if not (name := self._settings.default_voice):
            return None
        entry, _ = await self._catalog.named("tts", options.model)
        if entry and not entry.host.is_default:
            return None
        name = await self._spelling(name)
        is_of_another = await self._having(name) not in (None, entry)
        return None if is_of_another and await self.names_model(options) else name

    async def names_model(self, options: SpeechOptions) -> bool:
        """OpenAI's names for its models leave the choice open."""
        entry, _ = await self._catalog.named("tts", options.model)
        default = await self._catalog.default_name("tts")
        return entry is not None or is_same_name(options.model, default)

    async def entry(self, options: SpeechOptions) -> ModelEntry | None:
        """The model that resolved options choose."""
        entry, _ = await self._catalog.named("tts", options.model)
        if entry is None and isinstance(options.voice, str):
            return await self._having(options.voice) or await self._catalog.spare(options.voice)
        return entry

    async def abilities(self, options: SpeechOptions) -> SpeechAbilities:
        return await self._catalog.speech_abilities(await self.entry(options))

    async def choose(
        self, lease: Lease, options: SpeechOptions
    ) -> tuple[Synthesizer, SpeechOptions, list[str], str]:
        """Who speaks resolved options, the options as it takes them, warnings, and its name."""
        _, warnings = await self._catalog.named("tts", options.model)
        synthesizer = await lease.engine("tts", entry := await self.entry(options))
        is_own = isinstance(options.voice, str) and options.voice in synthesizer.abilities.by_name
        if entry and options.voice in entry.voices and not is_own:
            options = replace(options, voice=None)  # It only named the model.
        name = entry.name if entry else await self._catalog.default_name("tts")
        return synthesizer, options, warnings, name

    async def _default(
        self, options: SpeechOptions, entry: ModelEntry | None, is_legacy: bool
    ) -> str | ClonedVoice | None:
        """None where the text's language may yet choose it."""
        if (setting := self._settings.default_voice) and (entry is None or entry.host.is_default):
            voice = await self._meaning(setting, None, is_legacy, f" ({variable('default_voice')})")
            if isinstance(voice, ClonedVoice):
                return voice
        if not is_legacy or entry:  # The legacy handler had no choice of models.
            return None
        name = await self.built_in_default(options)
        abilities = await self.abilities(replace(options, voice=name))
        legacy = name or abilities.default_voice or LEGACY_VOICE
        return legacy if abilities.has_legacy_voices else None

    async def _meaning(
        self, asked: str, entry: ModelEntry | None, is_legacy: bool, source: str = ""
    ) -> str | ClonedVoice:
        if (found := await self._find(asked, entry, is_legacy)) is not None:
            return found
        name, abilities = self._target(asked), await self._catalog.speech_abilities(entry)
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
        self, asked: str, entry: ModelEntry | None, is_legacy: bool
    ) -> str | ClonedVoice | None:
        name = self._target(asked) or asked
        if name.strip().lower() in UNSET_VOICES:
            return name
        entries = [entry] if entry else await self._catalog.speech_models()
        for each in entries:
            if name in await self._names(each):
                return await self._stored_before(name, each) or name
        if stored := await self._library.find(name):
            return stored
        if entry is None and await self._catalog.spare(name):
            return name
        for each in entries:
            names = await self._names(each)
            if is_legacy and (await self._catalog.speech_abilities(each)).has_legacy_voices:
                names = each.voices if each else ()  # Its own names are spelled as they came.
            if alike := next((known for known in names if is_same_name(name, known)), None):
                return alike
        return None

    async def _stored_before(self, name: str, entry: ModelEntry | None) -> ClonedVoice | None:
        """A stored voice keeps its name if a profile comes to list the same one.

        No new voice can take such a name, so the store is asked only once.
        """
        abilities = await self._catalog.speech_abilities(entry)
        key = (current_caller.get().key_name, name)
        if entry or not abilities.clones or name == LEGACY_VOICE or key in self._not_stored:
            return None
        with suppress(StoreError):  # Built-in voices work without the store.
            if stored := await self._library.find(name):
                return stored
            self._not_stored.add(key)
        return None

    async def _refusal(self, name: str, entry: ModelEntry | None, source: str) -> NotFoundError:
        known = list(await self._names(entry) if entry else await self.built_in())
        if close := near_miss(name[:LONGEST_NAME], known):
            hint = f"Did you mean {close!r}?"
        elif 0 < len(known) <= FEW_VOICES:
            hint = f"The built-in voices are {', '.join(known)}."
        else:
            hint = "GET /v1/audio/voices and `speechkit voices --all` list them."
        if (await self._catalog.speech_abilities(entry)).has_legacy_prompts:
            advice = f'If the model has it, add it to "extra_voices" in its {PROFILE_FILE}.'
        else:
            advice = f"{variable('models')} adds Piper voices."
        owner = f"{entry.name} has" if entry else "There is"
        message = f"{owner} no voice {show(name)}{source}. {hint} {advice}"
        return NotFoundError(message, param="voice")

    async def _spelling(self, asked: str) -> str:
        name = self._target(asked) or asked
        known = [
            n for entry in await self._catalog.speech_models() for n in await self._names(entry)
        ]
        return name if name in known else next((n for n in known if is_same_name(name, n)), name)

    async def _names(self, entry: ModelEntry | None) -> tuple[str, ...]:
        own = (await self._catalog.speech_abilities(entry)).by_name
        return (*(entry.voices if entry else ()), *own)

    def _target(self, alias: str) -> str | None:
        return self._aliases.get(clean_text(alias[:200]).casefold()) if self._aliases else None

    async def _having(self, voice: str) -> ModelEntry | None:
        """The further model of this voice. The default keeps its own."""
        entry = next((e for e in await self._catalog.listed("tts") if voice in e.voices), None)
        with suppress(UnsupportedError):  # The default is switched off.
            if entry and voice in await self._names(None):
                return None
        return entry
