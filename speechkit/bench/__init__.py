"""A load test for any OpenAI-compatible speech server."""
