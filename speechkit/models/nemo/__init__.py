"""NeMo's recognizers."""
