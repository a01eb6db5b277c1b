"""The file that Hugging Face Inference Endpoints loads."""

from speechkit.handler import EndpointHandler

__all__ = ["EndpointHandler"]
