"""The parameters that the handler and OpenAI's routes share, read from JSON and forms."""
