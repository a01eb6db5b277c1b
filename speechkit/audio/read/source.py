"""What the two decoders share: the bytes that they read and the errors that they raise."""

import io
import re
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np

from speechkit.audio.resample import SAMPLE_RATES
from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import Samples

AudioSource: TypeAlias = bytes | Path | BinaryIO
"""A whole file. An open one is read from its start if it can seek, and is left open."""

_OGG_FIRST_PAGE = re.compile(rb"OggS\x00\x02")
_OGG_PAGE_HEADER_BYTES = 27
_CHUNK_BYTES = 1 << 20


class UnreadableAudioError(InvalidRequestError):
    """The source does not hold audio that can be decoded."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"Could not read the audio: {cause}.")


class EmptySourceError(UnreadableAudioError):
    """The source has no bytes."""


class InvalidSamplesError(UnreadableAudioError):
    """The source decodes to NaN or infinity."""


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

    def __init__(self, file: BinaryIO, start: int = 0, end: int | None = None) -> None:
        self._file = file
        self._start = start
        self._position = 0
        self.size = (file.seek(0, io.SEEK_END) if end is None else end) - start

    def read(self, size: int) -> bytes:
        if self._position >= self.size:
            return b""
        self._file.seek(self._start + self._position)
        data = self._file.read(min(size, self.size - self._position))
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        # Damaged headers ask for this, and an exception cannot cross the C callback.
        if not 0 <= position < 2**63:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position


def link_starts(file: BinaryIO) -> list[int]:
    """The offsets of Ogg files that are joined end to end, as by radio recorders and `cat`."""
    view = FileView(file)
    starts = [0]
    previous_end = 0
    for base in range(0, view.size, _CHUNK_BYTES):
        view.seek(base)
        # Five bytes more, for a match that straddles two chunks.
        for match in _OGG_FIRST_PAGE.finditer(view.read(_CHUNK_BYTES + 5)):
            start = base + match.start()
            # First pages in a row are the tracks of one file.
            if start != previous_end:
                starts.append(start)
            view.seek(start)
            segment_sizes = view.read(view.read(_OGG_PAGE_HEADER_BYTES)[-1])
            previous_end = view.tell() + sum(segment_sizes)
    return starts


def check_rate(sample_rate: int) -> int:
    if sample_rate not in SAMPLE_RATES:
        raise UnreadableAudioError(
            f"its sample rate is {sample_rate} Hz, "
            f"not between {SAMPLE_RATES[0]} and {SAMPLE_RATES[-1]} Hz"
        )
    return sample_rate


def to_mono(frames: Samples) -> Samples:
    """The mean of the channels, which are the columns."""
    with np.errstate(over="ignore", invalid="ignore"):
        mono: Samples = frames.mean(axis=1)
    if not np.isfinite(mono).all():
        raise InvalidSamplesError("it contains NaN or infinite samples")
    return mono
