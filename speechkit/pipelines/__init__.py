"""The logic of each task, with no wire format and no engine library."""
