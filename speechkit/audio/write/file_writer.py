"""An audio file that grows as it is spoken, and takes its name only when it is complete."""

import re
from contextlib import AbstractContextManager, ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Self

import av

from speechkit.audio.write.formats import check_format, format_for_path
from speechkit.audio.write.sinks import open_sink
from speechkit.audio.write.tagging import copy_mp3
from speechkit.core.speech import Samples
from speechkit.core.tags import ChapterStart, Tags
from speechkit.core.writer import TemporaryOutput, is_device, open_device, reporting_write_errors


def partial_files(path: Path) -> list[Path]:
    """The files with a name that a failed writer of `path` may give, whoever made them."""
    target = path.resolve()
    name = re.compile(rf"{re.escape(target.stem)}\.partial(-\d+)?{re.escape(target.suffix)}")
    return sorted(file for file in target.parent.iterdir() if name.fullmatch(file.name))


class AudioFileWriter:
    """Writes a draft, which takes the file's name when the `with` block ends well.

    After a failure, any audio so far is in `partial_path`, playable: `<name>.partial<suffix>`,
    or with a number if that is taken.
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
        self._sample_rate, self._samples = sample_rate, 0
        self._chapters: list[ChapterStart] = []
        with self._reporting_errors(), ExitStack() as stack:
            direct = is_device(self.path)
            if format is None:
                format = "wav" if direct and not self.path.suffix else format_for_path(self.path)
            check_format(format, sample_rate, bit_rate)
            self._mp3_tags = tags if format == "mp3" else None
            self._draft = None if direct else stack.enter_context(TemporaryOutput(self.path))
            self._file = (
                self._draft.file if self._draft else stack.enter_context(open_device(self.path))
            )
            self._sink = open_sink(
                self._file,
                format,
                sample_rate,
                seekable=not direct,
                bit_rate=bit_rate,
                tags=tags,
                chapters=self._chapters,
            )
            self._files = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self._complete()
            else:
                self._abandon()
        finally:
            with suppress(OSError):  # A broken pipe has been reported.
                self._files.close()

    def write(self, samples: Samples) -> None:
        with self._reporting_errors():
            self._sink.write(samples)
            self._samples += len(samples)
            self._file.flush()

    def start_chapter(self, title: str) -> None:
        self._chapters.append(ChapterStart(title, self._samples / self._sample_rate))

    def _complete(self) -> None:
        with self._reporting_errors():
            self._sink.close()
            self._file.flush()
            if self._draft is None:
                return
            if self._mp3_tags is None:
                self._draft.commit()
                return
            self._file.seek(0)
            with TemporaryOutput(self.path) as tagged:
                seconds = self._samples / self._sample_rate
                copy_mp3(self._file, tagged.file, self._mp3_tags, self._chapters, seconds)
                tagged.commit()

    def _abandon(self) -> None:
        # The error that brought us here is the one to report.
        with suppress(OSError, av.FFmpegError):
            self._sink.close()
        if self._draft is None or not self._samples:
            return
        with suppress(OSError):
            self._file.flush()
            name = _free_partial_path(self._draft.target)
            try:
                self._draft.commit(name)
            except OSError:
                name.unlink()
                raise
            self.partial_path = name

    def _reporting_errors(self) -> AbstractContextManager[None]:
        return reporting_write_errors(self.path, av.FFmpegError)


def _free_partial_path(target: Path) -> Path:
    """An unused name for a partial file. It is made, empty, so that no other run takes it."""
    numbers = count(2)
    path = target.with_stem(f"{target.stem}.partial")
    while True:
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            return path
        path = target.with_stem(f"{target.stem}.partial-{next(numbers)}")
