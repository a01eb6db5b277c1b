"""What the two decoders share: the bytes that they read and the errors that they raise."""

import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np

from speechkit.audio.resample import SAMPLE_RATES
from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import Samples

AudioSource: TypeAlias = bytes | Path | BinaryIO
"""A whole file. An open one is read from its start if it can seek, and is left open."""

PLACEHOLDER_SIZE = 0x7F00_0000
"""Programs that write to a pipe put 0x7FFFF000, 0xFFFFFFFF or the like where the size goes."""
_MAX_MATCH_BYTES = 64
_CHUNK_BYTES = 1 << 20


class UnreadableAudioError(InvalidRequestError):
    """The source does not hold audio that can be decoded."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"Could not read the audio: {cause}.")


class EmptySourceError(UnreadableAudioError):
    """The source has no bytes."""


class InvalidSamplesError(UnreadableAudioError):
    """The source decodes to NaN or infinity."""


@contextmanager
def reporting_io_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if error.filename:
            cause = f"{error.filename}: {cause}"
        raise UnreadableAudioError(cause) from error


def open_seekable(source: AudioSource, cleanup: ExitStack) -> BinaryIO:
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    file = cleanup.enter_context(source.open("rb")) if isinstance(source, Path) else source
    if file.seekable():
        return file
    # MP4 keeps its index at the end, and a second decoder may need a turn.
    copy = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    return copy


class FileView:
    """A span of a file, with its own position and no name: both libraries would trust a suffix."""

    def __init__(
        self,
        file: "BinaryIO | FileView",
        start: int = 0,
        end: int | None = None,
        patch: tuple[int, bytes] = (0, b""),
    ) -> None:
        """`patch` is an offset in the span, and bytes that stand in for those there."""
        self._file = file
        self._start = start
        self._patch = patch
        self._position = 0
        self.size: int = (file.seek(0, io.SEEK_END) if end is None else end) - start

    def read(self, size: int) -> bytes:
        data = self.at(self._position, size)
        self._position += len(data)
        return data

    def at(self, position: int, size: int) -> bytes:
        if position >= self.size:
            return b""
        self._file.seek(self._start + position)
        data = self._file.read(min(size, self.size - position))
        offset, patch = self._patch[0] - position, self._patch[1]
        if -len(patch) < offset < len(data):
            before, after = data[: max(0, offset)], data[offset + len(patch) :]
            return (before + patch[max(0, -offset) :] + after)[: len(data)]
        return data

    def find(self, pattern: re.Pattern[bytes], start: int, end: int | None = None) -> int:
        """The offset of the first match from `start` to about `end`, or else the span's size."""
        step = _MAX_MATCH_BYTES
        end = self.size if end is None else min(end, self.size)
        while start < end:
            # Growing steps, so that a near match costs little.
            step = min(4 * step, _CHUNK_BYTES, end - start)
            if match := pattern.search(self.at(start, step + _MAX_MATCH_BYTES)):
                return start + match.start()
            start += step
        return self.size

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        # Damaged headers ask for this, and an exception cannot cross the C callback.
        if not 0 <= position < 2**63:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position


@dataclass(frozen=True)
class FileSection:
    """One of the files that were joined end to end, as by `cat`. Most files are one part."""

    view: FileView
    length: int
    """The bytes up to the next part. The view may leave some of them out."""
    is_cut: bool = False
    is_plain: bool = True
    """Whether libsndfile can read all of it."""
    warning: str | None = None


class AudioBlock(NamedTuple):
    frames: Samples
    """The samples, with a column for each channel."""
    rate: int
    time: float | None = None
    """Its start by the container's timestamps, if there are any."""

    @property
    def seconds(self) -> float:
        return len(self.frames) / self.rate


def after_id3(view: FileView, start: int = 0) -> int:
    while re.match(rb"ID3[\x02-\x04]\x00", head := view.at(start, 10)):
        start += 10 + sum((byte & 0x7F) << 7 * offset for offset, byte in enumerate(head[9:5:-1]))
    return start


def check_rate(sample_rate: int) -> int:
    if sample_rate not in SAMPLE_RATES:
        raise UnreadableAudioError(
            f"its sample rate is {sample_rate} Hz, "
            f"not between {SAMPLE_RATES[0]} and {SAMPLE_RATES[-1]} Hz"
        )
    return sample_rate


def check_finite(samples: Samples) -> Samples:
    if not np.isfinite(samples).all():
        raise InvalidSamplesError("it contains NaN or infinite samples")
    return samples
