"""Stored voices: creating them, and finding them by the name in a request."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence

from speechkit.core.cloning import ClonedVoice
from speechkit.core.errors import ConflictError, LimitError, NotFoundError, UnsupportedError
from speechkit.core.settings import Settings
from speechkit.core.speech import OPENAI_VOICES, UNSET_VOICES
from speechkit.voices.enroll import Enroller
from speechkit.voices.store import StoredVoice, VoiceStore, check_name, is_voice_id

CACHED_VOICES = 128


class VoiceLibrary:
    """The store is asked at each request, so another replica's changes show at once."""

    def __init__(self, settings: Settings, enroller: Callable[[], Awaitable[Enroller]]) -> None:
        self.store = VoiceStore(settings.voice_store_url)
        self._settings = settings
        self._enroller = enroller
        self._encoded: OrderedDict[str, asyncio.Task[ClonedVoice]] = OrderedDict()

    async def create(
        self,
        name: str,
        recordings: Sequence[tuple[str | None, bytes]],
        consent: str | None,
        built_in: Sequence[str],
    ) -> tuple[StoredVoice, tuple[str, ...]]:
        """The stored voice, and any warnings."""
        if self._settings.voice_store is None and self._settings.disk_is_temporary:
            raise UnsupportedError(
                "An Inference Endpoint's disk does not last, so a voice stored on it would be "
                "lost. Set SPEECHKIT_VOICE_STORE to a bucket, or enroll with enroll_user and keep "
                "the cloning_features that it returns."
            )
        name = check_name(name)
        reserved = (*built_in, *OPENAI_VOICES, *UNSET_VOICES, self._settings.default_voice or "")
        if name.casefold() in map(str.casefold, reserved):
            raise ConflictError(f"{name!r} is a built-in voice. Choose another name.", param="name")
        enroller = await self._enroller()
        voice = await enroller.enroll(recordings)
        if too_long := enroller.encoder.room_warning(voice):
            raise LimitError(too_long)
        kept = [(text, audio) for text, (_, audio) in zip(voice.texts, recordings, strict=True)]
        return await asyncio.to_thread(self.store.create, name, kept, consent), voice.warnings

    async def find(self, name: str) -> ClonedVoice | None:
        """The stored voice of this name or id."""
        stored = await asyncio.to_thread(self.store.find, name)
        if stored is None and is_voice_id(name):
            raise NotFoundError(f"There is no stored voice {name}.", param="voice")
        return await self._voice(stored) if stored else None

    async def _voice(self, stored: StoredVoice) -> ClonedVoice:
        task = self._encoded.get(stored.id)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._encoded[stored.id] = asyncio.create_task(self._encode(stored))
        self._encoded.move_to_end(stored.id)
        while len(self._encoded) > CACHED_VOICES:
            self._encoded.popitem(last=False)
        return await asyncio.shield(task)  # Callers share it, so one's leaving cannot cancel it.

    async def _encode(self, stored: StoredVoice) -> ClonedVoice:
        enroller = await self._enroller()
        return await enroller.enroll(await asyncio.to_thread(self.store.recordings, stored))
