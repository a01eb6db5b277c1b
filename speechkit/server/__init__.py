"""The HTTP server: Hugging Face, OpenAI and legacy clients on one set of models."""
