"""A pipe that may bring a whole file, or sound as it is being recorded."""

import io
import os
import queue
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any

CHUNK_BYTES = 2**16
QUEUED_CHUNKS = 1024
LIVE_BYTES = 2**18
"""More than this in a second is no live recording, unless it is a WAV."""
LIVE_SPEED = 3
POLL_SECONDS = 0.1


class Pipe(io.RawIOBase):
    """A thread keeps reading it, since a recorder that is kept waiting drops sound."""

    def __init__(self, descriptor: int) -> None:
        self._chunks: queue.Queue[bytes | OSError] = queue.Queue(QUEUED_CHUNKS)
        self._probed = tempfile.TemporaryFile()  # noqa: SIM115
        self._rest = b""
        self._has_ended = self._is_stopped = False
        threading.Thread(target=self._fill, args=(descriptor,), daemon=True).start()

    def is_live(self) -> bool:
        """Reads ahead until it ends or slows down. Call it before `read`."""
        first = self._next()
        self._probed.write(first)
        needs_end = first[4:8] == b"ftyp"  # MP4 may keep its index there.
        is_wav = first[8:16] == b"WAVEfmt "
        byte_rate = int.from_bytes(first[28:32], "little") if is_wav else 0
        size = most = LIVE_SPEED * byte_rate or LIVE_BYTES
        while size >= most and not (self._has_ended or needs_end):
            size, until = 0, time.monotonic() + 1
            while chunk := self._next(until):
                size += self._probed.write(chunk)
        self._probed.seek(0)
        return not (self._has_ended or needs_end)

    def stop(self) -> None:
        """End it after what has come so far."""
        self._is_stopped = True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._rest or self._probed.read(len(buffer)) or self._next()
        data, self._rest = data[: len(buffer)], data[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self.stop()
        self._probed.close()
        super().close()

    def _next(self, until: float = float("inf")) -> bytes:
        """The next chunk, which is empty at the end or once `until` has passed."""
        while not self._has_ended and time.monotonic() < until:
            with suppress(queue.Empty):
                if isinstance(chunk := self._chunks.get(timeout=POLL_SECONDS), OSError):
                    self._has_ended = True
                    raise chunk
                self._has_ended = not chunk
                return chunk
            self._has_ended = self._is_stopped
        return b""

    def _fill(self, descriptor: int) -> None:
        try:
            while not self._is_stopped and (chunk := os.read(descriptor, CHUNK_BYTES)):
                self._chunks.put(chunk)
        except OSError as error:
            self._chunks.put(error)
        self._chunks.put(b"")
