"""How a build finds the version."""
