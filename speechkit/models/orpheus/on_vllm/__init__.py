"""Orpheus's language model on vLLM."""
