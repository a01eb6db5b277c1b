"""From settings to loaded engines."""
