"""Tools for developers: test checkpoints, measurements and benchmarks."""
