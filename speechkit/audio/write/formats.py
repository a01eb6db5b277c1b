"""The formats that audio can be written in."""

from dataclasses import dataclass
from pathlib import Path

from speechkit.audio.resample import SAMPLE_RATES
from speechkit.core.errors import InvalidRequestError


@dataclass(frozen=True)
class AudioFormat:
    media_type: str
    suffixes: tuple[str, ...]
    streamable: bool = True
    sample_rates: tuple[int, ...] | None = None
    """The only rates that the codec can carry, if it has such a list."""


_MP3_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_AAC_RATES = (7350, *_MP3_RATES, 64000, 88200, 96000)

FORMATS: dict[str, AudioFormat] = {
    "wav": AudioFormat("audio/wav", (".wav", ".wave")),
    "flac": AudioFormat("audio/flac", (".flac",)),
    "mp3": AudioFormat("audio/mpeg", (".mp3",), sample_rates=_MP3_RATES),
    "opus": AudioFormat("audio/ogg", (".opus",)),
    "ogg": AudioFormat("audio/ogg", (".ogg", ".oga")),
    "aac": AudioFormat("audio/aac", (".aac",), sample_rates=_AAC_RATES),
    "m4a": AudioFormat("audio/mp4", (".m4a", ".m4b"), streamable=False, sample_rates=_AAC_RATES),
    "pcm": AudioFormat("audio/pcm", (".pcm", ".raw")),
    "mulaw": AudioFormat("audio/pcmu", (".mulaw", ".ulaw")),
    "alaw": AudioFormat("audio/pcma", (".alaw",)),
}


def format_for_path(path: Path | str) -> str:
    by_suffix = {suffix: name for name, known in FORMATS.items() for suffix in known.suffixes}
    if name := by_suffix.get(Path(path).suffix.lower()):
        return name
    raise InvalidRequestError(
        f"Cannot tell the audio format of '{path}'. End its name in one of: {', '.join(by_suffix)}."
    )


def check_format(format: str, sample_rate: int) -> None:
    if format not in FORMATS:
        raise InvalidRequestError(
            f"Unknown audio format '{format}'. Choose from: {', '.join(FORMATS)}.", param="format"
        )
    rates = FORMATS[format].sample_rates
    if sample_rate not in (rates or SAMPLE_RATES):
        choices = (
            ", ".join(map(str, rates)) if rates else f"{SAMPLE_RATES[0]} to {SAMPLE_RATES[-1]}"
        )
        raise InvalidRequestError(
            f"{format} cannot carry a sample rate of {sample_rate} Hz. It takes {choices} Hz.",
            param="sample_rate",
        )
