"""Where `say` puts its speech: one file, a file for each chapter, or standard output."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import regex

from speechkit.audio.write.encode import StreamEncoder
from speechkit.audio.write.file_writer import AudioFileWriter
from speechkit.cli.console import console, exclusive_output, warn
from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.core.tags import Tags
from speechkit.core.transcript import Segment
from speechkit.formats.transcripts import render_captions

LONGEST_TITLE_BYTES = 100


@dataclass(frozen=True)
class Encoding:
    format: str
    bit_rate: int | None
    """In bits a second."""


class Output:
    """It is open inside a `with`."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def start_chapter(self, title: str) -> None:
        pass

    def write(self, samples: Samples) -> None:
        self.seconds += len(samples) / OUTPUT_RATE

    def write_captions(self, path: Path, captions: Sequence[Segment]) -> None:
        path.write_bytes(render_captions(captions, path.suffix.lower()[1:]).encode())
        console.print(f"Wrote {path}")


class Pipe(Output):
    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        if sys.stdout.isatty():
            raise InvalidRequestError("Standard output is a terminal. Pipe it, or give -o FILE.")
        encoder = StreamEncoder(encoding.format, OUTPUT_RATE, encoding.bit_rate)
        self._send = self._stack.enter_context(exclusive_output())
        self._encoder = self._stack.enter_context(closing(encoder))

    def __exit__(self, *error: Any) -> None:
        with self._stack:
            if error[0] is None:
                self._send(self._encoder.finish())

    def write(self, samples: Samples) -> None:
        super().write(samples)
        self._send(self._encoder.push(samples))


class OneFile(Output):
    def __init__(self, path: Path, encoding: Encoding, tags: Tags | None) -> None:
        super().__init__()
        self._writer = AudioFileWriter(path, OUTPUT_RATE, encoding.format, encoding.bit_rate, tags)

    def __exit__(self, *error: Any) -> None:
        try:
            self._writer.__exit__(*error)
        finally:
            if (partial := self._writer.partial_path) is not None and partial.exists():
                console.print(f"The speech so far is in {partial}")
        if error[0] is None:
            console.print(f"Wrote {self.seconds:.1f} s of speech to {self._writer.path}")

    def start_chapter(self, title: str) -> None:
        self._writer.start_chapter(title)

    def write(self, samples: Samples) -> None:
        super().write(samples)
        self._writer.write(samples)


class ChapterFiles(Output):
    """For `book.mp3`, they are `book-01-Its-title.mp3` and so on."""

    def __init__(self, path: Path, encoding: Encoding, tags: Tags, count: int) -> None:
        super().__init__()
        self._path = path
        self._encoding = encoding
        self._tags = tags
        self._digits = max(2, len(str(count)))
        self._starts: dict[str, float] = {}
        """By what follows the stem in each file's name."""

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        stem, suffix = self._path.stem, self._path.suffix
        name = regex.compile(rf"{regex.escape(stem)}(-\d\d+(?:-[^.]*)?){regex.escape(suffix)}")
        matches = (name.fullmatch(path.name) for path in sorted(self._path.parent.iterdir()))
        others = [found[0] for found in matches if found and found[1] not in self._starts]
        if others and error[0] is None:
            warn([f"These are not chapters of the book as it is now: {', '.join(others)}"])

    def start_chapter(self, title: str) -> None:
        self._stack.close()
        number = len(self._starts) + 1
        words = "-".join(regex.findall(r"[\p{L}\p{N}\p{M}]+", title))
        short = words.encode()[:LONGEST_TITLE_BYTES].decode(errors="ignore")
        ending = f"-{number:0{self._digits}}-{short}".rstrip("-")
        self._starts[ending] = self.seconds
        tags = replace(self._tags, title=title, track=number)
        file = OneFile(self._path.with_stem(self._path.stem + ending), self._encoding, tags)
        self._file = self._stack.enter_context(file)

    def write(self, samples: Samples) -> None:
        super().write(samples)
        self._file.write(samples)

    def write_captions(self, path: Path, captions: Sequence[Segment]) -> None:
        ends = [*list(self._starts.values())[1:], self.seconds]
        for (ending, start), end in zip(self._starts.items(), ends, strict=True):
            own = [
                each.shifted(-start)
                for each in captions
                if start < (each.start + each.end) / 2 <= end
            ]
            super().write_captions(path.with_stem(path.stem + ending), own)
