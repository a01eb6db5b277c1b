"""Value types, protocols, errors and settings that every layer shares."""
