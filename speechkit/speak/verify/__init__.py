"""Checks generated speech, and has a bad part generated again."""
