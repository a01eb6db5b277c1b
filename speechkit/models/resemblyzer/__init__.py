"""The speaker encoder."""
