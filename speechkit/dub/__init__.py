"""Dubbing: transcribe with speakers, translate, speak at the same times, and mix."""
