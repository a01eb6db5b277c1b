"""Audio files in."""
