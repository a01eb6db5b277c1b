"""The models, through vLLM's `SupportsTranscription` interface."""
