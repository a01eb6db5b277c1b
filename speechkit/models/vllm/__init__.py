"""vLLM, embedded through its async engine."""
