"""Benchmarks. Each runs both sides in one run, and prints rows of docs/performance.md."""
