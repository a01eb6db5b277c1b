"""Which files a command may write. Each is claimed before the work, so that a refusal is early."""

import sys
from collections.abc import Hashable, Iterable
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeAlias

import av
from av.stream import Disposition
from typer import Option

from speechkit.audio.read.ffmpeg_decoder import open_container
from speechkit.audio.read.sniff import HEAD_BYTES, looks_like_audio
from speechkit.audio.read.source import FileView, UnreadableAudioError
from speechkit.audio.write.formats import FORMATS
from speechkit.cli.console import console
from speechkit.cli.flags import STANDARD_STREAM
from speechkit.cli.receipts import is_as_written, keep_receipt
from speechkit.core.errors import ConflictError, InvalidRequestError
from speechkit.core.file_identity import File, file_identity
from speechkit.core.writer import TemporaryOutput, is_device, reporting_write_errors, write_file

Overwrite: TypeAlias = Annotated[
    bool, Option("--overwrite", help="Replace a file of another kind, or text that may be edited.")
]
HEADERLESS_FORMATS = ("pcm", "mulaw", "alaw")


class Kind(StrEnum):
    AUDIO = "audio"
    VIDEO = "video"
    TRANSCRIPT = "transcript"
    SUBTITLES = "subtitles"
    SCRIPT = "script"
    FEATURES = "features"
    FIGURES = "figures"


class KeptFileError(ConflictError):
    """Only --overwrite replaces this file."""


class Outputs:
    """The files of one run."""

    def __init__(self, inputs: Iterable[File | None], overwrite: bool) -> None:
        self._inputs = {file_identity(file): file for file in inputs if file is not None}
        self._inputs.pop(None, None)
        self._overwrite = overwrite
        self._claimed: set[Hashable] = set()

    def is_input(self, path: Path) -> bool:
        return file_identity(path) in self._inputs

    def claim(self, path: Path, kind: Kind, advice: str = "Name another file") -> None:
        self._claim(path, str(path))
        with reporting_write_errors(path):
            if not path.parent.is_dir():
                raise InvalidRequestError(f"Could not write {path}: it needs a folder to be in.")
            if not is_device(path):
                TemporaryOutput(path).close()
            self.check(path, kind, advice)

    def claim_standard_output(self) -> None:
        """The shell may have sent it to a file."""
        self._claim(sys.stdout, "The file of standard output")

    def check(self, path: Path, kind: Kind, advice: str = "Name another file") -> None:
        if not self._overwrite and (reason := _reason_to_keep(path, kind)):
            raise KeptFileError(
                f"This would overwrite {path}, which {reason}. {advice}, or give --overwrite."
            )

    def write(self, path: Path, kind: Kind, contents: bytes, mode: int | None = None) -> None:
        """Write to a path that was claimed."""
        with reporting_write_errors(path):
            self.check(path, kind)  # Someone may have saved it during the work.
            # Even an unedited transcript stays, as it may be all that is left of its recording.
            if kind != Kind.TRANSCRIPT and not is_device(path):
                keep_receipt(path, kind, contents)  # First, so that no other run sees it without.
            write_file(path, contents, mode=mode)
        console.print(f"Wrote {path}")

    def _claim(self, file: File, name: str) -> None:
        if (identity := file_identity(file)) is None:
            return
        if source := self._inputs.get(identity):
            read = source if isinstance(source, Path) else "standard input"
            raise InvalidRequestError(
                f"{name} would be overwritten, but this run reads it"
                f"{'' if source == file else f' as {read}'}. No output may overwrite an input."
            )
        if identity in self._claimed:
            raise InvalidRequestError(
                f"{name} would be overwritten by another output. Give each its own name."
            )
        self._claimed.add(identity)


def named_file(output: Path | None) -> Path | None:
    """The path, or None for standard output, whose names lead to stderr while engines run."""
    return None if str(output) in (STANDARD_STREAM, "/dev/stdout", "/dev/fd/1") else output


def media_kind(path: Path) -> Kind | None:
    """Whether the file's contents are audio or video. None if it is not a recording."""
    with path.open("rb") as file:
        if not looks_like_audio(file.read(HEAD_BYTES)):
            return None
        with suppress(UnreadableAudioError, av.FFmpegError), open_container(FileView(file)) as held:
            if any(Disposition.attached_pic not in each.disposition for each in held.streams.video):
                return Kind.VIDEO
    return Kind.AUDIO


def _reason_to_keep(path: Path, kind: Kind) -> str | None:
    if is_device(path) or not path.exists() or not path.stat().st_size:
        return None
    held = media_kind(path)
    if kind == Kind.VIDEO:
        return None if held == kind else "is not a video"
    if kind == Kind.AUDIO:
        suffixes = [suffix for name in HEADERLESS_FORMATS for suffix in FORMATS[name].suffixes]
        is_named_as_audio = path.suffix.lower() in {*suffixes} - {".raw"}  # That may be a photo.
        if held is None and (is_named_as_audio or is_as_written(path, kind)):
            return None
        return {Kind.AUDIO: None, Kind.VIDEO: "is a video", None: "is not audio"}[held]
    if held:
        return "is a recording"
    return None if is_as_written(path, kind) else "may hold someone's own work"
