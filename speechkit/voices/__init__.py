"""Enrolling voices, and storing them. Their format is described in `store`."""
