"""Decoding by FFmpeg's libraries, for video, browser recordings and damaged files."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from speechkit.audio.read.pipe import Pipe
from speechkit.audio.read.sniff import frame_size
from speechkit.audio.read.source import AudioBlock, FileView, UnreadableAudioError, check_rate
from speechkit.audio.read.tracks import TrackChoice
from speechkit.core.warnings import LossWarning

# Only containers that hold their own media: a playlist would have FFmpeg open what it names.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,loas,matroska,mov,mp3,mpc,mpc8,"
    "mpeg,mpegts,mxf,nistsphere,ogg,rm,tta,voc,w64,wav,wv"
)
# For the others FFmpeg may guess a duration from the bit rate.
_STATE_THEIR_DURATION = {"ape", "asf", "avi", "caf", "flac", "matroska", "mov", "ogg", "tta", "wv"}
# For the others FFmpeg makes timestamps up, and gets them wrong where the rate changes.
_HAVE_TIMESTAMPS = {"asf", "avi", "flac", "flv", "matroska", "mov", "mpeg", "mpegts", "ogg", "rm"}
# Unless they are live. The others start at any value.
_COUNT_FROM_ZERO = {"asf", "matroska", "mov"}
_MAX_LEAD_IN_SECONDS = 60
"""A video with no picture or sound for this long was taken from the middle of a stream."""
_LONGEST_PACKET_SECONDS = 1
# PyAV raises IndexError when a track appears that the header did not list.
DEMUX_ERRORS = (av.FFmpegError, IndexError)
_REST_NOT_READ = LossWarning("The audio is damaged part of the way; the rest was not read.")


def open_container(view: FileView | Pipe, **options: str) -> InputContainer:
    options |= {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
    try:
        return av.open(view, "r", container_options=options, metadata_errors="replace")
    except av.FFmpegError as error:
        raise UnreadableAudioError(
            "it is damaged, or not in a known audio or video format "
            "(such as WAV, FLAC, MP3, Ogg, M4A or WebM)"
        ) from error


def find_origin(container: InputContainer) -> float:
    """The timestamp that a player shows as 0:00."""
    streams = container.streams
    starts = (_start(stream) for stream in (*streams.video, *streams.audio))
    first = min((start for start in starts if start is not None), default=0.0)
    is_excerpt = first > _MAX_LEAD_IN_SECONDS and any(map(_start, streams.video))
    is_finished = container.format.name.split(",")[0] in _COUNT_FROM_ZERO and container.duration
    return 0.0 if is_finished and not is_excerpt else first


class FfmpegDecoder:
    """Gives one audio track. `sample_rate` and `channels` are those of its first frame."""

    def __init__(self, file: FileView, warnings: list[str], choice: TrackChoice) -> None:
        self._file = file
        self._container = open_container(FileView(file))
        self.seconds_reached = 0.0
        self.is_cut = False
        try:
            self._format = self._container.format.name.split(",")[0]
            self._stream = choice.among(self._container, warnings)
            self._origin = find_origin(self._container)
            self.declared_seconds = self._declared_seconds()
            # Headers can be wrong about the rate, as for HE-AAC. A decoded frame is not.
            frames = decode_packets(self._packets(), self._stream, warnings)
            first = list(itertools.islice(frames, 1))
            self._frames = itertools.chain(first, frames)
            self.sample_rate = check_rate(first[0].sample_rate if first else self._stream.rate)
            self.channels = first[0].layout.nb_channels if first else 1
        except BaseException:
            self.close()
            raise

    def blocks(self) -> Iterator[AudioBlock]:
        origin = self._origin if self._format in _HAVE_TIMESTAMPS else None
        return float_blocks(self._frames, origin)

    def holds_more_than(self, seconds: float) -> bool:
        """Whether its packets last longer. One wrong timestamp makes a header's figure huge."""
        with open_container(FileView(self._file)) as container, suppress(*DEMUX_ERRORS):
            unit = float(self._stream.time_base or 0)
            for packet in container.demux(streams=self._stream.index):
                seconds -= min((packet.duration or 0) * unit, _LONGEST_PACKET_SECONDS)
                if seconds < 0:
                    return True
        return False

    def close(self) -> None:
        self._container.close()

    def _declared_seconds(self) -> float | None:
        container, stream = self._container, self._stream
        if self._format not in _STATE_THEIR_DURATION:
            return None
        if stream.duration and stream.time_base:
            end = float(stream.duration * stream.time_base)
            # These two state where they end, and the others how long they last.
            if self._format not in ("asf", "matroska"):
                end += _start(stream) or 0
        # With other tracks, the container's duration may be theirs.
        elif container.duration and len(container.streams) == 1:
            end = container.duration / av.time_base
        else:
            return None
        return end - self._origin if end > self._origin else None

    def _packets(self) -> "Iterator[av.Packet[Any]]":
        # A header's duration may be the picture's, so every track counts towards reaching it.
        streams = list(self._container.streams) if self.declared_seconds else [self._stream]
        units = {stream.index: float(stream.time_base or 0) for stream in streams}
        for packet in self._container.demux(streams):
            index, stamp = packet.stream.index, packet.dts if packet.pts is None else packet.pts
            if stamp is not None:
                end = (stamp + (packet.duration or 0)) * units[index] - self._origin
                self.seconds_reached = max(self.seconds_reached, end)
            if index == self._stream.index:
                if packet.size and self._format == "mp3":
                    self.is_cut = packet.size < frame_size(bytes(packet)[:6])
                yield packet


def decode_packets(
    packets: "Iterable[av.Packet[Any]]", stream: av.AudioStream, warnings: list[str]
) -> Iterator[av.AudioFrame]:
    decoded = damaged = 0
    try:
        for packet in packets:
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                damaged += 1
                continue
            decoded += len(frames)
            yield from frames
    except DEMUX_ERRORS:
        damaged += 0 if decoded else 1
        warnings.append(_REST_NOT_READ)
    if damaged and not decoded:
        raise UnreadableAudioError("it is damaged, and no part of it could be decoded")
    if damaged:
        noun = "packets" if damaged > 1 else "packet"
        warnings.append(LossWarning(f"Skipped {damaged} damaged audio {noun}."))


def float_blocks(
    decoded: Iterable[av.AudioFrame], origin: float | None = None
) -> Iterator[AudioBlock]:
    """The frames as blocks of floats. With an `origin`, they have their times from it."""
    # Rate and layout can change in mid-stream, as in files joined end to end.
    kinds = itertools.groupby(decoded, lambda f: (f.sample_rate, f.format.name, f.layout.name))
    for (rate, *_), frames in kinds:
        check_rate(rate)
        # FFmpeg's own downmix weights the channels, so it only converts the number format.
        to_float = av.AudioResampler(format="flt")
        for frame in frames:
            time = None if origin is None or frame.time is None else frame.time - origin
            try:
                converted = to_float.resample(frame)
            except av.FFmpegError as error:
                raise UnreadableAudioError("its channel layout is not supported") from error
            for floats in converted:
                values = np.asarray(floats.to_ndarray(), np.float32)
                yield AudioBlock(values.reshape(floats.samples, -1), rate, time)


def _start(stream: av.stream.Stream) -> float | None:
    is_cover = av.stream.Disposition.attached_pic in stream.disposition
    if is_cover or stream.start_time is None or not stream.time_base:
        return None
    return float(stream.start_time * stream.time_base)
