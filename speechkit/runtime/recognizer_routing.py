"""Which recognizers hear a request: the one that it names, or those made for its languages."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from speechkit.core.options import TranscribeOptions
from speechkit.core.protocols import Recognizer, SpeakerEncoder
from speechkit.core.settings import Settings
from speechkit.core.speech_abilities import is_same_name
from speechkit.dub.remembering import Memory
from speechkit.runtime.catalog import Catalog, Lease
from speechkit.runtime.entries import ModelEntry
from speechkit.speak.journal import Journal
from speechkit.transcribe.abilities import find_language
from speechkit.transcribe.transcriber import Transcriber


class RecognizerRouter:
    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        speaker_encoder: Callable[[], Awaitable[SpeakerEncoder]],
    ) -> None:
        self._settings = settings
        self._catalog = catalog
        self._speaker_encoder = speaker_encoder

    async def transcriber(
        self,
        lease: Lease,
        options: TranscribeOptions,
        warnings: list[str],
        journal: Journal | None = None,
    ) -> tuple[Transcriber, str]:
        """And its model's name. The models' answers are kept in `journal`."""
        catalog = self._catalog

        async def load(entry: ModelEntry | None) -> Recognizer:
            recognizer: Recognizer = await lease.engine("asr", entry)
            if journal is None:
                return recognizer
            model = entry.name if entry else await catalog.default_name("asr")
            key = await asyncio.to_thread(journal.models.recognizer, model)
            return Memory(journal, key).recognizer(recognizer)

        async def load_encoder() -> SpeakerEncoder:
            encoder = await self._speaker_encoder()
            if journal is None:
                return encoder
            key = await asyncio.to_thread(journal.models.speaker_encoder)
            return Memory(journal, key).speaker_encoder(encoder)

        entry, notes = await catalog.named("asr", options.model)
        warnings += notes
        is_default = is_same_name(options.model, name := await catalog.default_name("asr"))
        specialists = {}
        if entry is None and not is_default and len(options.languages) == 1:
            entry = await catalog.for_language(options.languages[0])
        elif entry is None and not is_default:
            made = await catalog.by_language()
            specialists = {code: partial(load, each) for code, each in made.items()}
        name = entry.name if entry else name
        return Transcriber(await load(entry), self._settings, load_encoder, specialists), name

    async def with_default_languages(
        self, lease: Lease, options: TranscribeOptions
    ) -> TranscribeOptions:
        """A model that is asked for by name gets only those of them that it has."""
        languages = self._settings.asr_languages
        if not languages or (options.language or "").strip():
            return options
        if (entry := (await self._catalog.named("asr", options.model))[0]) is not None:
            known = (await lease.engine("asr", entry)).abilities.languages
            languages = tuple(code for code in languages if not known or find_language(code, known))
        return replace(options, language=",".join(languages) or None)

    async def listener(
        self, lease: Lease, language: str | None, journal: Journal | None = None
    ) -> Transcriber:
        return (await self.transcriber(lease, TranscribeOptions(language), [], journal))[0]
