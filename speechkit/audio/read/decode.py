"""Any ordinary audio or video file as a stream of mono samples."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Self

import soundfile

from speechkit.audio.read.ffmpeg_decoder import FfmpegDecoder
from speechkit.audio.read.sndfile_decoder import SndfileDecoder
from speechkit.audio.read.source import (
    AudioSource,
    EmptySourceError,
    FileView,
    UnreadableAudioError,
    check_rate,
    open_seekable,
)
from speechkit.core.speech import Samples

# Codec delay and padding make sound files differ from their headers by less than this.
_SHORTFALL_SECONDS = 0.5


class AudioReader:
    """Reads a file once, in flat memory. `warnings` is complete when `blocks` has ended."""

    def __init__(self, source: AudioSource) -> None:
        self.warnings: list[str] = []
        self._cleanup = ExitStack()
        try:
            with _reporting_io_errors():
                self._file = open_seekable(source, self._cleanup)
                self._decoder = self._choose_decoder()
            self.sample_rate: int = check_rate(self._decoder.sample_rate)
        except BaseException:
            self.close()
            raise
        self.declared_seconds: float | None = self._decoder.declared_seconds
        self._position = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    def blocks(self) -> Iterator[Samples]:
        """The mean of the channels at `sample_rate`, a bounded block at a time."""
        with _reporting_io_errors():
            for block in self._decode():
                if len(block):
                    self._position += len(block)
                    yield block
        seconds = self._position / self.sample_rate
        if self.declared_seconds and self.declared_seconds - seconds > _SHORTFALL_SECONDS:
            self.warnings.append(
                f"The audio ends after {seconds:.1f}s, but its header says "
                f"{self.declared_seconds:.1f}s; the file may be cut short."
            )

    def _choose_decoder(self) -> SndfileDecoder | FfmpegDecoder:
        if not FileView(self._file).size:
            raise EmptySourceError("the file is empty")
        try:
            sndfile = self._cleanup.enter_context(closing(SndfileDecoder(self._file)))
        except soundfile.SoundFileError:
            return self._open_ffmpeg()
        return sndfile if sndfile.reads_everything() else self._open_ffmpeg()

    def _open_ffmpeg(self, sample_rate: int | None = None) -> FfmpegDecoder:
        decoder = FfmpegDecoder(self._file, self.warnings, sample_rate)
        return self._cleanup.enter_context(closing(decoder))

    def _decode(self) -> Iterator[Samples]:
        try:
            yield from self._decoder.blocks()
        except soundfile.SoundFileError:
            # libsndfile gives up at the first damage. FFmpeg takes over from there.
            repeated = self._position
            known_warnings = len(self.warnings)
            for block in self._open_ffmpeg(self.sample_rate).blocks():
                yield block[repeated:]
                repeated = max(0, repeated - len(block))
            if len(self.warnings) == known_warnings:
                self.warnings.append("The audio is damaged; some of it may be missing.")


@contextmanager
def _reporting_io_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if error.filename:
            cause = f"{error.filename}: {cause}"
        raise UnreadableAudioError(cause) from error
