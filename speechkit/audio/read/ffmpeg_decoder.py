"""Decoding by FFmpeg's libraries, for video, browser recordings and damaged files."""

import itertools
from collections.abc import Iterator
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from speechkit.audio.read.source import (
    FileView,
    UnreadableAudioError,
    check_rate,
    link_starts,
    to_mono,
)
from speechkit.audio.resample import Resampler
from speechkit.core.speech import Samples

# Only containers that hold their own media: a playlist would have FFmpeg open what it names.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,loas,matroska,mov,mp3,mpc,mpc8,"
    "mpeg,mpegts,mxf,nistsphere,ogg,rm,tta,voc,w64,wav,wv"
)
# For the others FFmpeg may guess a duration from the bit rate.
_STATE_THEIR_DURATION = {"ape", "asf", "avi", "caf", "flac", "matroska", "mov", "ogg", "tta", "wv"}
_REST_NOT_READ = "The audio is damaged part of the way; the rest was not read."


def open_container(view: FileView) -> InputContainer:
    try:
        return av.open(
            view,
            "r",
            container_options={"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"},
            metadata_errors="replace",
        )
    except av.FFmpegError as error:
        raise UnreadableAudioError(
            "it is damaged, or not in a known audio or video format "
            "(such as WAV, FLAC, MP3, Ogg, M4A or WebM)"
        ) from error


class FfmpegDecoder:
    """Gives one audio track at the rate of its first frame, or at `sample_rate`."""

    def __init__(self, file: BinaryIO, warnings: list[str], sample_rate: int | None = None) -> None:
        self._warnings = warnings
        # FFmpeg stops where the codec or layout changes in an Ogg chain, so each link is opened.
        starts = link_starts(file) if FileView(file).read(4) == b"OggS" else [0]
        links = (FileView(file, *span) for span in itertools.zip_longest(starts, starts[1:]))
        self._container = open_container(next(links))
        try:
            self._stream = self._choose_track()
            self.declared_seconds = self._declared_seconds() if len(starts) == 1 else None
            # Headers can be wrong about the rate, as for HE-AAC. A decoded frame is not.
            frames = self._decode_chain(links)
            first = list(itertools.islice(frames, 1))
            self._frames = itertools.chain(first, frames)
            native_rate = first[0].sample_rate if first else self._stream.rate
            self.sample_rate = sample_rate or check_rate(native_rate)
        except BaseException:
            self.close()
            raise

    def blocks(self) -> Iterator[Samples]:
        # Rate and layout can change in mid-stream, as in files joined end to end.
        for rate, frames in itertools.groupby(self._frames, lambda frame: frame.sample_rate):
            resampler = Resampler(check_rate(rate), self.sample_rate)
            for _, alike in itertools.groupby(frames, lambda f: (f.format.name, f.layout.name)):
                yield from map(resampler.push, _mono_blocks(alike))
            yield resampler.flush()

    def close(self) -> None:
        self._container.close()

    def _choose_track(self) -> av.AudioStream:
        tracks = self._container.streams.audio
        if not tracks:
            kind = "video" if self._container.streams.video else "file"
            raise UnreadableAudioError(f"the {kind} has no audio track")
        usable = [track for track in tracks if track.codec_context is not None]
        if not usable:
            raise UnreadableAudioError("its codec is not supported")
        chosen = max(usable, key=lambda track: av.stream.Disposition.default in track.disposition)
        if len(tracks) > 1:
            number = tracks.index(chosen) + 1
            self._warnings.append(
                f"The file has {len(tracks)} audio tracks; only track {number} was read."
            )
        return chosen

    def _declared_seconds(self) -> float | None:
        container, stream = self._container, self._stream
        if container.format.name.split(",")[0] not in _STATE_THEIR_DURATION:
            return None
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        # With other tracks, the container's duration may be theirs.
        if container.duration and len(container.streams) == 1:
            return container.duration / av.time_base
        return None

    def _decode_chain(self, later_links: Iterator[FileView]) -> Iterator[av.AudioFrame]:
        yield from self._decode()
        try:
            for link in later_links:
                self._container.close()
                self._container = open_container(link)
                self._stream = self._choose_track()
                yield from self._decode()
        except UnreadableAudioError:
            self._warnings.append(_REST_NOT_READ)

    def _decode(self) -> Iterator[av.AudioFrame]:
        decoded = damaged = 0
        try:
            for packet in self._container.demux(self._stream):
                try:
                    frames = self._stream.decode(packet)
                except av.FFmpegError:
                    damaged += 1
                    continue
                decoded += len(frames)
                yield from frames
        # PyAV raises IndexError when a track appears that the header did not list.
        except (av.FFmpegError, IndexError):
            damaged += not decoded
            self._warnings.append(_REST_NOT_READ)
        if damaged and not decoded:
            raise UnreadableAudioError("it is damaged, and no part of it could be decoded")
        if damaged:
            self._warnings.append(f"Skipped {damaged} damaged audio packet{'s' * (damaged > 1)}.")


def _mono_blocks(frames: Iterator[av.AudioFrame]) -> Iterator[Samples]:
    # FFmpeg's own downmix weights the channels, so it only converts the number format.
    to_float = av.AudioResampler(format="flt")
    for frame in frames:
        try:
            converted = to_float.resample(frame)
        except av.FFmpegError as error:
            raise UnreadableAudioError("its channel layout is not supported") from error
        for floats in converted:
            yield to_mono(np.asarray(floats.to_ndarray(), np.float32).reshape(floats.samples, -1))
