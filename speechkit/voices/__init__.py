"""Stored voices. Their format is described in `store`."""

from speechkit.voices.store import (
    FORMAT_VERSION,
    MAX_NAME_LENGTH,
    StoredVoice,
    VoiceStore,
    check_name,
    is_voice_id,
)

__all__ = [
    "FORMAT_VERSION",
    "MAX_NAME_LENGTH",
    "StoredVoice",
    "VoiceStore",
    "check_name",
    "is_voice_id",
]
