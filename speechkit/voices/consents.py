"""Recordings in which a speaker consents to being cloned. They are kept, and not judged.

The format, which every later release must still read:

A consent is one uncompressed tar file, `consents/<key>.tar`, beside its owner's voices. The key is
32 random hex digits. The first member is `consent.json`, in UTF-8, and the second is `recording`,
byte for byte as it was given.

    {
      "version": 1,
      "id": "cons_<key>",
      "name": "Ada Obi",
      "language": "en-NG",
      "created_at_ns": <Unix nanoseconds>
    }
"""

import builtins
import re
import secrets
import time
from dataclasses import asdict, dataclass, fields, replace

from speechkit.core.errors import ConflictError, InvalidRequestError, NotFoundError
from speechkit.text.clean import require_unicode
from speechkit.text.languages import language_code
from speechkit.voices.archive import Archives
from speechkit.voices.store import StoredVoice, VoiceStore

FORMAT_VERSION = 1
MAX_LABEL_LENGTH = 1000
NAMED_VOICES = 20

_ID = re.compile(r"cons_([0-9a-f]{32})")


@dataclass(frozen=True)
class Consent:
    id: str
    name: str
    language: str
    created_at_ns: int


def named_consent(text: str | None) -> str | None:
    """The id that a voice's `consent` is, if it is one. It may have been pasted with a space."""
    match = _ID.fullmatch((text or "").strip().lower())
    return match[0] if match else None


class ConsentStore:
    """Every call blocks, and asks the store afresh."""

    def __init__(self, voices: VoiceStore) -> None:
        self.files = voices.files.within("consents")
        self._voices = voices
        self._archives = Archives(self.files, "consent", "cons_", FORMAT_VERSION)

    def create(self, name: str, language: str, recording: bytes) -> Consent:
        is_language = language_code(language) is not None
        InvalidRequestError.unless([("language", is_language, "a language tag, such as en-US")])
        key = secrets.token_hex(16)
        consent = Consent(f"cons_{key}", _label(name), language.strip(), time.time_ns())
        self.files.add(key, self._pack(consent, recording))
        return consent

    def list(self) -> builtins.list[Consent]:
        """The consents, newest first."""
        consents = self._archives.read_each(self._read)
        return sorted(consents, key=lambda each: (each.created_at_ns, each.id), reverse=True)

    def get(self, id: str) -> Consent:
        if consent := self._read(_key(id)):
            return consent
        raise _missing()

    def rename(self, id: str, name: str) -> Consent:
        renamed = replace(self.get(id), name=_label(name))
        if (data := self.files.read(key := _key(id))) is None:
            raise _missing()
        recording = self._archives.member_in(key, data, "recording")
        self.files.replace(key, self._pack(renamed, recording))
        return renamed

    def delete(self, id: str) -> None:
        """A clone must not outlive its consent, so one that a voice has is not deleted."""
        if (data := self.files.read(key := _key(id))) is None:
            raise _missing()
        if not (users := self._users(id)):
            self.files.remove(key)
            # Another replica may have stored a voice meanwhile. It looks again too, afterwards.
            if not (users := self._users(id)):
                return
            self.files.add(key, data)
        named = ", ".join(f"{voice.name!r} ({voice.id})" for voice in users[:NAMED_VOICES])
        more = f", and {len(users) - NAMED_VOICES} more" if len(users) > NAMED_VOICES else ""
        raise ConflictError(
            f"Delete the voices that were made with this consent first: {named}{more}.",
            param="consent",
        )

    def _users(self, id: str) -> builtins.list[StoredVoice]:
        return [voice for voice in self._voices.list() if named_consent(voice.consent) == id]

    def _read(self, key: str) -> Consent | None:
        if (manifest := self._archives.read_manifest(key)) is None:
            return None
        return Consent(
            *(self._archives.field(key, manifest, f.name, f.type) for f in fields(Consent))
        )

    def _pack(self, consent: Consent, recording: bytes) -> bytes:
        seconds = consent.created_at_ns // 10**9
        return self._archives.pack(asdict(consent), {"recording": recording}, seconds)


def _label(name: str) -> str:
    require_unicode(name, "name")
    fits = 0 < len(name := name.strip()) <= MAX_LABEL_LENGTH
    InvalidRequestError.unless([("name", fits, f"1 to {MAX_LABEL_LENGTH} characters long")])
    return name


def _key(id: str) -> str:
    if match := _ID.fullmatch(id):
        return match[1]
    raise _missing()


def _missing() -> NotFoundError:
    return NotFoundError("There is no such consent.", param="consent")
