"""The sessions, items and audio of OpenAI's Realtime API."""
