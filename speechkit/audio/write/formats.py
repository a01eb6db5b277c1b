"""The formats that audio can be written in."""

from collections.abc import Sequence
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
    kilobits: Sequence[int] = ()
    """The bit rates that can be chosen, in thousands. Below them, peaks overshoot."""


_MP3_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_AAC_RATES = (7350, *_MP3_RATES, 64000, 88200, 96000)
_MP3_KILOBITS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_AAC_KILOBITS = _OPUS_KILOBITS = range(32, 193)

FORMATS: dict[str, AudioFormat] = {
    "wav": AudioFormat("audio/wav", (".wav", ".wave")),
    "flac": AudioFormat("audio/flac", (".flac",)),
    "mp3": AudioFormat("audio/mpeg", (".mp3",), sample_rates=_MP3_RATES, kilobits=_MP3_KILOBITS),
    "opus": AudioFormat("audio/ogg", (".opus",), kilobits=_OPUS_KILOBITS),
    "ogg": AudioFormat("audio/ogg", (".ogg", ".oga"), kilobits=_OPUS_KILOBITS),
    "aac": AudioFormat("audio/aac", (".aac",), sample_rates=_AAC_RATES, kilobits=_AAC_KILOBITS),
    "m4a": AudioFormat(
        "audio/mp4",
        (".m4a", ".m4b"),
        streamable=False,
        sample_rates=_AAC_RATES,
        kilobits=_AAC_KILOBITS,
    ),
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


def check_format(format: str, sample_rate: int, bit_rate: int | None = None) -> None:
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
    if bit_rate is not None and bit_rate / 1000 not in (known := FORMATS[format].kilobits):
        is_range = isinstance(known, range)
        choices = f"{known[0]} to {known[-1]}" if is_range else ", ".join(map(str, known))
        raise InvalidRequestError(
            f"{format} takes a bit rate of {choices} kbit/s, not {bit_rate / 1000:g}."
            if known
            else f"{format} has no bit rate to choose. Write mp3, m4b, aac or opus."
        )
