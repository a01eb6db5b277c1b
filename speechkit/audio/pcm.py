"""Samples with no container: 16-bit PCM and G.711."""

import io
import math

import numpy as np
import soundfile

from speechkit.core.errors import EngineError, InvalidRequestError
from speechkit.core.speech import Samples

# libsndfile wants a rate, though raw samples do not record one.
_RAW = {"format": "RAW", "samplerate": 8000, "endian": "LITTLE"}
_G711_SUBTYPES = {"mulaw": "ULAW", "alaw": "ALAW"}


def clip(samples: Samples, top: float = 1) -> Samples:
    """A copy of the samples, limited to the range from -1 to `top`."""
    clipped: Samples = np.maximum(samples, -1).astype(np.float32, copy=False)
    np.minimum(clipped, top, out=clipped)
    if math.isnan(np.add.reduce(clipped, axis=None)):
        raise EngineError("The audio to encode contains NaN samples.")
    return clipped


def to_pcm16(samples: Samples) -> bytes:
    """Little-endian PCM, rounded as by soundfile: to 32 bits, of which it keeps the top half."""
    scaled = clip(samples, top=1 - 2**-24)
    scaled *= 2**31
    return np.rint(scaled, out=scaled).astype("<i4").ravel().view("<i2")[1::2].tobytes()


def from_pcm16(data: bytes) -> Samples:
    if len(data) % 2:
        raise InvalidRequestError(
            f"Could not read the audio: 16-bit PCM has an even number of bytes, not {len(data)}."
        )
    return np.frombuffer(data, "<i2").astype(np.float32) / np.float32(32768)


def encode_g711(samples: Samples, law: str) -> bytes:
    buffer = io.BytesIO()
    soundfile.write(buffer, clip(samples), subtype=_g711_subtype(law), **_RAW)
    return buffer.getvalue()


def decode_g711(data: bytes, law: str) -> Samples:
    samples: Samples = soundfile.read(
        io.BytesIO(data), dtype="float32", channels=1, subtype=_g711_subtype(law), **_RAW
    )[0]
    return samples


def _g711_subtype(law: str) -> str:
    if law not in _G711_SUBTYPES:
        raise InvalidRequestError(f"Unknown G.711 law '{law}'. Choose from: mulaw, alaw.")
    return _G711_SUBTYPES[law]
