"""Stored voices. Their format is described in `store`."""

from speechkit.voices.store import StoredVoice, VoiceStore

__all__ = ["StoredVoice", "VoiceStore"]
