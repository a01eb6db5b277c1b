"""Encoders that write to an open file, and correct its header at the end if they may seek."""

import math
import struct
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from types import SimpleNamespace
from typing import Any, BinaryIO, Protocol, cast

import av
import numpy as np

from speechkit.audio.pcm import clip, encode_g711, to_pcm16
from speechkit.audio.resample import Resampler
from speechkit.audio.write.tagging import set_chapters, start_tagged
from speechkit.core.speech import Samples
from speechkit.core.tags import ChapterStart, Tags

_UNKNOWN_SIZE = 0xFFFF_FFFF
_WAV_HEADER_BYTES = 44
_RF64_HEADER_BYTES = 80
MAX_WAV_DATA_BYTES = _UNKNOWN_SIZE - _WAV_HEADER_BYTES
_MOVE_BYTES = 1 << 20

_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
_MUXER_AND_CODEC = {
    "flac": ("flac", "flac"),
    "mp3": ("mp3", "libmp3lame"),
    "opus": ("ogg", "libopus"),
    # PyAV's wheels have no libvorbis.
    "ogg": ("ogg", "libopus"),
    "aac": ("adts", "aac"),
    "m4a": ("ipod", "aac"),
}
# The default noise shaping of both makes sibilants overshoot by up to 4 dB, and is slower.
_CODEC_OPTIONS = {"libmp3lame": {"compression_level": "7"}, "aac": {"aac_coder": "fast"}}
# With so few bits, the top of the band overshoots too.
_THIN_AAC_BELOW, _THIN_AAC_OPTIONS = 48_000, {"cutoff": "7000", "aac_pns": "0"}
# Speech's own sample rate cannot carry more bits than these.
_FULL_RATE, _FULL_RATE_ABOVE = 44_100, {"libmp3lame": 160_000, "aac": 96_000}
_STREAMING_OPTIONS = {
    # A page holds a second of audio by default.
    "ogg": {"page_duration": "20000"},
    # MP4 can only go down a pipe in fragments.
    "ipod": {"movflags": "empty_moov+delay_moov", "frag_duration": "1000000"},
}


class Sink(Protocol):
    def write(self, samples: Samples) -> None: ...

    def close(self) -> None:
        """Write the tail and free the codec. The file stays open."""


def open_sink(
    file: BinaryIO,
    format: str,
    sample_rate: int,
    *,
    seekable: bool,
    bit_rate: int | None = None,
    tags: Tags | None = None,
    chapters: Sequence[ChapterStart] = (),
) -> Sink:
    """`chapters` may grow until the sink is closed. An MP3 is tagged afterwards, by `copy_mp3`."""
    if format == "wav":
        return _WavSink(file, sample_rate, seekable)
    if format == "pcm":
        return _RawSink(file, to_pcm16)
    if format in ("mulaw", "alaw"):
        return _RawSink(file, partial(encode_g711, law=format))
    return _CodecSink(file, format, sample_rate, seekable, bit_rate, tags or Tags(), chapters)


class _RawSink:
    def __init__(self, file: BinaryIO, convert: Callable[[Samples], bytes]) -> None:
        self._file = file
        self._convert = convert

    def write(self, samples: Samples) -> None:
        self._file.write(self._convert(samples))

    def close(self) -> None:
        """Raw samples have no tail."""


class _WavSink:
    def __init__(self, file: BinaryIO, sample_rate: int, seekable: bool) -> None:
        self._file = file
        self._seekable = seekable
        self._size = 0
        self._format = struct.pack(
            "<4sIHHIIHH", b"fmt ", 16, 1, 1, sample_rate, 2 * sample_rate, 2, 16
        )
        file.write(self._header(b"RIFF", _UNKNOWN_SIZE, _UNKNOWN_SIZE))

    def write(self, samples: Samples) -> None:
        self._size += self._file.write(to_pcm16(samples))

    def close(self) -> None:
        if not self._seekable:
            return
        size = self._size
        if size <= MAX_WAV_DATA_BYTES:
            header = self._header(b"RIFF", size + _WAV_HEADER_BYTES - 8, size)
        else:
            self._make_room_for_rf64()
            riff_size = size + _RF64_HEADER_BYTES - 8
            sizes = struct.pack("<4sIQQQI", b"ds64", 28, riff_size, size, size // 2, 0)
            header = self._header(b"RF64", _UNKNOWN_SIZE, _UNKNOWN_SIZE, sizes)
        self._file.seek(0)
        self._file.write(header)

    def _header(self, magic: bytes, riff_size: int, data_size: int, extra: bytes = b"") -> bytes:
        start = struct.pack("<4sI4s", magic, riff_size, b"WAVE")
        return start + extra + self._format + struct.pack("<4sI", b"data", data_size)

    def _make_room_for_rf64(self) -> None:
        # Reserving the room in every file would break readers that assume a 44-byte header.
        for start in reversed(range(0, self._size, _MOVE_BYTES)):
            self._file.seek(_WAV_HEADER_BYTES + start)
            piece = self._file.read(min(_MOVE_BYTES, self._size - start))
            self._file.seek(_RF64_HEADER_BYTES + start)
            self._file.write(piece)


def _failing_once(file: BinaryIO, methods: Sequence[str]) -> BinaryIO:
    """The file, made idle after an error. FFmpeg would retry, and PyAV print a traceback."""
    has_failed = False

    def call(name: str, *arguments: Any) -> Any:
        nonlocal has_failed
        if has_failed:
            return len(arguments[0]) if name == "write" else 0
        try:
            return getattr(file, name)(*arguments)
        except OSError:
            has_failed = True
            raise

    return cast(BinaryIO, SimpleNamespace(**{name: partial(call, name) for name in methods}))


class _CodecSink:
    def __init__(
        self,
        file: BinaryIO,
        format: str,
        sample_rate: int,
        seekable: bool,
        bit_rate: int | None,
        tags: Tags,
        chapters: Sequence[ChapterStart],
    ) -> None:
        muxer, codec = _MUXER_AND_CODEC[format]
        self._chapters = chapters if muxer == "ipod" and seekable else ()
        self._rate = sample_rate
        if (bit_rate or 0) > _FULL_RATE_ABOVE.get(codec, math.inf):
            self._rate = max(sample_rate, _FULL_RATE)
        if codec == "libopus":
            self._rate = next((rate for rate in _OPUS_RATES if rate >= sample_rate), 48000)
        self._resampler = Resampler(sample_rate, self._rate)
        self._lossless = codec == "flac"
        self._position = 0

        options = {
            "mp3": {"id3v2_version": "0"},
            "flac": {"metadata_header_padding": "0"},
            # The default counts the duration in whole milliseconds.
            "ipod": {"movie_timescale": str(self._rate)},
        }.get(muxer, {})
        if not seekable:
            options |= {"flush_packets": "1", **_STREAMING_OPTIONS.get(muxer, {})}
        file = _failing_once(file, ("write", "seek", "tell") if seekable else ("write",))
        has_cover = muxer == "ipod" and seekable and tags.cover is not None
        if has_cover:  # PyAV lets no picture into that muxer, and this one writes the same boxes.
            muxer, options = "mp4", options | {"brand": "M4A "}
        self._container = av.open(file, "w", format=muxer, container_options=options)
        tuning = _CODEC_OPTIONS.get(codec, {})
        if codec == "aac" and bit_rate and bit_rate < _THIN_AAC_BELOW:
            tuning = tuning | _THIN_AAC_OPTIONS
        stream = self._container.add_stream(codec, self._rate, tuning, layout="mono")
        self._stream = cast(av.AudioStream, stream)
        if self._lossless:
            self._stream.format = "s16"
        else:
            usual = min(96_000, self._rate * (2 if codec == "libopus" else 3))
            self._stream.bit_rate = bit_rate or usual
        start_tagged(self._container, tags, with_cover=has_cover)

    def write(self, samples: Samples) -> None:
        self._encode(self._resampler.push(clip(samples)))

    def close(self) -> None:
        with self._container:
            self._encode(self._resampler.flush())
            self._container.mux(self._stream.encode(None))
            if self._chapters:
                set_chapters(self._container, self._chapters, self._position / self._rate)

    def _encode(self, samples: Samples) -> None:
        # A second at a time, so that a long clip is never held as packets all at once.
        for start in range(0, len(samples), self._rate):
            piece = samples[start : start + self._rate]
            if self._lossless:
                pcm = np.frombuffer(to_pcm16(piece), "<i2")
                frame = av.AudioFrame.from_ndarray(pcm[None], format="s16", layout="mono")
            else:
                frame = av.AudioFrame.from_ndarray(piece[None], format="flt", layout="mono")
            frame.sample_rate = self._rate
            frame.time_base = Fraction(1, self._rate)
            frame.pts = self._position
            self._position += len(piece)
            self._container.mux(self._stream.encode(frame))
