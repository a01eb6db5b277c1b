"""Audio as the protocol carries it: base64 of PCM or G.711, at the session's rate."""

import base64

import numpy as np

from speechkit.audio.pcm import decode_g711, encode_g711, from_pcm16, to_pcm16
from speechkit.audio.resample import Resampler
from speechkit.core.base64 import decode_base64
from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.wire.realtime.session import Format

MAX_AUDIO_BYTES = 15 * 2**20
MAX_MESSAGE_BYTES = MAX_AUDIO_BYTES * 3 // 2
"""This holds the audio's base64, with room to refuse somewhat more with an event."""
LAWS = {"audio/pcmu": "mulaw", "audio/pcma": "alaw"}


class AudioIn:
    """Decodes the caller's audio to RECOGNITION_RATE, as one stream across its events."""

    def __init__(self, format: Format) -> None:
        self.format = format
        self._resampler = Resampler(format.rate, RECOGNITION_RATE)

    def push(self, audio: object, param: str = "audio") -> Samples:
        if not isinstance(audio, str):
            raise InvalidRequestError(f"{param} must be base64 audio.", param=param)
        if not (data := decode_base64(audio, param, MAX_AUDIO_BYTES)):
            return np.zeros(0, np.float32)
        law = LAWS.get(self.format.type)
        return self._resampler.push(decode_g711(data, law) if law else from_pcm16(data))

    def flush(self) -> Samples:
        return self._resampler.flush()


class AudioOut:
    """One answer's audio. An empty text means that there is nothing to send yet."""

    def __init__(self, from_rate: int, format: Format) -> None:
        self._law = LAWS.get(format.type)
        self._resampler = Resampler(from_rate, format.rate)

    def push(self, samples: Samples) -> str:
        return self._encoded(self._resampler.push(samples))

    def flush(self) -> str:
        return self._encoded(self._resampler.flush())

    def _encoded(self, samples: Samples) -> str:
        data = encode_g711(samples, self._law) if self._law else to_pcm16(samples)
        return base64.b64encode(data).decode()
