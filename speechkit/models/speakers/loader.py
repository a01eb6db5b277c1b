"""Finds the speaker encoder that the settings name, and loads it."""

import logging
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from speechkit.core.errors import NoSpeakerEncoderError, SetupError
from speechkit.core.protocols import SpeakerEncoder
from speechkit.core.settings import Settings, variable
from speechkit.models.checkpoints.files import find_folder
from speechkit.models.device import require, share_cores

logger = logging.getLogger(__name__)


class EncoderKind(NamedTuple):
    class_path: str
    """The encoder's module and class. It is a string, since importing it loads its library."""
    library: str
    extra: str


ENCODERS = {
    ".onnx": EncoderKind("wespeaker:WeSpeaker", "onnxruntime", "diarize"),
    ".nemo": EncoderKind("titanet:NemoSpeakerEncoder", "nemo", "nemo"),
    ".pt": EncoderKind("resemblyzer:Resemblyzer", "torch", "diarize"),
}
"""The encoder for each suffix. Of a repository that has several forms, the first here is used."""


def has_speaker_encoder(settings: Settings) -> bool:
    """Whether the extra that the encoder needs is installed. Nothing is loaded."""
    return bool(find_spec("scipy" if settings.speaker_model else "resemblyzer"))


def load_speaker_encoder(settings: Settings) -> SpeakerEncoder:
    share_cores()
    _require("scipy" if settings.speaker_model else "resemblyzer", "diarize")
    import_module("scipy.cluster.hierarchy")  # On the loop, it would hold up other requests.
    try:
        return _load(_find_file(settings.speaker_model) if settings.speaker_model else None)
    except SetupError as error:
        raise SetupError(f"{variable('speaker_model')} cannot be used. {error}") from error


def _load(file: Path | None) -> SpeakerEncoder:
    kind = ENCODERS.get(file.suffix.lower() if file else "", ENCODERS[".pt"])
    _require(kind.library, kind.extra)
    encoder: SpeakerEncoder = resolve_name(f"{__package__}.{kind.class_path}")(file)
    logger.info("Loaded %s. Engine: %s. Device: CPU.", file or "Resemblyzer", kind.library)
    return encoder


def _find_file(model: str) -> Path:
    if (path := Path(model).expanduser()).is_file():
        return path
    if path.suffix.lower() in ENCODERS and not path.is_dir():
        raise SetupError(f"{path} is not a file.")
    for suffix in ENCODERS:
        files = sorted(find_folder(model, [f"*{suffix}"]).glob(f"*{suffix}"))
        if len(files) > 1:
            names = ", ".join(file.name for file in files)
            raise SetupError(f"{model} holds {names}. Give the path of the one to use.")
        if files:
            return files[0]
    raise SetupError(f"{model} holds no WeSpeaker .onnx, NeMo .nemo or Resemblyzer .pt file.")


def _require(module: str, extra: str) -> None:
    try:
        require(module, extra)
    except SetupError as error:
        raise NoSpeakerEncoderError(f"Telling speakers apart needs an extra. {error}") from None
