"""The clips, scenes and texts that tests and measurements share."""
