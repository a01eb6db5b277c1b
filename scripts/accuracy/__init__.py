"""Scripts that measure accuracy."""
