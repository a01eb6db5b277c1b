"""Audio files out."""
