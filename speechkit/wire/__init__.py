"""Requests as they arrive in JSON and forms, read into options."""
