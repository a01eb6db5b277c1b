"""The Orpheus model's vocabulary, prompts and codec, independent of the engine that runs it."""
