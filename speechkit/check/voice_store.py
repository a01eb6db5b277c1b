"""Whether a server's voice store can be read and written."""

import uuid

from speechkit.check.clients import VOICES, Connection, ReplyError
from speechkit.core.errors import StoreError, UnsupportedError


def touch_store(connection: Connection, text: str, recording: bytes) -> list[str]:
    """Stores a voice and deletes it, since a missing bucket lists as an empty one. Gives notes."""
    if not connection.call("GET", VOICES).json()["can_clone"]:
        return ["It was only read, as this model stores no voices."]
    fields = {"name": f"speechkit-check-{uuid.uuid4().hex[:8]}", "transcript": text}
    try:
        reply = connection.call("POST", VOICES, data=fields, files={"audio_sample": recording})
    except ReplyError as error:
        if error.code != UnsupportedError.code:
            raise
        return ["It was only read: without SPEECHKIT_VOICE_STORE, an endpoint stores no voices."]
    voice = reply.json()["id"]
    try:
        if voice not in (each["id"] for each in connection.call("GET", VOICES).json()["data"]):
            raise StoreError("A voice was stored, but is not listed.")
    finally:
        try:
            connection.call("DELETE", f"{VOICES}/{voice}")
        except ReplyError as error:
            raise StoreError(f"The voice {fields['name']} was not deleted. {error}") from None
    return []
