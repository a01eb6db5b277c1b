"""A spoken conversation: turns, transcripts, a chat model with tools, and speech."""
