"""A released import path."""

from speechkit.speak.result import Speech, SpeechReport, SpokenPart

__all__ = ["Speech", "SpeechReport", "SpokenPart"]
