"""OpenAI's Realtime protocol on /v1/realtime. Inside, everything has the GA names and shapes."""
