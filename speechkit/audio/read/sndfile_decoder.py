"""Decoding by libsndfile, whose samples are the ones that the reference handler clones from."""

import re
from collections.abc import Iterator
from contextlib import suppress

import soundfile

from speechkit.audio.read.clock import TOLERANCE_SECONDS
from speechkit.audio.read.ffmpeg_decoder import DEMUX_ERRORS, open_container
from speechkit.audio.read.sniff import frame_size
from speechkit.audio.read.source import (
    PLACEHOLDER_SIZE,
    AudioBlock,
    FileView,
    UnreadableAudioError,
    after_id3,
)

_FROM_OGG_ORDER = {6: [0, 2, 1, 5, 3, 4], 8: [0, 2, 1, 7, 5, 6, 3, 4]}
"""Ogg has the centre of surround sound second, where WAV and FFmpeg have it third."""
_FFMPEG_ERRORS = (*DEMUX_ERRORS, UnreadableAudioError)
_BLOCK_VALUES = 65_536
_UNKNOWN_FRAMES = 2**62
_SIZE_CORRECTION = re.compile(r"^\s*(?:data|SSND|Data Size)\s*: (\d+) \(should be (\d+)\)", re.M)
# A Xing header lets the decoder trim the encoder's delay and padding.
_MP3_TRIMMED_SAMPLES = 3 * 1152


class _ForwardOnlyFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after each read, which corrupts MP3 at every block's edge.
        return False


class SndfileDecoder:
    """Raises `soundfile.SoundFileError` on a file that libsndfile cannot read."""

    def __init__(self, file: FileView, in_wav_order: bool = False) -> None:
        self._file = file
        self._in_wav_order = in_wav_order
        self._sound = _ForwardOnlyFile(FileView(file))
        self.sample_rate: int = self._sound.samplerate
        self.channels: int = self._sound.channels
        self.seconds_reached = 0.0
        self.is_cut = False
        self._is_mp3 = self._sound.format == "MP3"
        self._length_is_guessed = self._is_mp3 and not _has_xing_header(file)
        self.declared_seconds = self._declared_seconds()

    def reads_everything(self) -> bool:
        """Whether libsndfile reads all of it. It can stop early and report nothing."""
        if self._is_mp3:
            trimmed = 0 if self._length_is_guessed else _MP3_TRIMMED_SAMPLES
            return self._is_uniform_mp3((self._sound.frames + trimmed) / self.sample_rate)
        return bool(self._sound.frames)

    def keeps_time(self) -> bool:
        """Whether its timestamps never jump. libsndfile would not follow a jump."""
        if self._sound.format != "OGG":
            return True
        expected = None
        # With a file that FFmpeg cannot read, it would do no better.
        with suppress(*_FFMPEG_ERRORS), open_container(FileView(self._file)) as container:
            stream = container.streams.audio[0]
            tolerance = TOLERANCE_SECONDS / float(stream.time_base or 1)
            for packet in container.demux(stream):
                if packet.pts is not None:
                    expected = packet.pts if expected is None else expected
                    if abs(packet.pts - expected) > tolerance:
                        return False
                    expected += packet.duration or 0
        return True

    def blocks(self) -> Iterator[AudioBlock]:
        if self._sound.format in ("MP3", "OGG"):
            # `soundfile.read` starts with this seek. It changes MP3's rounding and Opus's offset.
            self._sound.seek(0)
        size = _BLOCK_VALUES // self._sound.channels
        is_reordered = self._in_wav_order and self._sound.format == "OGG"
        order = _FROM_OGG_ORDER.get(self.channels) if is_reordered else None
        while len(frames := self._sound.read(size, dtype="float32", always_2d=True)):
            frames = frames[:, order] if order else frames
            self.seconds_reached += len(frames) / self.sample_rate
            yield AudioBlock(frames, self.sample_rate)

    def close(self) -> None:
        self._sound.close()

    def _declared_seconds(self) -> float | None:
        if self._length_is_guessed or not 0 < self._sound.frames < _UNKNOWN_FRAMES:
            return None
        seconds: float = self._sound.frames / self.sample_rate
        # libsndfile shrinks the header's size to fit a cut file, and says so only in its log.
        if correction := _SIZE_CORRECTION.search(self._sound.extra_info):
            stated, present = map(int, correction.groups())
            if stated >= PLACEHOLDER_SIZE:
                return None
            if stated > present > 0:
                return seconds * stated / present
        return seconds

    def _is_uniform_mp3(self, max_seconds: float) -> bool:
        """Whether all frames have one rate and layout and fit in `max_seconds`. Decodes nothing."""
        kinds = set()
        seconds = 0.0
        try:
            with open_container(FileView(self._file)) as container:
                for packet in container.demux(audio=0):
                    # A tag at the end of the file arrives as a packet.
                    if len(header := bytes(packet)[:6]) < 4 or header.startswith((b"TAG", b"APE")):
                        continue
                    self.is_cut = packet.size < frame_size(header)
                    kinds.add((header[0], header[1] & 0xFE, header[2] & 0x0C, header[3] >= 0xC0))
                    seconds += float((packet.duration or 0) * (packet.time_base or 0))
                    if len(kinds) > 1 or seconds > max_seconds + 0.001:
                        return False
        except _FFMPEG_ERRORS:
            return False
        return True


def _has_xing_header(file: FileView) -> bool:
    head = file.at(after_id3(file), 64)
    return b"Xing" in head or b"Info" in head
