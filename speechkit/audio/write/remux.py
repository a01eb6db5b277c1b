"""Writes a recording again with new sound. Its picture is copied, packet by packet."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from fractions import Fraction
from math import inf
from pathlib import Path
from typing import Any, BinaryIO, cast

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition, Stream

from speechkit.audio.read.ffmpeg_decoder import DEMUX_ERRORS, find_origin, open_container
from speechkit.audio.read.source import FileView, UnreadableAudioError
from speechkit.audio.read.tracks import TrackChoice
from speechkit.audio.write.containers import CONTAINERS, container_for
from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.core.warnings import LossWarning
from speechkit.core.writer import TemporaryOutput, reporting_write_errors

BITS_PER_CHANNEL = 80_000
SURROUND = {6: "5.1", 8: "7.1"}
_CODEC_OPTIONS = {"aac": {"aac_coder": "fast"}, "libopus": {"compression_level": "5"}}
_MUXER_OPTIONS = {"wav": {"rf64": "auto"}} | {
    muxer: {"movflags": "+faststart"} for muxer in ("mp4", "mov", "ipod")
}


class Remux:
    """Writes a draft, which `finish` renames and `close` would delete.

    Making one refuses a file that cannot be written, or that cannot hold the picture.
    """

    def __init__(
        self,
        source: BinaryIO,
        track: TrackChoice,
        path: Path,
        *,
        rate: int,
        channels: int,
        language: str,
        second_track: bool,
    ) -> None:
        """`rate` and `channels` are the source's, and `language` is the new track's tag."""
        self._path, self._kind = path, (kind := container_for(path))
        if second_track and not kind.has_tracks:
            raise InvalidRequestError.about(
                "second_track",
                f"needs a file with tracks, such as .mp4 or .m4a, not {path.suffix}.",
            )
        self.warnings: list[str] = []
        self.rate = rate if rate == 44_100 else 48_000 if rate > OUTPUT_RATE else OUTPUT_RATE
        self.rate = 48_000 if kind.codec == "libopus" else self.rate
        self.picture_seconds = 0.0
        """The picture's length: as the header says, and then as far as it has been copied."""
        self._channels, self._position, self._origin = channels, 0, 0.0
        self._copies: dict[int, Stream] = {}
        self._packets: Iterator[av.Packet[Any]] = iter(())
        self._copied_to = -inf
        self._stack = ExitStack()
        try:
            with self._reporting_errors():
                self._open(source, track, language, second_track)
        except BaseException:
            self.close()
            raise

    def write(self, sound: Samples, original: Samples) -> None:
        """Takes as many frames of each, with a column for each of the source's channels."""
        with self._reporting_errors():
            self._copy((self._position + len(sound)) / self.rate)
            for stream, frames in zip(self._encoders, (sound, original), strict=False):
                self._output.mux(stream.encode(self._frame(frames)))
        self._position += len(sound)

    def has_more_picture(self) -> bool:
        return self._copied_to < inf and self.picture_seconds * self.rate > self._position

    def finish(self) -> None:
        with self._reporting_errors():
            self._copy(inf)
            for stream in self._encoders:
                self._output.mux(stream.encode(None))
            self._output.close()
            self._draft.commit()

    def close(self) -> None:
        # The error that brought us here is the one to report.
        with suppress(OSError, av.FFmpegError):
            self._stack.close()

    def _open(self, source: BinaryIO, track: TrackChoice, language: str, twice: bool) -> None:
        self._draft = self._stack.enter_context(TemporaryOutput(self._path))
        muxer, options = self._kind.muxer, _MUXER_OPTIONS.get(self._kind.muxer, {})
        # By name, since FFmpeg opens an MP4 again to move its index to the start.
        self._output = av.open(f"file:{self._draft.path}", "w", muxer, container_options=options)
        self._stack.callback(self._output.close)
        given = None
        with suppress(UnreadableAudioError):  # Only libsndfile reads it, so it has no picture.
            given = self._stack.enter_context(open_container(FileView(source)))
        if given:
            self._origin = find_origin(given)
            self._add_picture(given)
        self._encoders = [self._add_sound({"language": language}, Disposition.default)]
        original = track.among(given, []) if given else None
        if twice:
            tags = {"title": "Original"} | (original.metadata if original else {})
            if copy := original and self._add_copy(original):
                copy.metadata.update(tags)
                copy.disposition = Disposition(0)
            else:
                self._encoders.append(self._add_sound(tags, Disposition(0)))
        if given:
            self._add_extras(given)
        self._output.start_encoding()

    def _add_picture(self, given: InputContainer) -> None:
        for stream in given.streams.video:
            if Disposition.attached_pic in stream.disposition:
                self.warnings.append("The cover picture was left out.")
            elif not self._kind.has_video:
                self.warnings.append(f"The picture was left out: {self._path.suffix} holds none.")
            elif self._add_copy(stream):
                self.picture_seconds = max(self.picture_seconds, self._end(given, stream))
            else:
                codec = stream.codec_context.codec.canonical_name if stream.codec_context else "its"
                raise InvalidRequestError(
                    f"A {self._path.suffix} file cannot hold {codec} video, which is copied as it "
                    f"is. {_advice_for(stream)}"
                )

    def _end(self, given: InputContainer, stream: Stream) -> float:
        if stream.duration and stream.time_base:
            end = ((stream.start_time or 0) + stream.duration) * stream.time_base
            return float(end) - self._origin
        return (given.duration or 0) / av.time_base - self._origin

    def _add_sound(self, tags: dict[str, str], disposition: Disposition) -> av.AudioStream:
        codec, channels = self._kind.codec, self._channels
        layout = SURROUND.get(channels) if codec != "libmp3lame" else None
        if layout is None and channels > 2:
            self.warnings.append(f"The {channels} channels were mixed into two.")
        layout = layout or ("mono" if channels == 1 else "stereo")
        options = _CODEC_OPTIONS.get(codec, {})
        stream = self._output.add_stream(codec, self.rate, options, layout=layout)
        stream = cast(av.AudioStream, stream)
        if codec == "libmp3lame":
            stream.format = "fltp"  # In integers, FFmpeg's downmix is 8 dB quieter.
        if codec == "flac":
            stream.format = "s16"
        elif codec != "pcm_s16le":
            stream.bit_rate = BITS_PER_CHANNEL * stream.layout.nb_channels
        stream.metadata.update(tags)
        stream.disposition = disposition
        return stream

    def _add_extras(self, given: InputContainer) -> None:
        if self._kind.has_tracks:
            self._output.set_chapters(given.chapters())
        self._output.metadata.update(given.metadata)
        extras = [*given.streams.subtitles, *given.streams.attachments]
        if lost := sum(1 for each in extras if not (self._kind.has_video and self._add_copy(each))):
            self.warnings.append(
                f"{lost} of the recording's tracks of subtitles or fonts did not fit a "
                f"{self._path.suffix} file, and were left out."
            )
        # An MP4 file lists its chapters in such a track too, and those are kept.
        if len(given.streams.data) > (1 if given.chapters() else 0):
            self.warnings.append("The tracks of data, such as time codes or GPS, were left out.")
        if self._copies:
            self._packets = given.demux([given.streams[index] for index in self._copies])

    def _add_copy(self, stream: Stream) -> Stream | None:
        """Adds a copy of the stream, or returns None if the file cannot hold it."""
        codec, is_attachment = stream.codec_context, stream.type == "attachment"
        muxer = self._kind.muxer
        if not (muxer == "matroska" if is_attachment else _takes(muxer, stream)):
            return None
        copy = self._output.add_stream_from_template(stream, opaque=True)
        copy.metadata.update(stream.metadata)
        copy.disposition = stream.disposition
        if codec and codec.codec_tag == "hvc1" and muxer in ("mp4", "mov"):
            copy.codec_context.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's choice.
        self._copies[stream.index] = copy
        return copy

    def _copy(self, until: float) -> None:
        while self._copied_to < until:
            try:
                packet = next(self._packets, None)
            except DEMUX_ERRORS:
                damage = f"The picture is damaged after {self._copied_to:.1f}s."
                self.warnings.append(LossWarning(damage))
                packet = None
            if packet is None:
                self._copied_to = inf
            elif packet.size:
                self._copy_packet(packet)

    def _copy_packet(self, packet: "av.Packet[Any]") -> None:
        shift, kind = round(self._origin / packet.time_base), packet.stream.type
        packet.pts, packet.dts = (
            None if t is None else t - shift for t in (packet.pts, packet.dts)
        )
        if packet.dts is not None and kind != "subtitle":
            self._copied_to = float(packet.dts * packet.time_base)
        if packet.pts is not None and kind == "video" and not packet.is_discard:
            end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
            self.picture_seconds = max(self.picture_seconds, end)
        packet.stream = self._copies[packet.stream.index]
        self._output.mux(packet)

    def _frame(self, frames: Samples) -> av.AudioFrame:
        if self._channels > 2 and self._channels not in SURROUND:
            frames = frames.mean(axis=1, keepdims=True)
        layout = ({1: "mono", 2: "stereo"} | SURROUND)[frames.shape[1]]
        packed = np.ascontiguousarray(frames.clip(-1, 1), np.float32).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(packed, format="flt", layout=layout)
        frame.sample_rate, frame.time_base = self.rate, Fraction(1, self.rate)
        frame.pts = self._position
        return frame

    def _reporting_errors(self) -> AbstractContextManager[None]:
        return reporting_write_errors(self._path.name, av.FFmpegError)


def _takes(muxer: str, stream: Stream) -> bool:
    """A muxer shows what it takes only when it writes its header."""
    try:
        with av.open(os.devnull, "w", muxer) as trial:
            trial.add_stream_from_template(stream, opaque=True)
            trial.start_encoding()
    except (ValueError, av.FFmpegError):
        return False
    return True


def _advice_for(picture: Stream) -> str:
    able = [
        f".{suffix}"
        for suffix, kind in CONTAINERS.items()
        if kind.has_video and _takes(kind.muxer, picture)
    ]
    if able:
        return f"Write one of: {', '.join(able)}."
    return "Convert the video to H.264 first, or write the sound alone, as in .m4a."
