"""Cleaning, measuring and splitting text, and naming its language."""
