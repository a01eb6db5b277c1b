"""Transcripts and captions as JSON, subtitles and text."""
