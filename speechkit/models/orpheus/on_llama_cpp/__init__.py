"""Orpheus's language model on llama.cpp, from a GGUF."""
