"""Keeps each part on disk as soon as it is made, so that a later run need not make it again."""

import asyncio
import hashlib
import io
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Protocol, Self, TypeVar

import numpy as np
import soundfile
from filelock import FileLock, Timeout
from pydantic import TypeAdapter
from pydantic_core import to_json

from speechkit.audio.write.encode import encode
from speechkit.core.errors import ConflictError
from speechkit.core.option_values import ClonedVoice
from speechkit.core.options import SpeechOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import PartSpeaker
from speechkit.core.speech import PartResult, Samples
from speechkit.core.writer import reporting_write_errors, write_file

T = TypeVar("T")

FORMAT = 2
"""It is in every part's name, so a part of another format is made again and never misread."""
_LOCK = "speechkit.lock"
_KEPT, _TEMPORARY = ".part", ".temporary.part"
_KEY = "[0-9a-f]" * 32


class ModelKeys(Protocol):
    """All that decides a model's answers, besides the request. A call may block."""

    def speech(self, name: str, options: SpeechOptions) -> str:
        """The key of this speech model, and of every recognizer that may review its speech."""

    def transcription(self) -> str:
        """The key of every recognizer, and of the speaker encoder."""


class Journal:
    """A folder with a file for each part, named by all that decides its sound.

    A file holds a checksum, the part's result as JSON, and its audio as FLAC, with a newline after
    the first two. It takes its name only when it is whole.
    """

    def __init__(
        self, folder: Path, models: ModelKeys, is_fresh: bool = False, is_kept: bool = True
    ) -> None:
        """If `is_fresh`, parts of earlier runs are made again.

        Unless `is_kept`, the parts that it makes are only for going on after a failure.
        """
        self.folder = folder
        self.models = models
        self.is_kept = is_kept
        self.made = self.reused = 0
        self._is_fresh = is_fresh
        self._used: dict[str, Path] = {}
        self._faulty: set[str] = set()
        self._lock = FileLock(folder / _LOCK, timeout=0)

    def __enter__(self) -> Self:
        with reporting_write_errors(self.folder):
            self._is_ours = not self.folder.exists() or self.has_parts
            self.folder.mkdir(exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout:
                raise ConflictError(f"Another run is using {self.folder}.") from None
            _drop(self.folder.glob(f".{_KEY}.*.partial"))  # A killed run's drafts.
        return self

    def __exit__(self, *_: object) -> None:
        is_empty = not self.has_parts
        if is_empty:
            with suppress(OSError):
                (self.folder / _LOCK).unlink()
        self._lock.release()
        if is_empty and self._is_ours:
            with suppress(OSError):
                self.folder.rmdir()

    @property
    def has_parts(self) -> bool:
        return any(self.folder.glob(f"{_KEY}*{_KEPT}"))

    def drop_faulty(self) -> None:
        """Delete this run's faulty parts, so that the next run tries them again."""
        _drop(self._used[name] for name in self._faulty)

    def drop_temporary(self) -> None:
        """Delete this run's parts, but for those that it took from a run that keeps them."""
        _drop(path for path in self._used.values() if path.name.endswith(_TEMPORARY))

    def read(self, name: str) -> tuple[Samples, PartResult] | None:
        """None if it is absent or damaged."""
        is_new = name not in self._used
        if (contents := self._load(name)) is None:
            return None
        header, _, flac = contents.partition(b"\n")
        result = _results().validate_json(header)
        samples = (
            soundfile.read(io.BytesIO(flac), dtype="float32")[0]
            if flac
            else np.zeros(0, np.float32)
        )
        if is_new:
            self.reused += 1
        self._note(name, samples, result)
        return samples, result

    def write(self, name: str, samples: Samples, rate: int, result: PartResult) -> None:
        flac = encode(samples, rate, "flac") if len(samples) else b""
        self._store(name, _results().dump_json(result) + b"\n" + flac)
        self.made += 1
        self._note(name, samples, result)

    async def recall(self, model: str, facts: object, kind: type[T]) -> T | None:
        """What `remember` was given for the same model and facts, in this run or an earlier."""
        kept = await asyncio.to_thread(self._load, _name(model, facts))
        return None if kept is None else TypeAdapter(kind).validate_json(kept)

    async def remember(self, model: str, facts: object, result: object) -> None:
        await asyncio.to_thread(self._store, _name(model, facts), to_json(result))

    def _load(self, name: str) -> bytes | None:
        kept, temporary = (self.folder / f"{name}{suffix}" for suffix in (_KEPT, _TEMPORARY))
        earlier = [] if self._is_fresh else [kept, temporary]
        for path in [self._used[name]] if name in self._used else earlier:
            with suppress(FileNotFoundError):
                checksum, _, contents = path.read_bytes().partition(b"\n")
                if checksum == _digest(contents).encode():
                    self._used[name] = path.replace(kept) if self.is_kept and path != kept else path
                    return contents
        return None

    def _store(self, name: str, contents: bytes) -> None:
        path = self.folder / f"{name}{_KEPT if self.is_kept else _TEMPORARY}"
        with reporting_write_errors(self.folder):
            write_file(path, _digest(contents).encode() + b"\n" + contents)
        self._used[name] = path

    def _note(self, name: str, samples: Samples, result: PartResult) -> None:
        if result.ending != "stop" or not len(samples) or (result.check and result.check.faults):
            self._faulty.add(name)


@dataclass
class JournaledSpeaker:
    journal: Journal
    speaker: PartSpeaker
    model: str
    facts: object
    """Whatever else decides what `speaker` gives."""
    sample_rate: int

    async def synthesize(
        self, text: str, options: SpeechOptions, priority: Priority
    ) -> AsyncGenerator[Samples | PartResult, None]:
        model = await asyncio.to_thread(self.journal.models.speech, self.model, options)
        name = _name(model, (self.facts, text, _shaping(options)))
        if kept := await asyncio.to_thread(self.journal.read, name):
            yield kept[0]
            yield kept[1]
            return
        chunks = [np.zeros(0, np.float32)]
        async with aclosing(self.speaker.synthesize(text, options, priority)) as source:
            async for item in source:
                if isinstance(item, PartResult):
                    whole = np.concatenate(chunks)
                    await asyncio.to_thread(self.journal.write, name, whole, self.sample_rate, item)
                else:
                    chunks.append(item)
                yield item


def _shaping(options: SpeechOptions) -> object:
    """Speed and loudness are applied afterwards, and the wording's options show in the text."""
    voice = options.voice
    if isinstance(voice, ClonedVoice):
        voice = replace(voice, warnings=(), texts=())
    is_reviewed = options.verify or options.timestamps
    review = (options.verify, options.timestamps, options.language) if is_reviewed else None
    judged_speed = options.speed if options.verify else None
    return voice, options.translate_to, options.sampling, review, judged_speed


def _name(model: str, facts: object) -> str:
    return _digest(repr((FORMAT, model, facts)).encode())


def _drop(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@cache
def _results() -> TypeAdapter[PartResult]:
    return TypeAdapter(PartResult)
