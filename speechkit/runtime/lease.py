"""Chooses the models for one request, and keeps them loaded."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Self, cast

from speechkit.core.errors import SpeechKitError, UnsupportedError, describe
from speechkit.core.lease import ChosenRecognizer, ChosenSynthesizer, ChosenVoice, Models
from speechkit.core.option_values import ClonedVoice, ResolvedVoice
from speechkit.core.options import SpeechOptions, TranscribeOptions
from speechkit.core.protocols import ChatModel, Engine, Recognizer, SpeakerEncoder, Synthesizer
from speechkit.core.speech import UNSET_VOICES
from speechkit.core.speech_abilities import Voice, is_same_name
from speechkit.runtime.catalog import Catalog
from speechkit.runtime.entries import EngineSpec, ModelEntry
from speechkit.runtime.language_routing import for_language
from speechkit.runtime.voice_list import describe_voice, lendable_voices
from speechkit.runtime.voice_routing import VoiceRouter
from speechkit.text.languages import language_code
from speechkit.transcribe.abilities import find_language

MANY_LANGUAGES = 60
"""A recognizer with more, such as MMS, does not show which of them its operator expects."""


class LeasedModels(Models):
    """No engine that it has given is unloaded until its `with` ends."""

    def __init__(
        self, catalog: Catalog, router: VoiceRouter, chat: Callable[[], ChatModel | None]
    ) -> None:
        self._catalog = catalog
        self._router = router
        self._chat = chat
        self._held: set[EngineSpec] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._held:
            self._catalog.users[self._held.pop()] -= 1

    async def resolve_voice(self, options: SpeechOptions, is_legacy: bool = False) -> SpeechOptions:
        return replace(options, voice=ResolvedVoice(await self._router.resolve(options, is_legacy)))

    async def voice(
        self, options: SpeechOptions, text: str = "", is_dry_run: bool = False
    ) -> ChosenVoice:
        router, asked = self._router, options.voice
        value = await (router.respelled(options) if is_dry_run else router.resolve(options))
        options = options if value is asked else replace(options, voice=value)
        try:
            options, warnings = await for_language(router, self._catalog, options, text)
        except UnsupportedError as error:
            if not is_dry_run:
                raise
            # The words are of use before there is a voice, so they keep their own letters.
            voice = await self._described(options, asked)
            voice = replace(voice, abilities=replace(voice.abilities, is_monolingual=False))
            return ChosenVoice(voice, options, [describe(error)])
        return ChosenVoice(await self._described(options, asked), options, warnings)

    async def find_voice(self, name: str) -> Voice | None:
        if (found := await self._router.find(name)) is None or found in UNSET_VOICES:
            return None
        return await self._described(SpeechOptions(found), name)

    async def voices(self, language: str | None) -> list[Voice]:
        default = await self._router.built_in_default(SpeechOptions())
        voices = await lendable_voices(self._catalog, default)
        return [voice for voice in voices if voice.speaks(language)]

    async def synthesizer(self, options: SpeechOptions) -> ChosenSynthesizer:
        _, warnings = await self._catalog.named("tts", options.model)
        entry = await self._router.entry(options)
        engine = cast(Synthesizer, await self._engine(entry))
        if options.voice in entry.voices and options.voice not in engine.abilities.by_name:
            options = replace(options, voice=None)  # It only named the model.
        return ChosenSynthesizer(engine, entry.name, options, warnings)

    async def recognizer(self, options: TranscribeOptions) -> ChosenRecognizer:
        entry, warnings = await self._catalog.named("asr", options.model)
        is_listed, specialists, incidental = not entry.is_default, {}, set[str]()
        if not (is_listed or is_same_name(options.model, entry.name)):
            if len(options.languages) == 1:
                entry = await self._made_for(options.languages[0]) or entry
            else:
                # A default that cannot load is tried only once.
                known = (await self._recognizer(entry)).abilities.languages or ()
                entries = await self._catalog.entries("asr")
                narrow = [e.languages for e in entries if len(e.languages) <= MANY_LANGUAGES]
                codes = [code for languages in narrow for code in languages]
                if len(narrow) < len(entries):
                    # Of a thousand languages, only those that are named or detected can come up.
                    codes += (language_code(each) or each for each in options.languages)
                    incidental = set() if options.languages else {*known} - {*codes}
                for code in dict.fromkeys([*codes, *sorted(incidental)]):
                    if made := await self._made_for(code):
                        specialists[code] = partial(self._recognizer, made)
        engine = await self._recognizer(entry)
        return ChosenRecognizer(engine, entry.name, is_listed, specialists, warnings, incidental)

    async def speaker_encoder(self) -> SpeakerEncoder:
        return await self._catalog.speaker_encoder.get()

    def chat(self) -> ChatModel | None:
        return self._chat()

    async def _described(self, options: SpeechOptions, asked: object) -> Voice:
        entry, value = await self._router.entry(options), options.voice_value
        voice = describe_voice(entry, await self._catalog.abilities(entry), value)
        is_stored = isinstance(value, ClonedVoice)
        return replace(voice, name=asked) if is_stored and isinstance(asked, str) else voice

    async def _made_for(self, language: str) -> ModelEntry | None:
        """The first recognizer that was made for this language, unless the default does as well."""
        default, *listed = await self._catalog.entries("asr")
        if not (made := [entry for entry in listed if find_language(language, entry.languages)]):
            return None
        if alone := [entry for entry in made if len(entry.languages) == 1]:
            return alone[0]
        # A model for Igbo may list English too, without being the better at it.
        with suppress(SpeechKitError):
            trusted = (await self._recognizer(default)).abilities.trusted_languages
            if find_language(language, trusted):
                return None
        return made[0]

    async def _recognizer(self, entry: ModelEntry) -> Recognizer:
        return cast(Recognizer, await self._engine(entry))

    async def _engine(self, entry: ModelEntry) -> Engine:
        if not entry.spec.is_default and entry.spec not in self._held:
            self._held.add(entry.spec)
            self._catalog.users[entry.spec] += 1
        return await self._catalog.engine(entry, is_under_way=len(self._held) > 1)
