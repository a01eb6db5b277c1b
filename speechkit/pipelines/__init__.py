"""Import paths that earlier releases had."""
