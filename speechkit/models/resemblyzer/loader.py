"""Loads the speaker encoder."""

from importlib import import_module
from pathlib import Path

from speechkit.core.errors import SetupError, UnsupportedError
from speechkit.core.protocols import SpeakerEncoder
from speechkit.core.settings import Settings
from speechkit.models.device import require, share_cores


def load_speaker_encoder(settings: Settings) -> SpeakerEncoder:
    share_cores()
    try:
        for module in ("torch", "scipy") if settings.speaker_model else ("resemblyzer",):
            require(module, "diarize")
    except SetupError as error:
        raise UnsupportedError(f"Telling speakers apart needs an extra. {error}") from None
    import_module("scipy.cluster.hierarchy")  # On the loop, it would hold up other requests.
    from speechkit.models.resemblyzer.encoder import Resemblyzer

    return Resemblyzer(
        Path(settings.speaker_model).expanduser() if settings.speaker_model else None
    )
