"""An audio file that grows as it is spoken, and takes its name only when it is complete."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

import av

from speechkit.audio.write.formats import check_format, format_for_path
from speechkit.audio.write.sinks import open_sink
from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import Samples

# /dev/stdout and its like may lead to a regular file that the shell holds open.
_DEVICE_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


class AudioFileWriter:
    """Writes `<name>.partial<suffix>` and renames it when the `with` block ends well.

    After a failure `partial_path` is that file, playable, or None if it had no audio.
    A device or a pipe is written to directly, as WAV unless its name or `format` says otherwise.
    """

    def __init__(self, path: Path | str, sample_rate: int, format: str | None = None) -> None:
        self.path = Path(path)
        self.partial_path: Path | None = None
        self._has_audio = False
        with self._reporting_io_errors():
            direct = self.path.exists() and (
                not self.path.is_file() or self.path.parent in _DEVICE_FOLDERS
            )
            if format is None:
                format = "wav" if direct and not self.path.suffix else format_for_path(self.path)
            check_format(format, sample_rate)
            self._file = self.path.open("wb") if direct else self._open_partial()
            self._sink = open_sink(self._file, format, sample_rate, seekable=not direct)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._complete()
        else:
            self._abandon()

    def write(self, samples: Samples) -> None:
        with self._reporting_io_errors():
            self._sink.write(samples)
            self._has_audio |= len(samples) > 0
            self._file.flush()

    def _open_partial(self) -> BinaryIO:
        # Follow a link, so that the rename replaces its file and leaves the link.
        target = self._target = Path(os.path.realpath(self.path))
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        self.partial_path = target.with_name(f"{target.stem}.partial{target.suffix}")
        file = self.partial_path.open("w+b")
        # There may be no earlier file, or a file system without permissions.
        with suppress(OSError):
            shutil.copymode(target, self.partial_path)
        return file

    def _complete(self) -> None:
        with self._reporting_io_errors():
            with self._file:
                self._sink.close()
            if self.partial_path:
                self.partial_path.replace(self._target)
                self.partial_path = None

    def _abandon(self) -> None:
        # The error that brought us here is the one to report.
        with suppress(OSError, av.FFmpegError), self._file:
            self._sink.close()
        if self.partial_path and not self._has_audio:
            self.partial_path.unlink(missing_ok=True)
            self.partial_path = None

    @contextmanager
    def _reporting_io_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, av.FFmpegError) as error:
            cause = error.strerror or error
            raise InvalidRequestError(f"Could not write {self.path}: {cause}.") from error
