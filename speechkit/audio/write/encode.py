"""Samples as a whole file, or as a stream of bytes."""

import io
from contextlib import closing

from speechkit.audio.write.formats import FORMATS, check_format
from speechkit.audio.write.sinks import open_sink
from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import Samples

BLOCK_SAMPLES = 2**18
"""Encoding makes several copies of what it is given at once."""


def encode(samples: Samples, sample_rate: int, format: str, bit_rate: int | None = None) -> bytes:
    """A whole file, with its exact length in the header. Samples out of range clip."""
    check_format(format, sample_rate, bit_rate)
    buffer = io.BytesIO()
    with closing(open_sink(buffer, format, sample_rate, seekable=True, bit_rate=bit_rate)) as sink:
        for start in range(0, len(samples), BLOCK_SAMPLES):
            sink.write(samples[start : start + BLOCK_SAMPLES])
    return buffer.getvalue()


class StreamEncoder:
    """One file of unknown length, whose bytes leave as soon as the codec allows."""

    def __init__(self, format: str, sample_rate: int, bit_rate: int | None = None) -> None:
        check_format(format, sample_rate, bit_rate)
        if not FORMATS[format].streamable:
            choices = ", ".join(name for name, known in FORMATS.items() if known.streamable)
            raise InvalidRequestError(
                f"{format} cannot be streamed. Choose from: {choices}.", param="format"
            )
        self._buffer = io.BytesIO()
        self._sink = open_sink(self._buffer, format, sample_rate, seekable=False, bit_rate=bit_rate)
        self._closed = False

    def push(self, samples: Samples) -> bytes:
        """The bytes that are ready, which may be none."""
        if self._closed:
            raise ValueError("The stream has ended.")
        self._sink.write(samples)
        return self._take()

    def finish(self) -> bytes:
        """End the stream and return its last bytes."""
        self.close()
        return self._take()

    def close(self) -> None:
        """Free the codec. Safe at any point, and more than once."""
        if not self._closed:
            self._closed = True
            self._sink.close()

    def _take(self) -> bytes:
        data = self._buffer.getvalue()
        self._buffer.seek(0)
        self._buffer.truncate()
        return data
