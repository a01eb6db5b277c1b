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
from speechkit.audio.write.tagging import copy_mp3
from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import Samples
from speechkit.core.tags import ChapterStart, Tags

# /dev/stdout and its like may lead to a regular file that the shell holds open.
_DEVICE_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


def is_device(path: Path) -> bool:
    """Or a pipe."""
    return path.exists() and (not path.is_file() or path.parent in _DEVICE_FOLDERS)


class AudioFileWriter:
    """Writes `<name>.partial<suffix>` and renames it when the `with` block ends well.

    After a failure `partial_path` is that file, playable, or None if it had no audio. The
    partial file of an earlier run stays until this one has come further.
    A device or a pipe is written to directly, as WAV unless its name or `format` says otherwise.
    """

    def __init__(
        self,
        path: Path | str,
        sample_rate: int,
        format: str | None = None,
        bit_rate: int | None = None,
        tags: Tags | None = None,
    ) -> None:
        self.path = Path(path)
        self.partial_path: Path | None = None
        self._earlier: Path | None = None
        self._sample_rate, self._samples = sample_rate, 0
        self._chapters: list[ChapterStart] = []
        with self._reporting_io_errors():
            direct = is_device(self.path)
            if format is None:
                format = "wav" if direct and not self.path.suffix else format_for_path(self.path)
            check_format(format, sample_rate, bit_rate)
            self._mp3_tags = tags if format == "mp3" else None
            self._file = self.path.open("wb") if direct else self._open_partial()
            self._sink = open_sink(
                self._file,
                format,
                sample_rate,
                seekable=not direct,
                bit_rate=bit_rate,
                tags=tags,
                chapters=self._chapters,
            )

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
            self._samples += len(samples)
            self._file.flush()

    def start_chapter(self, title: str) -> None:
        self._chapters.append(ChapterStart(title, self._samples / self._sample_rate))

    def _open_partial(self) -> BinaryIO:
        # Follow a link, so that the rename replaces its file and leaves the link.
        target = self._target = Path(os.path.realpath(self.path))
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        self.partial_path = self._beside("partial")
        if self.partial_path.exists():
            self._earlier, self.partial_path = self.partial_path, self._beside("partial-new")
        file = self.partial_path.open("w+b")
        # There may be no earlier file, or a file system without permissions.
        with suppress(OSError):
            shutil.copymode(target, self.partial_path)
        return file

    def _complete(self) -> None:
        with self._reporting_io_errors():
            with self._file:
                self._sink.close()
            if self.partial_path is None:
                return
            whole = self.partial_path
            if self._mp3_tags is not None:
                whole, seconds = self._beside("partial-tagged"), self._samples / self._sample_rate
                copy_mp3(self.partial_path, whole, self._mp3_tags, self._chapters, seconds)
                shutil.copymode(self.partial_path, whole)
            whole.replace(self._target)
            for leftover in filter(None, (self.partial_path, self._earlier)):
                leftover.unlink(missing_ok=True)
            self.partial_path = None

    def _abandon(self) -> None:
        # The error that brought us here is the one to report.
        with suppress(OSError, av.FFmpegError), self._file:
            self._sink.close()
        if (own := self.partial_path) is None:
            return
        earlier = self._earlier
        if not self._samples or (earlier and earlier.stat().st_size > own.stat().st_size):
            own.unlink(missing_ok=True)
            self.partial_path = earlier
        elif earlier:
            self.partial_path = own.replace(earlier)

    def _beside(self, label: str) -> Path:
        return self._target.with_name(f"{self._target.stem}.{label}{self._target.suffix}")

    @contextmanager
    def _reporting_io_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, av.FFmpegError) as error:
            cause = error.strerror or error
            raise InvalidRequestError(f"Could not write {self.path}: {cause}.") from error
