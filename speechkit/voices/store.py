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
"""

import builtins
import hashlib
import io
import json
import logging
import re
import secrets
import tarfile
import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from speechkit.core.errors import ConflictError, InvalidRequestError, NotFoundError, StoreError
from speechkit.text.clean import clean_text, require_unicode
from speechkit.voices.filesystem import VoiceFiles

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
MAX_NAME_LENGTH = 64

_MANIFEST = "voice.json"
_HEAD_BYTES = 16_384  # Holds the manifest, unless the transcripts run to many pages.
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
class _Manifest:
    voice: StoredVoice
    created_at_ns: int
    files: tuple[tuple[str, str], ...]  # Each recording's member name and hash.


class _UnreadableError(StoreError):
    """The store works, but this voice cannot be read."""

    def __init__(self, key: str, cause: str) -> None:
        self.id = f"voice_{key}"
        super().__init__(f"The stored voice in {key}.tar {cause}. To remove it, delete {self.id}.")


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
        self._files = VoiceFiles(url)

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
        if self._files.add(key, _pack(voice, now, recordings)) or self._holds(voice):
            return voice
        raise ConflictError(f"There is already a stored voice named {name!r}.", param="name")

    def list(self) -> builtins.list[StoredVoice]:
        """Oldest first. A voice that cannot be read is logged and left out."""
        manifests = []
        for key in self._files.stored_keys():
            try:
                if manifest := self._manifest(key):
                    manifests.append(manifest)
            except _UnreadableError as error:
                logger.warning("%s", error)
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
        key = _name_key(voice.name)
        data = self._files.read(key)
        if data is None or (manifest := _parse_manifest(key, data)).voice.id != voice.id:
            raise NotFoundError(f"The stored voice {voice.id} has been deleted.", param="voice")
        return list(zip(manifest.voice.texts, _unpack(key, data, manifest), strict=True))

    def delete(self, id_or_name: str) -> StoredVoice:
        """The voice that was deleted. Of an unreadable one, only what the caller gave is known."""
        try:
            voice = self.find(id_or_name)
        except _UnreadableError as error:
            given = id_or_name.strip()
            voice = StoredVoice(given if is_voice_id(given) else error.id, given, 0, (), None)
        key = _key(id_or_name)
        if voice is None or key is None:
            raise NotFoundError(f"There is no stored voice {id_or_name[:80]!r}.", param="voice")
        self._files.remove(key)
        return voice

    def _holds(self, voice: StoredVoice) -> bool:
        try:
            return self.find(voice.id) is not None
        except _UnreadableError:
            return False

    def _manifest(self, key: str) -> _Manifest | None:
        wanted = _HEAD_BYTES
        # A longer read starts from the top again, as the voice may have been replaced meanwhile.
        while (head := self._files.read(key, wanted)) is not None:
            end = _manifest_end(key, head)
            if end <= len(head) or len(head) < wanted:
                return _parse_manifest(key, head)
            wanted = min(end, 16 * wanted)  # A damaged header may claim any size.
        return None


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


def _pack(voice: StoredVoice, now_ns: int, recordings: Sequence[tuple[str, bytes]]) -> bytes:
    files = {f"recording-{number}": audio for number, (_, audio) in enumerate(recordings, 1)}
    manifest = {
        "version": FORMAT_VERSION,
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
    members = {_MANIFEST: json.dumps(manifest, ensure_ascii=False, indent=2).encode(), **files}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(content), voice.created_at
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def _manifest_end(key: str, head: bytes) -> int:
    try:
        member = tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "replace")
    except tarfile.TarError:
        raise _UnreadableError(key, "is damaged: it is not a tar file") from None
    if member.name != _MANIFEST:
        raise _UnreadableError(key, f"is damaged: it does not start with {_MANIFEST}")
    return tarfile.BLOCKSIZE + member.size


def _parse_manifest(key: str, head: bytes) -> _Manifest:
    def field(fields: Any, name: str, kind: Any) -> Any:
        if not isinstance(fields, dict) or not isinstance(fields.get(name), kind):
            raise _UnreadableError(key, f"is damaged: {_MANIFEST} has no valid '{name}'")
        return fields.get(name)

    try:
        fields = json.loads(head[tarfile.BLOCKSIZE : _manifest_end(key, head)])
    except ValueError:
        raise _UnreadableError(key, f"is damaged: {_MANIFEST} is not valid JSON") from None
    if (version := field(fields, "version", int)) > FORMAT_VERSION:
        raise _UnreadableError(key, f"has format version {version} and needs a newer speechkit")
    recordings = field(fields, "recordings", list)
    voice = StoredVoice(
        id=field(fields, "id", str),
        name=field(fields, "name", str),
        created_at=field(fields, "created_at", int),
        texts=tuple(field(recording, "text", str) for recording in recordings),
        consent=field(fields, "consent", str | None),
    )
    if not _key(voice.id) == _key(voice.name) == key:
        raise _UnreadableError(key, "is damaged: its id or name does not match its file name")
    files = tuple((field(each, "file", str), field(each, "sha256", str)) for each in recordings)
    return _Manifest(voice, field(fields, "created_at_ns", int), files)


def _unpack(key: str, data: bytes, manifest: _Manifest) -> Iterator[bytes]:
    for number, (file, sha256) in enumerate(manifest.files, 1):
        audio = None
        with (
            suppress(tarfile.TarError, KeyError),
            tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive,
        ):
            member = archive.extractfile(file)
            audio = member.read() if member else None
        if audio is None:
            raise _UnreadableError(key, "is damaged: a recording is missing or cut short")
        if hashlib.sha256(audio).hexdigest() != sha256:
            raise _UnreadableError(key, f"is damaged: recording {number} does not match its hash")
        yield audio
