"""A released import path."""

from speechkit.runtime.streams import SpeechStream, TranscriptStream

__all__ = ["SpeechStream", "TranscriptStream"]
