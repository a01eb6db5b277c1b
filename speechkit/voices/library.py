"""Stored voices: creating them, and finding them by the name in a request."""

import asyncio
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from speechkit.audio.read.reference import read_reference
from speechkit.core.caller import current_caller
from speechkit.core.errors import (
    ConflictError,
    ForbiddenError,
    LimitError,
    NotFoundError,
    StoreError,
    TooLargeError,
    UnsupportedError,
)
from speechkit.core.option_values import ClonedVoice
from speechkit.core.settings import Settings, variable
from speechkit.core.speech import OPENAI_VOICES, UNSET_VOICES
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.voices.consents import Consent, ConsentStore, named_consent
from speechkit.voices.enroll import Enroller, OnMismatch
from speechkit.voices.filesystem import VoiceFiles
from speechkit.voices.store import StoredVoice, VoiceStore, check_name, is_voice_id

CACHED_VOICES = 128
RECHECK_SECONDS = 5
"""A stream or a socket goes on for this long in a voice that another replica has deleted."""


class VoiceLibrary:
    """The store is asked at each request, so another replica's changes show at once.

    A caller with a named key has voices of its own, beside the shared ones.
    """

    def __init__(self, settings: Settings, enroller: Enroller) -> None:
        self.store = VoiceStore(settings.voice_store_url)
        self._settings = settings
        self._enroller = enroller
        self._encoded: OrderedDict[str, asyncio.Task[ClonedVoice]] = OrderedDict()
        self._seen_at: dict[str, float] = {}
        self._writing: dict[str | None, threading.Lock] = {}

    @property
    def is_lasting(self) -> bool:
        return self._settings.voice_store is not None or not self._settings.disk_is_temporary

    async def create(
        self,
        name: str,
        recordings: Sequence[tuple[str | None, bytes]],
        consent: str | None,
        built_in: Sequence[str],
        on_mismatch: OnMismatch,
        language: str | None = None,
    ) -> tuple[StoredVoice, tuple[str, ...]]:
        """Stores a voice, and returns it with any warnings."""
        self._require_lasting_store()
        name = check_name(name)
        reserved = (*built_in, *OPENAI_VOICES, *UNSET_VOICES, self._settings.default_voice or "")
        if name.casefold() in map(str.casefold, reserved):
            raise ConflictError(f"{name!r} is a built-in voice. Choose another name.", param="name")
        for store in self._stores()[1:]:
            if await asyncio.to_thread(store.find, name):
                raise ConflictError(f"There is a shared voice named {name!r}.", param="name")
        if id := named_consent(consent):
            await asyncio.to_thread(self.consents().get, id)
        files = [audio for _, audio in recordings]
        await asyncio.to_thread(self._require_room, self._stores()[0].files, "voices", files)
        voice = await self._enroller.enroll(recordings, on_mismatch=on_mismatch, language=language)
        if too_long := (await self._enroller.encoder()).room_warning(voice):
            raise LimitError(too_long)
        kept = list(zip(voice.texts, files, strict=True))
        return await asyncio.to_thread(self._add, name, kept, id or consent), voice.warnings

    async def find(self, name: str) -> ClonedVoice | None:
        """The stored voice of this name or id."""
        for store in self._stores():
            if stored := await asyncio.to_thread(store.find, name):
                voice, is_private = await self._voice(store, stored), current_caller.get().secret
                return replace(voice, texts=(), is_private=True) if is_private else voice
        if is_voice_id(name):
            raise NotFoundError(f"There is no stored voice {name}.", param="voice")
        return None

    async def require_stored(self, id: str) -> None:
        """A stream keeps the voice that it began with, which must not outlast its deletion."""
        if time.monotonic() - self._seen_at.get(id, -math.inf) < RECHECK_SECONDS:
            return
        with suppress(StoreError):  # An outage is no reason to break off.
            if not await asyncio.to_thread(lambda: any(each.find(id) for each in self._stores())):
                raise NotFoundError("The stored voice has been deleted.", param="voice")
        self._seen_at[id] = time.monotonic()

    def stored(self) -> list[StoredVoice]:
        """The shared voices, and then the caller's own. It blocks, as do the methods below."""
        own, *shared = self._stores()
        # A consent is its owner's record, and may name a person.
        return [replace(v, consent=None) for store in shared for v in store.list()] + own.list()

    def delete(self, id_or_name: str) -> StoredVoice:
        own, *shared = self._stores()
        try:
            deleted = own.delete(id_or_name)
        except NotFoundError:
            if any(store.find(id_or_name) for store in shared):
                fault = "is shared, so only SPEECHKIT_API_KEY can delete it."
                raise ForbiddenError.about("voice", fault) from None
            raise
        self._seen_at.pop(deleted.id, None)
        return deleted

    def consents(self) -> ConsentStore:
        """The caller's own consents."""
        return ConsentStore(self._stores()[0])

    def create_consent(self, name: str, language: str, recording: bytes) -> Consent:
        self._require_lasting_store()
        with self._turn_to_write():
            self._require_room(self.consents().files, "consents", [recording])
            read_reference(recording, RECOGNITION_RATE, self._settings.max_reference_seconds)
            return self.consents().create(name, language, recording)

    def rename_consent(self, id: str, name: str) -> Consent:
        with self._turn_to_write():  # Else it could bring back one that is being deleted.
            return self.consents().rename(id, name)

    def delete_consent(self, id: str) -> None:
        with self._turn_to_write():
            self.consents().delete(id)

    def _add(
        self, name: str, recordings: Sequence[tuple[str, bytes]], consent: str | None
    ) -> StoredVoice:
        own = self._stores()[0]
        with self._turn_to_write():
            self._require_room(own.files, "voices", [audio for _, audio in recordings])
            voice = own.create(name, recordings, consent)
        try:
            if id := named_consent(consent):  # It may have been deleted meanwhile.
                self.consents().get(id)
        except NotFoundError:
            own.delete(voice.id)
            raise
        return voice

    def _turn_to_write(self) -> threading.Lock:
        """An owner's uploads take turns, so that they cannot all pass the quota together."""
        return self._writing.setdefault(current_caller.get().key_name, threading.Lock())

    def _require_room(self, folder: VoiceFiles, kind: str, recordings: Sequence[bytes]) -> None:
        settings = self._settings
        if (size := max(map(len, recordings), default=0)) > settings.max_stored_recording_bytes:
            raise TooLargeError(
                f"The recording has {size:,} bytes, and a stored one may have "
                f"{settings.max_stored_recording_bytes:,} "
                f"({variable('max_stored_recording_bytes')}). Of a video, send only the sound."
            )
        if len(folder.sizes()) >= settings.max_stored_voices:
            raise LimitError(
                f"{settings.max_stored_voices:,} {kind} are stored already "
                f"({variable('max_stored_voices')}). Delete one first."
            )
        folders = (self._stores()[0].files, self.consents().files)
        used = sum(size for each in folders for size in each.sizes().values())
        if used + sum(map(len, recordings)) > settings.max_stored_bytes:
            raise LimitError(
                f"The stored voices and consents would come to over {settings.max_stored_bytes:,} "
                f"bytes ({variable('max_stored_bytes')}). Delete some first."
            )

    def _stores(self) -> list[VoiceStore]:
        """Where the caller's voices go, and then any other that it may read."""
        owner = current_caller.get().key_name
        return [self.store] if owner is None else [self.store.owned_by(owner), self.store]

    def _require_lasting_store(self) -> None:
        if not self.is_lasting:
            raise UnsupportedError(
                "An Inference Endpoint's disk does not last, so a voice stored on it would be "
                "lost. Set SPEECHKIT_VOICE_STORE to a bucket, or enroll with enroll_user and keep "
                "the cloning_features that it returns."
            )

    async def _voice(self, store: VoiceStore, stored: StoredVoice) -> ClonedVoice:
        task = self._encoded.get(stored.id)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._encoded[stored.id] = asyncio.create_task(self._encode(store, stored))
        self._encoded.move_to_end(stored.id)
        self._seen_at[stored.id] = time.monotonic()
        while len(self._encoded) > CACHED_VOICES:
            self._seen_at.pop(self._encoded.popitem(last=False)[0], None)
        return await asyncio.shield(task)  # Callers share it, so one's leaving cannot cancel it.

    async def _encode(self, store: VoiceStore, stored: StoredVoice) -> ClonedVoice:
        voice = await self._enroller.enroll(await asyncio.to_thread(store.recordings, stored))
        return replace(voice, stored_id=stored.id)
