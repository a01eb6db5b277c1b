"""Scripts that look for faults with random input and long load."""
