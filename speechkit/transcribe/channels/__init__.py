"""Recordings whose channels hold different speech."""
