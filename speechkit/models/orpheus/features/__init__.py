"""The legacy `cloning_features` format."""
