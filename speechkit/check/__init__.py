"""Whether a server works, for each kind of client."""
