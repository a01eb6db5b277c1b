"""OpenAI's requests to speak and to transcribe, and its names for voices."""
