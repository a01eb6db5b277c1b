"""Which language each stretch of a recording is in."""
