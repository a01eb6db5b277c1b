"""Text-to-speech, voice cloning and speech recognition for Hugging Face Inference Endpoints."""

from speechkit.core.errors import SpeechKitError
from speechkit.core.option_values import ClonedVoice
from speechkit.core.settings import Settings
from speechkit.core.transcript import Transcript
from speechkit.core.version import version as _version
from speechkit.dub.result import Dub
from speechkit.handler import EndpointHandler
from speechkit.kit import SpeechKit
from speechkit.speak.result import Speech

__all__ = [
    "ClonedVoice",
    "Dub",
    "EndpointHandler",
    "Settings",
    "Speech",
    "SpeechKit",
    "SpeechKitError",
    "Transcript",
]


def __getattr__(name: str) -> str:
    """`__version__` is found on first use, since a checkout runs git for it."""
    if name == "__version__":
        return _version()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
