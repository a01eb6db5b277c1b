"""The default speaker encoder."""
