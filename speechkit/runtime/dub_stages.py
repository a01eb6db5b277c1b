"""The runtime's tasks and voices, as one dub uses them."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

from speechkit.audio.write.encode import encode
from speechkit.core.errors import UnsupportedError
from speechkit.core.option_values import ClonedVoice
from speechkit.core.options import SpeechOptions, TranscribeOptions
from speechkit.core.protocols import ChatModel
from speechkit.core.settings import Settings
from speechkit.core.speech import CANNOT_CLONE, OUTPUT_RATE, UNSET_VOICES, Samples
from speechkit.core.speech_abilities import BuiltInVoice
from speechkit.core.transcript import Abilities
from speechkit.dub.remembering import Memory
from speechkit.dub.stages import CLONED, Speak, Transcribe, Voice
from speechkit.runtime.catalog import Catalog, Lease
from speechkit.runtime.language_routing import for_language
from speechkit.runtime.lineup import ModelEntry
from speechkit.runtime.recognizer_routing import RecognizerRouter
from speechkit.runtime.voice_routing import VoiceRouter
from speechkit.speak.journal import Journal
from speechkit.transcribe.translation import ChatTranslator
from speechkit.voices.enroll import Enroller

UNNAMED = "random"
"""A model with no known voices picks one, and keeps to it."""


@dataclass
class DubStages:
    """See `dub.stages.Stages`."""

    settings: Settings
    catalog: Catalog
    voices: VoiceRouter
    recognizers: RecognizerRouter
    lease: Lease
    journal: Journal | None
    chat: ChatModel | None
    speak: Speak
    transcribe: Transcribe

    def translator(self, language: str) -> ChatTranslator | None:
        settings = self.settings
        model = repr((settings.chat_url, settings.chat_model, settings.chat_extra_body))
        recall = Memory(self.journal, model).text if self.journal else None
        return ChatTranslator(self.chat, language, recall) if self.chat else None

    async def recognizer(self, options: TranscribeOptions) -> tuple[Abilities, str]:
        options = await self.recognizers.with_default_languages(self.lease, options)
        transcriber, name = await self.recognizers.transcriber(self.lease, options, [])
        transcriber.check(options)
        return transcriber.recognizer.abilities, name

    async def built_in_voices(self, language: str | None) -> list[Voice]:
        voices: dict[str, Voice] = {}
        default = await self.voices.built_in_default(SpeechOptions())
        for entry in [*await self.catalog.speech_models(), *await self.catalog.spare_voices()]:
            # An adapter may be one person's voice, which is not for lending to strangers.
            if entry is None or entry.adapter is None:
                known = (await self.catalog.speech_abilities(entry)).by_name
                for name in known or [default or UNNAMED]:
                    voices.setdefault(name, await self._voice(name, entry))
        first = sorted(voices.values(), key=lambda each: each.name != default)
        return [voice for voice in first if voice.speaks(language)]

    async def find_voice(self, name: str) -> Voice | None:
        found = await self.voices.find(name)
        return await self._named(name, found) if found and found not in UNSET_VOICES else None

    async def asked_voice(self, name: str | ClonedVoice) -> Voice:
        found = (await self.voices.resolve(SpeechOptions(name))).voice
        return await self._named(name if isinstance(name, str) else CLONED, found)

    async def own_voice(self, options: SpeechOptions, text: str) -> Voice:
        options = await self.voices.resolve(options)
        options, _ = await for_language(self.voices, self.catalog, options, text)
        name = CLONED if isinstance(options.voice, ClonedVoice) else options.voice
        voice = await self._voice(name, await self.voices.entry(options))
        return replace(voice, value=options.voice or voice.value)

    async def load(self, voice: Voice) -> None:
        await self.voices.choose(self.lease, SpeechOptions(voice.value))

    async def cloning_voice(self) -> Voice:
        if not (await self.catalog.speech_abilities(None)).clones:
            raise UnsupportedError(CANNOT_CLONE)
        return await self._voice(CLONED, None)

    async def clone(self, samples: Samples, language: str | None) -> ClonedVoice:
        listener = partial(self.recognizers.listener, self.lease, language, self.journal)
        synthesizer = await self.lease.engine("tts", None)
        wav = await asyncio.to_thread(encode, samples, OUTPUT_RATE, "wav")
        return await Enroller(synthesizer, self.settings, listener, language).enroll([(None, wav)])

    async def _named(self, name: str, found: str | ClonedVoice | None) -> Voice:
        if isinstance(found, ClonedVoice):
            return replace(await self.cloning_voice(), name=name, value=found)
        return await self._voice(found, await self.voices.entry(SpeechOptions(found)))

    async def _voice(self, name: str | None, entry: ModelEntry | None) -> Voice:
        """With no name, the model's default. No model is loaded for this."""
        abilities = await self.catalog.speech_abilities(entry)
        model = entry.name if entry else await self.catalog.default_name("tts")
        value = name or abilities.default_voice or UNNAMED
        # An entry's name stands for its default voice.
        is_entry = entry and value in entry.voices and value not in abilities.by_name
        own = abilities.by_name.get(abilities.default_voice or "" if is_entry else value)
        own = own or BuiltInVoice(value, abilities.languages if value == CLONED else ())
        languages = own.languages or None
        return Voice(own.name, value, model, languages, abilities.translates_to, own.is_deep)
