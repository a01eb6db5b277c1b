"""Whether a server's voice store can be read and written."""

import json
import uuid
from typing import Any

from speechkit.check.clients import Connection
from speechkit.core.errors import EngineError, StoreError

VOICES = "/v1/audio/voices"


def touch_store(connection: Connection, text: str, recording: bytes) -> list[str]:
    """Stores a voice and deletes it, since a missing bucket lists as an empty one. Gives notes."""
    if not _list(connection)["can_clone"]:
        return ["It was only read, as this model stores no voices."]
    fields = {"name": f"speechkit-check-{uuid.uuid4().hex[:8]}", "transcript": text}
    try:
        voice = connection.upload(VOICES, "audio_sample", recording, fields)["id"]
    except EngineError as error:
        if error.code != "unsupported":
            raise
        return ["It was only read: without SPEECHKIT_VOICE_STORE, an endpoint stores no voices."]
    try:
        if voice not in (listed["id"] for listed in _list(connection)["data"]):
            raise StoreError("A voice was stored, but is not listed.")
    finally:
        try:
            connection.open(f"{VOICES}/{voice}", method="DELETE").close()
        except EngineError as error:
            raise StoreError(f"The voice {fields['name']} was not deleted. {error}") from None
    return []


def _list(connection: Connection) -> dict[str, Any]:
    with connection.open(VOICES) as response:
        return dict(json.load(response))
