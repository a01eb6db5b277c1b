"""Scripts that write tiny checkpoints for tests and benchmarks."""
