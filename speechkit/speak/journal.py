"""Keeps each part on disk as soon as it is made, so that a later run need not make it again."""

import asyncio
import hashlib
import io
import os
import tempfile
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Self

import numpy as np
import soundfile
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from speechkit.audio.write.encode import encode
from speechkit.core.errors import ConflictError, InvalidRequestError
from speechkit.core.options import SpeechOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import PartSpeaker
from speechkit.core.settings import Settings
from speechkit.core.speech import PartResult, Samples

FORMAT = 1
"""It is in every part's name, so a part of another format is made again and never misread."""
_LOCK = "lock"
_MODEL_FILES = (".onnx", ".safetensors", ".bin", ".gguf")


class Journal:
    """A folder with a file for each part, named by all that decides its sound.

    A file holds a checksum, the part's result as JSON, and its audio as FLAC, with a newline after
    the first two. It takes its name only when it is whole.
    """

    def __init__(self, folder: Path, settings: Settings, is_fresh: bool = False) -> None:
        """If `is_fresh`, parts of earlier runs are made again."""
        self.folder = folder
        self.made = self.reused = 0
        self._is_fresh = is_fresh
        self._used: set[str] = set()
        self._faulty: set[str] = set()
        self._identity = cache(partial(_identity, settings))
        self._lock = FileLock(folder / _LOCK, timeout=0)

    def __enter__(self) -> Self:
        try:
            self.folder.mkdir(exist_ok=True)
            self._lock.acquire()
            half_written = self.folder.glob(f"{'?' * 32}.part.*")
            self._drop([path.name for path in half_written])
        except Timeout:
            raise ConflictError(f"Another run is using {self.folder}.") from None
        except OSError as error:
            raise self._unwritable(error) from None
        return self

    def __exit__(self, *_: object) -> None:
        is_empty = not self.has_parts
        if is_empty:
            with suppress(OSError):
                (self.folder / _LOCK).unlink()
        self._lock.release()
        if is_empty:
            with suppress(OSError):
                self.folder.rmdir()

    @property
    def has_parts(self) -> bool:
        return any(self.folder.glob("*.part"))

    def keeping(self, speaker: PartSpeaker, model: str, fingerprint: str) -> PartSpeaker:
        return _Keeper(self, speaker, self._identity(model) + fingerprint, speaker.sample_rate)

    def drop_faulty(self) -> None:
        """Of this run's parts, so that the next run tries them again."""
        self._drop(self._faulty)

    def drop_used(self) -> None:
        self._drop(self._used)

    def read(self, name: str) -> tuple[Samples, PartResult] | None:
        """None if it is absent or damaged."""
        if (contents := self._load(name)) is None:
            return None
        header, _, flac = contents.partition(b"\n")
        result = _results().validate_json(header)
        samples = (
            soundfile.read(io.BytesIO(flac), dtype="float32")[0]
            if flac
            else np.zeros(0, np.float32)
        )
        self.reused += name not in self._used
        self._note(name, samples, result)
        return samples, result

    def write(self, name: str, samples: Samples, rate: int, result: PartResult) -> None:
        flac = encode(samples, rate, "flac") if len(samples) else b""
        self._store(name, _results().dump_json(result) + b"\n" + flac)
        self.made += 1
        self._note(name, samples, result)

    def recall(self, model: str, facts: object) -> bytes | None:
        """What `remember` was given: a model's answer, by all that decides it."""
        return self._load(self._answer_name(model, facts))

    def remember(self, model: str, facts: object, answer: bytes) -> None:
        self._store(name := self._answer_name(model, facts), answer)
        self._used.add(name)

    def _answer_name(self, model: str, facts: object) -> str:
        return f"{_digest(repr((FORMAT, self._identity(model), facts)).encode())}.part"

    def _load(self, name: str) -> bytes | None:
        if self._is_fresh and name not in self._used:
            return None
        try:
            checksum, _, contents = (self.folder / name).read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        return contents if checksum == _digest(contents).encode() else None

    def _store(self, name: str, contents: bytes) -> None:
        try:
            with tempfile.NamedTemporaryFile(
                dir=self.folder, prefix=f"{name}.", delete=False
            ) as file:
                file.write(_digest(contents).encode() + b"\n" + contents)
                file.flush()
                os.fsync(file.fileno())
            Path(file.name).replace(self.folder / name)
        except OSError as error:
            raise self._unwritable(error) from None

    def _note(self, name: str, samples: Samples, result: PartResult) -> None:
        self._used.add(name)
        if result.ending != "stop" or not len(samples) or (result.check and result.check.faults):
            self._faulty.add(name)

    def _drop(self, names: Iterable[str]) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)

    def _unwritable(self, error: OSError) -> InvalidRequestError:
        return InvalidRequestError(f"Could not write {self.folder}: {error.strerror}.")


@dataclass
class _Keeper:
    journal: Journal
    speaker: PartSpeaker
    model: str
    sample_rate: int

    async def synthesize(
        self, text: str, options: SpeechOptions, priority: Priority
    ) -> AsyncGenerator[Samples | PartResult, None]:
        name = _name(self.model, text, options)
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


def _name(model: str, text: str, options: SpeechOptions) -> str:
    """Speed and loudness are applied afterwards, and the wording's options show in `text`."""
    voice = options.voice
    if voice is not None and not isinstance(voice, str):
        voice = replace(voice, warnings=(), texts=())
    is_heard = options.verify or options.timestamps
    review = (options.verify, options.timestamps, options.language) if is_heard else None
    facts = (FORMAT, model, text, voice, options.translate_to, options.sampling, review)
    return f"{_digest(repr(facts).encode())}.part"


def _identity(settings: Settings, model: str) -> str:
    """A model that is saved again under its old path is another model."""
    path = Path(source := dict(settings.models).get(model, model)).expanduser()
    if not path.exists():  # A folder may have a GGUF's quantization after it.
        path = path.with_name(path.name.partition(":")[0] or path.name)
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    weights = [file for file in files if file.suffix in _MODEL_FILES and file.is_file()]
    saved = [(file.name, file.stat().st_mtime_ns) for file in weights]
    return repr((source, saved, settings.codec_model))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@cache
def _results() -> TypeAdapter[PartResult]:
    return TypeAdapter(PartResult)
