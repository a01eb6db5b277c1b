"""Stored voices, in a folder or a bucket that replicas share with no coordination.

The format, which every later release must still read:

A voice is one uncompressed tar file, `<key>.tar`, written once and never changed. The key is the
first 32 hex digits of the SHA-256 of the name, case-folded between two NFD normalizations and
encoded as UTF-8. The archive's first member is `voice.json`, in UTF-8:

    {
      "version": 1,
      "id": "voice_<key><16 random hex digits>",
      "name": "Ada",
      "created_at": <Unix seconds>,
      "created_at_ns": <the same in nanoseconds, to order voices made in one second>,
      "consent": <text or null>,
      "recordings": [{"file": "recording-1", "text": "<transcript>", "sha256": "<hex>"}]
    }

The other members are the recordings, byte for byte as they were given. Readers ignore fields and
files that they do not know, and refuse a higher version.

Shared voices are in the store's own folder. Those of a named API key are, in the same format, in
`owners/<owner>/`, where a release that knows no owners does not look. `<owner>` is the first 32
hex digits of the SHA-256 of the key's name, in NFC and UTF-8.
"""

import builtins
import hashlib
import re
import secrets
import time
import unicodedata
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

from speechkit.core.errors import ConflictError, InvalidRequestError, NotFoundError
from speechkit.text.clean import clean_text, require_unicode
from speechkit.voices.archive import Archives, UnreadableError
from speechkit.voices.filesystem import VoiceFiles

FORMAT_VERSION = 1
MAX_NAME_LENGTH = 64

_ID = re.compile(r"voice_[0-9a-f]{8,}", re.IGNORECASE | re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # Bidi overrides too.


@dataclass(frozen=True)
class StoredVoice:
    id: str
    name: str
    created_at: int
    texts: tuple[str, ...]
    consent: str | None


@dataclass(frozen=True)
class _VoiceManifest:
    voice: StoredVoice
    created_at_ns: int
    files: tuple[tuple[str, str], ...]  # Each recording's member name and hash.


def is_voice_id(text: str) -> bool:
    return _ID.fullmatch(text.strip()) is not None


def check_name(name: str) -> str:
    """The name as it is stored."""
    require_unicode(name, "name")
    name = clean_text(name).strip()
    InvalidRequestError.unless(
        [
            ("name", 1 <= len(name) <= MAX_NAME_LENGTH, f"1 to {MAX_NAME_LENGTH} characters long"),
            ("name", not _CONTROL.search(name), "free of control characters"),
            ("name", not is_voice_id(name), "unlike a voice id ('voice_' and hex digits)"),
        ]
    )
    return name


class VoiceStore:
    """A folder or an fsspec URL. Every call blocks, is thread-safe and asks the store afresh."""

    def __init__(self, url: str) -> None:
        self.files = VoiceFiles(url)

    def owned_by(self, owner: str | None) -> "VoiceStore":
        """The part of the store that belongs to this named key. With None, the shared part."""
        if owner is None:
            return self
        own, name = copy(self), unicodedata.normalize("NFC", owner).encode()
        own.files = self.files.within(f"owners/{hashlib.sha256(name).hexdigest()[:32]}")
        return own

    def create(
        self, name: str, recordings: Sequence[tuple[str, bytes]], consent: str | None = None
    ) -> StoredVoice:
        """Store pairs of a transcript and an audio file under a name that is not yet taken."""
        name = check_name(name)
        InvalidRequestError.unless([("recordings", bool(recordings), "at least one recording")])
        texts = tuple(text for text, _ in recordings)
        for text in texts:
            require_unicode(text, "text")
        require_unicode(consent or "", "consent")
        key, now = _name_key(name), time.time_ns()
        voice = StoredVoice(
            f"voice_{key}{secrets.token_hex(8)}", name, now // 10**9, texts, consent
        )
        # A put that is retried after its reply was lost collides with itself.
        if self.files.add(key, self._pack(voice, now, recordings)) or self._holds(voice):
            return voice
        raise ConflictError(f"There is already a stored voice named {name!r}.", param="name")

    def list(self) -> builtins.list[StoredVoice]:
        """The voices, oldest first. One that cannot be read is logged and left out."""
        manifests = self._archives.read_each(self._manifest)
        manifests.sort(key=lambda manifest: (manifest.created_at_ns, manifest.voice.id))
        return [manifest.voice for manifest in manifests]

    def find(self, id_or_name: str) -> StoredVoice | None:
        key = _key(id_or_name)
        manifest = self._manifest(key) if key else None
        if manifest is None:
            return None
        if is_voice_id(id_or_name) and id_or_name.strip().lower() != manifest.voice.id:
            return None  # An earlier voice of this name.
        return manifest.voice

    def recordings(self, voice: StoredVoice) -> builtins.list[tuple[str, bytes]]:
        """Each transcript with its original file."""
        key, archives = _name_key(voice.name), self._archives
        data = self.files.read(key)
        manifest = None if data is None else self._checked(key, archives.manifest_in(key, data))
        if data is None or manifest is None or manifest.voice.id != voice.id:
            raise NotFoundError(f"The stored voice {voice.id} has been deleted.", param="voice")
        files = [archives.member_in(key, data, file) for file, _ in manifest.files]
        for number, (audio, (_, sha256)) in enumerate(zip(files, manifest.files, strict=True), 1):
            if hashlib.sha256(audio).hexdigest() != sha256:
                fault = f"is damaged: recording {number} does not match its hash"
                raise archives.unreadable(key, fault)
        return list(zip(manifest.voice.texts, files, strict=True))

    def delete(self, id_or_name: str) -> StoredVoice:
        """The voice that was deleted. Of an unreadable one, only what the caller gave is known."""
        key = _key(id_or_name)
        try:
            voice = self.find(id_or_name)
        except UnreadableError:
            given = id_or_name.strip()
            voice = StoredVoice(given if is_voice_id(given) else f"voice_{key}", given, 0, (), None)
        if voice is None or key is None:
            raise NotFoundError(f"There is no stored voice {id_or_name[:80]!r}.", param="voice")
        self.files.remove(key)
        return voice

    def _holds(self, voice: StoredVoice) -> bool:
        try:
            return self.find(voice.id) is not None
        except UnreadableError:
            return False

    @property
    def _archives(self) -> Archives:
        return Archives(self.files, "voice", "voice_", FORMAT_VERSION)

    def _manifest(self, key: str) -> _VoiceManifest | None:
        fields = self._archives.read_manifest(key)
        return None if fields is None else self._checked(key, fields)

    def _checked(self, key: str, fields: Any) -> _VoiceManifest:
        field = partial(self._archives.field, key)
        recordings = field(fields, "recordings", list)
        voice = StoredVoice(
            id=field(fields, "id", str),
            name=field(fields, "name", str),
            created_at=field(fields, "created_at", int),
            texts=tuple(field(recording, "text", str) for recording in recordings),
            consent=field(fields, "consent", str | None),
        )
        if not _key(voice.id) == _key(voice.name) == key:
            fault = "is damaged: its id or name does not match its file name"
            raise self._archives.unreadable(key, fault)
        files = tuple((field(each, "file", str), field(each, "sha256", str)) for each in recordings)
        return _VoiceManifest(voice, field(fields, "created_at_ns", int), files)

    def _pack(
        self, voice: StoredVoice, now_ns: int, recordings: Sequence[tuple[str, bytes]]
    ) -> bytes:
        files = {f"recording-{number}": audio for number, (_, audio) in enumerate(recordings, 1)}
        manifest = {
            "id": voice.id,
            "name": voice.name,
            "created_at": voice.created_at,
            "created_at_ns": now_ns,
            "consent": voice.consent,
            "recordings": [
                {"file": file, "text": text, "sha256": hashlib.sha256(audio).hexdigest()}
                for text, (file, audio) in zip(voice.texts, files.items(), strict=True)
            ],
        }
        return self._archives.pack(manifest, files, voice.created_at)


def _name_key(name: str) -> str:
    folded = unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())
    return hashlib.sha256(folded.encode()).hexdigest()[:32]


def _key(id_or_name: str) -> str | None:
    """Where such a voice would be, or None if there can be none."""
    if is_voice_id(id_or_name):
        return id_or_name.strip().lower().removeprefix("voice_")[:32]
    try:
        return _name_key(check_name(id_or_name))
    except InvalidRequestError:
        return None
