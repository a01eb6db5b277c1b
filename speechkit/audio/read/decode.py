"""Any ordinary audio or video file as a stream of samples."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Self

import soundfile

from speechkit.audio.read.clock import Clock
from speechkit.audio.read.ffmpeg_decoder import FfmpegDecoder
from speechkit.audio.read.parts import parts_of
from speechkit.audio.read.sndfile_decoder import SndfileDecoder
from speechkit.audio.read.source import (
    AudioBlock,
    AudioSource,
    EmptySourceError,
    FileSection,
    FileView,
    UnreadableAudioError,
    check_finite,
    check_rate,
    open_seekable,
    reporting_io_errors,
)
from speechkit.audio.read.tracks import TrackChoice
from speechkit.core.warnings import LossWarning

# Codec delay and padding make sound files differ from their headers by less than this.
_SHORTFALL_SECONDS = 0.5
_MAX_WARNINGS = 10
_PART_NOT_READ = LossWarning("The file is several joined together, and a damaged one was not read.")
_DAMAGED = LossWarning("The audio is damaged; some of it may be missing.")


class AudioReader:
    """Reads a file once, in flat memory. `warnings` is complete when the blocks have ended.

    `sample_rate` and `channels` are those at the file's start.
    """

    def __init__(
        self,
        source: AudioSource,
        track: TrackChoice = TrackChoice(),
        max_seconds: float = math.inf,
        follows_clock: bool = False,
    ) -> None:
        """The caller enforces `max_seconds`. Here it only says which timestamps are absurd."""
        self._warnings: list[str] = []
        self._track = track
        self._max_seconds = max_seconds
        self._follows_clock = follows_clock
        with ExitStack() as cleanup, reporting_io_errors():
            self.file = open_seekable(source, cleanup)
            self._decoders = cleanup.enter_context(ExitStack())
            if not (whole := FileView(self.file)).size:
                raise EmptySourceError("the file is empty")
            self._parts = parts_of(whole, max_seconds)
            self._part = next(self._parts)
            self._decoder = self._open(self._part)
            is_alone = self._part.length == whole.size
            self.declared_seconds = self._credible_seconds() if is_alone else None
            self._cleanup = cleanup.pop_all()
        self.sample_rate: int = self._decoder.sample_rate
        self.channels: int = self._decoder.channels

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    @property
    def warnings(self) -> list[str]:
        # Each of a thousand joined files can have the same fault.
        return list(dict.fromkeys(self._warnings))[:_MAX_WARNINGS]

    def frames(self) -> Iterator[AudioBlock]:
        """Every channel, at the rate that it has there."""
        return (block for _, block in self.timeline())

    def timeline(self) -> Iterator[tuple[float, AudioBlock]]:
        """Each block, after the seconds of the gap before it. Only `follows_clock` gives gaps."""
        now = 0.0
        with reporting_io_errors():
            while True:
                if self._follows_clock:
                    clock = Clock(now, self._max_seconds, self._warnings)
                    yield from clock.place(self._read_part())
                    now = clock.now
                else:
                    yield from ((0.0, block) for block in self._read_part())
                if not self._open_next():
                    return

    def _credible_seconds(self) -> float | None:
        decoder, limit = self._decoder, self._max_seconds
        is_over = (decoder.declared_seconds or 0) > limit
        if is_over and isinstance(decoder, FfmpegDecoder) and not decoder.holds_more_than(limit):
            return None
        return decoder.declared_seconds

    def _open_next(self) -> bool:
        for part in self._parts:
            self._decoders.close()
            try:
                self._part, self._decoder = part, self._open(part)
            except UnreadableAudioError:
                self._warnings.append(_PART_NOT_READ)
            else:
                return True
        return False

    def _open(self, part: FileSection) -> SndfileDecoder | FfmpegDecoder:
        if not part.is_plain:
            return self._open_ffmpeg(part)
        try:
            # Otherwise the samples must be soundfile's to the last bit, and so must their sum.
            opened = SndfileDecoder(part.view, in_wav_order=self._follows_clock)
            sndfile = self._decoders.enter_context(closing(opened))
        except soundfile.SoundFileError:
            return self._open_ffmpeg(part)
        if not sndfile.reads_everything() or (self._follows_clock and not sndfile.keeps_time()):
            return self._open_ffmpeg(part)
        check_rate(sndfile.sample_rate)
        self._track.check(1)
        return sndfile

    def _open_ffmpeg(self, part: FileSection) -> FfmpegDecoder:
        try:
            decoder = FfmpegDecoder(part.view, self._warnings, self._track)
        except UnreadableAudioError as error:
            if part.is_cut:
                raise UnreadableAudioError(
                    "it is cut short, and what is left cannot play"
                ) from error
            raise
        return self._decoders.enter_context(closing(decoder))

    def _read_part(self) -> Iterator[AudioBlock]:
        declared, seconds = self._decoder.declared_seconds, 0.0
        for block in self._decode():
            if len(check_finite(block.frames)):
                seconds += block.seconds
                yield block
        seconds = max(seconds, self._decoder.seconds_reached)
        if self._part.warning:
            self._warnings.append(self._part.warning)
        if declared and declared - seconds > _SHORTFALL_SECONDS:
            end = f"ends after {seconds:.1f}s, but its header says {declared:.1f}s"
        elif self._part.is_cut or self._decoder.is_cut:
            end = f"breaks off after {seconds:.1f}s"
        else:
            return
        self._warnings.append(LossWarning(f"The audio {end}; the file may be cut short."))

    def _decode(self) -> Iterator[AudioBlock]:
        try:
            yield from self._decoder.blocks()
        except soundfile.SoundFileError:
            # libsndfile gives up at the first damage. FFmpeg takes over from there.
            repeated = self._decoder.seconds_reached
            known_warnings = len(self._warnings)
            self._decoder = self._open_ffmpeg(self._part)
            for block in self._decoder.blocks():
                skipped = round(repeated * block.rate)
                yield AudioBlock(block.frames[skipped:], block.rate) if skipped else block
                repeated = max(0, repeated - block.seconds)
            if len(self._warnings) == known_warnings:
                self._warnings.append(_DAMAGED)
