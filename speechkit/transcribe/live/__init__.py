"""Transcribing audio as it arrives: its turns, and their words so far."""
