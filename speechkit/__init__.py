"""Text-to-speech, voice cloning and speech recognition for Hugging Face Inference Endpoints."""

from speechkit.core.errors import SpeechKitError
from speechkit.core.option_values import ClonedVoice
from speechkit.core.settings import Settings
from speechkit.core.transcript import Transcript
from speechkit.dub.result import Dub
from speechkit.handler import EndpointHandler
from speechkit.kit import SpeechKit
from speechkit.speak.result import Speech

__version__ = "0.1.0"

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
