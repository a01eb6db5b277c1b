"""Whisper on CTranslate2 int8, which needs no torch."""
