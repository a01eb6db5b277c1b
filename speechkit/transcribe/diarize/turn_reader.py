"""Reads a recording as windows of one speaker each."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing
from itertools import count, product
from string import ascii_uppercase
from tempfile import TemporaryFile

import numpy as np

from speechkit.audio.read.reference import read_reference
from speechkit.core.errors import InvalidRequestError
from speechkit.core.options import TranscribeOptions
from speechkit.core.protocols import SpeakerEncoder
from speechkit.core.settings import Settings
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.transcribe.diarize.clips import Clip, added_seconds, clips_of, turns_of
from speechkit.transcribe.diarize.clustering import Vectors, centres, find_speakers, unit
from speechkit.transcribe.window_reader import WindowReader
from speechkit.transcribe.windows import Window


class TurnReader:
    """No speaker is known until all has been heard, so the windows wait in a temporary file."""

    def __init__(
        self,
        reader: WindowReader,
        encoder: Callable[[], Awaitable[SpeakerEncoder]],
        options: TranscribeOptions,
        settings: Settings,
    ) -> None:
        self._reader = reader
        self._load_encoder = encoder
        self._options = options
        self._settings = settings
        self._spool = TemporaryFile()  # noqa: SIM115
        self._waiting: deque[tuple[int, list[Clip]]] = deque()
        self._names: Iterator[str] | None = None

    async def read(self) -> list[Window] | None:
        if self._names is None:
            self._names = iter(await self._name_clips())
            self._spool.seek(0)
        if not self._waiting:
            return None
        first_frame, clips = self._waiting.popleft()
        window = await asyncio.to_thread(self._load, first_frame)
        return turns_of(window, clips, [next(self._names) for _ in clips])

    def close(self) -> None:
        self._spool.close()

    async def _name_clips(self) -> list[str]:
        self._encoder = await self._load_encoder()
        known = {
            name: await self._voice(name, audio) for name, audio in self._options.known_speakers
        }
        embeddings = []
        while (windows := await self._reader.read()) is not None:
            for window in windows:
                clips, vectors = await self._embed(window)
                embeddings.append(vectors)
                self._waiting.append((window.first_frame, clips))
                await asyncio.to_thread(self._store, window)
        if not embeddings:
            return []
        vectors, wanted = np.concatenate(embeddings), self._options.speaker_count
        at_pause = np.array([clip.follows_pause for _, own in self._waiting for clip in own])
        seconds = np.concatenate([added_seconds(own) for _, own in self._waiting])
        threshold = self._encoder.same_speaker
        labels = await asyncio.to_thread(
            find_speakers, vectors, at_pause, seconds, threshold, wanted, list(known.values())
        )
        names = _names(centres(vectors, labels), labels.tolist(), known, threshold)
        found = set(names)
        if wanted not in (None, len(found)):
            self._reader.warnings.append(f"{len(found)} of {wanted} speakers could be told apart.")
        self._reader.warnings += [f"No voice matched {name!r}." for name in known.keys() - found]
        return names

    async def _embed(self, window: Window) -> tuple[list[Clip], Vectors]:
        clips = clips_of(window, self._encoder.clip_seconds)
        return clips, await self._encoder.embed([clip.samples(window) for clip in clips])

    async def _voice(self, name: str, audio: bytes) -> Vectors:
        limit, embeddings = self._settings.max_reference_seconds, []
        try:
            samples, notes = await asyncio.to_thread(read_reference, audio, RECOGNITION_RATE, limit)
            with closing(WindowReader(samples, self._settings)) as reader:
                while (windows := await reader.read()) is not None:
                    embeddings += [(await self._embed(window))[1] for window in windows]
            if not embeddings:
                raise InvalidRequestError("It holds no speech.")
        except InvalidRequestError as error:
            raise InvalidRequestError(
                f"The reference clip of {name!r} cannot be used. {error}",
                param="known_speaker_references",
                code=error.code,
            ) from None
        self._reader.warnings += [f"The reference clip of {name!r}: {note}" for note in notes]
        return unit(np.concatenate(embeddings).mean(axis=0))

    def _store(self, window: Window) -> None:
        np.save(self._spool, window.samples)
        np.save(self._spool, window.is_speech)

    def _load(self, first_frame: int) -> Window:
        return Window(first_frame, np.load(self._spool), np.load(self._spool))


def _names(
    voices: Vectors, labels: Sequence[int], known: dict[str, Vectors], threshold: float
) -> list[str]:
    """Each known name goes to the voice most like it. The rest are A, B... as they first speak."""
    names: dict[int, str] = {}
    pairs = [(float(voices[label] @ known[n]), label, n) for label in set(labels) for n in known]
    for likeness, label, name in sorted(pairs, reverse=True):
        if likeness >= threshold and label not in names and name not in names.values():
            names[label] = name
    letters = ("".join(each) for size in count(1) for each in product(ascii_uppercase, repeat=size))
    for label in labels:
        if label not in names:
            names[label] = next(letter for letter in letters if letter not in known)
    return [names[label] for label in labels]
