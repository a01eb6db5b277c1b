"""Seconds of audio in the bytes of a reply, as they arrive."""

import struct

from speechkit.core.errors import EngineError

MAX_HEADER_BYTES = 1 << 20
COMPRESSED_MARKS = (b"ID3", b"OggS", b"fLaC")


class AudioMeter:
    """A reply that starts as WAV is WAV, whatever was asked for. Others are 16-bit mono PCM."""

    def __init__(self, pcm_rate: int | None) -> None:
        self._pcm_rate = pcm_rate
        self._head = b""
        self._bytes_a_second = 0

    def push(self, data: bytes) -> float:
        if self._bytes_a_second:
            return len(data) / self._bytes_a_second
        self._head += data
        if len(self._head) < 4:
            return 0
        if self._head.startswith(b"RIFF"):
            return self._skip_header()
        if self._pcm_rate is None:
            raise EngineError("The reply is not WAV.")
        if self._head.startswith(COMPRESSED_MARKS):
            raise EngineError("The reply is compressed audio, not PCM.")
        self._bytes_a_second = 2 * self._pcm_rate
        return len(self._head) / self._bytes_a_second

    def _skip_header(self) -> float:
        """The declared length of the audio is not read, since a stream cannot know it."""
        head, offset, byte_rate = self._head, 12, 0
        while offset + 8 <= len(head):
            name, size = struct.unpack_from("<4sI", head, offset)
            offset += 8
            if name == b"data":
                if not byte_rate:
                    raise EngineError("The WAV header gives no data rate.")
                self._bytes_a_second = byte_rate
                return (len(head) - offset) / byte_rate
            if name == b"fmt ":
                byte_rate = int.from_bytes(head[offset + 8 : offset + 12], "little")
            offset += size + size % 2
        if offset > MAX_HEADER_BYTES:
            raise EngineError("The WAV header does not end.")
        return 0
