"""`output_format`, such as mp3_44100_128: a codec, a sample rate, and perhaps kbit/s."""

import re
from dataclasses import dataclass
from typing import Self

from speechkit.audio.write.formats import FORMATS, check_format
from speechkit.core.declaration import show
from speechkit.core.errors import InvalidRequestError

DEFAULT_FORMAT = "mp3_44100_128"
CODECS = {"pcm": "pcm", "ulaw": "mulaw", "alaw": "alaw", "mp3": "mp3", "opus": "opus", "wav": "wav"}
RATES = (8000, 16000, 22050, 24000, 32000, 44100, 48000)

_NAME = re.compile(rf"({'|'.join(CODECS)})_({'|'.join(map(str, RATES))})(?:_([1-9][0-9]{{1,2}}))?")


@dataclass(frozen=True)
class OutputFormat:
    codec: str
    sample_rate: int
    bit_rate: int | None

    @classmethod
    def named(cls, name: str) -> Self:
        if not (found := _NAME.fullmatch(name)):
            raise InvalidRequestError.about(
                "output_format",
                f"must be like pcm_24000, ulaw_8000 or {DEFAULT_FORMAT}, not {show(name)}. The "
                f"codecs are {', '.join(CODECS)}, and the rates {', '.join(map(str, RATES))}.",
            )
        format = cls(CODECS[found[1]], int(found[2]), int(found[3]) * 1000 if found[3] else None)
        try:
            check_format(format.codec, format.sample_rate, format.bit_rate)
        except InvalidRequestError as error:
            raise InvalidRequestError.about("output_format", f"cannot be {name}: {error}") from None
        return format

    @property
    def media_type(self) -> str:
        return FORMATS[self.codec].media_type
