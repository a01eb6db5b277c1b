"""The SNAC codec."""
