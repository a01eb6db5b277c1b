"""Where `say` puts its speech: one file, a file for each chapter, or standard output."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import regex

from speechkit.audio.write.encode import StreamEncoder
from speechkit.audio.write.file_writer import AudioFileWriter, partial_files
from speechkit.cli.console import console, exclusive_output, warn
from speechkit.cli.outputs import HEADERLESS_FORMATS, KeptFileError, Kind, Outputs
from speechkit.cli.receipts import is_as_written, keep_receipt
from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.core.tags import Tags
from speechkit.core.transcript import Segment
from speechkit.core.writer import is_device, remove_dead_drafts
from speechkit.formats.transcripts import render_captions
from speechkit.speak.journal import Journal
from speechkit.speak.result import SpeechReport

LONGEST_TITLE_BYTES = 100


@dataclass(frozen=True)
class Encoding:
    format: str
    bit_rate: int | None
    """The number of bits a second."""


class SpeechOutput:
    """Where speech goes. Making one claims its files, and they are open inside a `with`."""

    def __init__(self, outputs: Outputs, encoding: Encoding, captions: Path | None = None) -> None:
        self.seconds = 0.0
        self.journal: Journal | None = None
        self._source = ""
        self._outputs = outputs
        self._encoding = encoding
        self._captions = captions
        self._stack = ExitStack()
        if captions:
            outputs.claim(captions, Kind.SUBTITLES)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def resume_from(self, journal: Journal | None, source: str) -> None:
        """Let a later run go on with `source`, which is the text or else the path of its file."""
        self.journal, self._source = journal, source

    def start_chapter(self, title: str) -> None:
        pass

    def write(self, samples: Samples) -> None:
        self.seconds += len(samples) / OUTPUT_RATE

    def write_captions(self, report: SpeechReport) -> None:
        if self._captions:
            self._write_captions(self._captions, report.captions, report)

    def _write_captions(self, path: Path, cues: Sequence[Segment], report: SpeechReport) -> None:
        text = render_captions(cues, path.suffix.lower()[1:], report)
        self._outputs.write(path, Kind.SUBTITLES, text.encode())


class StandardOutput(SpeechOutput):
    def __init__(self, outputs: Outputs, encoding: Encoding, captions: Path | None) -> None:
        if sys.stdout.isatty():
            raise InvalidRequestError("Standard output is a terminal. Pipe it, or give -o FILE.")
        outputs.claim_standard_output()
        super().__init__(outputs, encoding, captions)

    def __enter__(self) -> Self:
        encoder = StreamEncoder(self._encoding.format, OUTPUT_RATE, self._encoding.bit_rate)
        self._send = self._stack.enter_context(exclusive_output())
        self._encoder = self._stack.enter_context(closing(encoder))
        return self

    def __exit__(self, *error: Any) -> None:
        with self._stack:
            if error[0] is None:
                self._send(self._encoder.finish())

    def write(self, samples: Samples) -> None:
        super().write(samples)
        self._send(self._encoder.push(samples))


class OneFile(SpeechOutput):
    def __init__(
        self,
        outputs: Outputs,
        encoding: Encoding,
        captions: Path | None,
        path: Path,
        tags: Tags | None,
    ) -> None:
        outputs.claim(path, Kind.AUDIO)
        super().__init__(outputs, encoding, captions)
        self.path = path
        self._tags = tags

    def __enter__(self) -> Self:
        remove_dead_drafts(self.path)
        format, bit_rate = self._encoding.format, self._encoding.bit_rate
        self._writer = AudioFileWriter(self.path, OUTPUT_RATE, format, bit_rate, self._tags)
        return self

    def __exit__(self, *error: Any) -> None:
        self._writer.__exit__(*error)
        if error[0] is not None:
            if partial := self._keep_furthest(self._writer.partial_path):
                console.print(f"The speech so far is in {partial}")
            return
        for earlier in self._earlier_attempts():
            earlier.unlink()
        if self._encoding.format in HEADERLESS_FORMATS and not is_device(self.path):
            keep_receipt(self.path, Kind.AUDIO)  # Nothing in it shows that it is audio.
        console.print(f"Wrote {self.seconds:.1f} s of speech to {self.path}")

    def start_chapter(self, title: str) -> None:
        self._writer.start_chapter(title)

    def write(self, samples: Samples) -> None:
        super().write(samples)
        self._writer.write(samples)

    @property
    def _partial_kind(self) -> str:
        """The kind on a partial file's receipt, so that only more of the same text replaces it."""
        return f"the start of {self._source}"

    def _earlier_attempts(self) -> list[Path]:
        """The partial files of the runs that this one resumed, unless a person has used them."""
        if not (self.journal and self.journal.reused):
            return []
        return [
            path
            for path in partial_files(self.path)
            if path != self._writer.partial_path
            and not self._outputs.is_input(path)
            and is_as_written(path, self._partial_kind)
        ]

    def _keep_furthest(self, own: Path | None) -> Path | None:
        with suppress(OSError):  # The error that brought us here is the one to report.
            if own and (earlier := next(iter(self._earlier_attempts()), None)):
                if earlier.stat().st_size > own.stat().st_size:
                    own.unlink()
                    return earlier
                own = own.replace(earlier)
        if own and self.journal:
            keep_receipt(own, self._partial_kind)
        return own


class ChapterFiles(SpeechOutput):
    """A file for each chapter: for `book.mp3`, `book-01-Its-title.mp3` and so on."""

    def __init__(
        self,
        outputs: Outputs,
        encoding: Encoding,
        captions: Path | None,
        path: Path,
        tags: Tags,
        titles: Sequence[str],
    ) -> None:
        super().__init__(outputs, encoding)
        self._path = path
        self._files: list[OneFile] = []
        self._caption_paths: dict[int, Path] = {}
        """Each chapter's captions, by its index."""
        self._starts: list[float] = []
        for index, title in enumerate(titles):
            words = "-".join(regex.findall(r"[\p{L}\p{N}\p{M}]+", title))
            short = words.encode()[:LONGEST_TITLE_BYTES].decode(errors="ignore")
            ending = f"-{index + 1:0{max(2, len(str(len(titles))))}}-{short}".rstrip("-")
            own, own_tags = _extended(path, ending), replace(tags, title=title, track=index + 1)
            self._files.append(OneFile(outputs, encoding, None, own, own_tags))
            if captions:
                self._claim_captions(index, _extended(captions, ending))

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        stem, suffix = self._path.stem, self._path.suffix
        name = regex.compile(rf"{regex.escape(stem)}-\d\d+(?:-[^.]*)?{regex.escape(suffix)}")
        found = {path.name for path in self._path.parent.iterdir() if name.fullmatch(path.name)}
        others = sorted(found - {file.path.name for file in self._files})
        if others and error[0] is None:
            warn([f"These are not chapters of the book as it is now: {', '.join(others)}"])

    def start_chapter(self, title: str) -> None:
        self._stack.close()
        self._file = self._files[len(self._starts)]
        self._file.resume_from(self.journal, self._source)
        self._stack.enter_context(self._file)
        self._starts.append(self.seconds)

    def write(self, samples: Samples) -> None:
        super().write(samples)
        self._file.write(samples)

    def write_captions(self, report: SpeechReport) -> None:
        times = [*self._starts, self.seconds]
        for index, path in self._caption_paths.items():
            start, end = times[index : index + 2]
            own = [
                each.shifted(-start)
                for each in report.captions
                if start < (each.start + each.end) / 2 <= end
            ]
            self._write_captions(path, own, report)

    def _claim_captions(self, index: int, path: Path) -> None:
        try:
            self._outputs.claim(path, Kind.SUBTITLES)
            self._caption_paths[index] = path
        except KeptFileError:
            warn([f"Skipped {path}, which may hold someone's own work. --overwrite replaces it."])


def _extended(path: Path, ending: str) -> Path:
    return path.with_stem(path.stem + ending)
