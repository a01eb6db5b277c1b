"""Reads a recording as windows of one speaker each."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import compress, count, product
from string import ascii_uppercase
from tempfile import TemporaryFile

import numpy as np

from speechkit.audio.read.reference import read_reference
from speechkit.core.errors import InvalidRequestError
from speechkit.core.options import TranscribeOptions
from speechkit.core.protocols import SpeakerEncoder
from speechkit.core.settings import Settings
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.transcribe.diarize.clips import Clip, clips_of, shared_seconds, turns_of
from speechkit.transcribe.diarize.clustering import Diarization, find_speakers
from speechkit.transcribe.diarize.embeddings import ClipEmbeddings, Vectors, unit_length
from speechkit.transcribe.diarize.equalizer import Equalizer
from speechkit.transcribe.window_reader import WindowReader
from speechkit.transcribe.windows import Window


class TurnReader:
    """No speaker is known until all has been read, so the windows wait in a temporary file."""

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
        self._waiting: deque[Window] = deque()
        """The windows that are in the file, without their samples."""
        self._equalizer = Equalizer()
        self._known: dict[str, Vectors] = {}
        self._turns_of: Callable[[Window], list[Window]] | None = None

    async def read(self) -> list[Window] | None:
        if self._turns_of is None:
            await self._read_all()
            # In order of first speaking. A lone channel may hold a whole meeting.
            channels = list(dict.fromkeys(window.channel for window in self._waiting))
            self._turns_of = await (
                self._by_voice() if len(channels) == 1 else self._by_channel(channels)
            )
            self._spool.seek(0)
        if not self._waiting:
            return None
        return self._turns_of(await self._load(self._waiting.popleft()))

    def close(self) -> None:
        self._spool.close()

    async def _read_all(self) -> None:
        for name, audio in self._options.known_speakers:
            self._known[name] = await self._voice(name, audio)
        while (windows := await self._reader.read()) is not None:
            for window in windows:
                if window.channel is None and not self._waiting:
                    await self._load_encoder()  # If it is missing, that is said at once.
                await asyncio.to_thread(self._equalizer.measure, window.samples)
                await asyncio.to_thread(np.save, self._spool, window.samples)
                self._waiting.append(replace(window, samples=np.empty(0, np.float32)))

    async def _by_channel(self, channels: list[int | None]) -> Callable[[Window], list[Window]]:
        voices: dict[int | None, Vectors] = {}
        if self._known:
            async for window, _, vectors in self._embedded():
                voices[window.channel] = voices.get(window.channel, 0) + vectors.sum(axis=0)
        centres = [unit_length(voice) for voice in voices.values()]
        names = dict(zip(channels, await self._name(centres, range(len(channels))), strict=True))
        if channels and self._options.speaker_count not in (None, len(channels)):
            self._reader.warnings.append(
                f"speaker_count is {self._options.speaker_count}, but {len(channels)} channels "
                "hold speech, and each was taken for one speaker. To tell speakers apart by "
                "voice, set channels to mix."
            )
        return lambda window: [replace(window, speaker=names[window.channel])]

    async def _by_voice(self) -> Callable[[Window], list[Window]]:
        clips_left: deque[list[Clip]] = deque()
        parts = []
        async for _, clips, vectors in self._embedded():
            clips_left.append(clips)
            parts.append(vectors)
        seconds = np.concatenate([shared_seconds(own) for own in clips_left])
        at_pause = np.array([clip.follows_pause for own in clips_left for clip in own])
        is_call = self._equalizer.is_by_telephone
        embeddings = ClipEmbeddings(np.concatenate(parts), seconds, at_pause, is_call)
        wanted = self._options.speaker_count
        width = embeddings.vectors.shape[1]
        known = np.array([*self._known.values()], np.float32).reshape(-1, width)
        limits = (await self._load_encoder()).thresholds
        speakers = await asyncio.to_thread(find_speakers, embeddings, limits, wanted, known)
        self._reader.warnings += _count_warnings(speakers, wanted)
        names = iter(await self._name(list(speakers.centres), speakers.labels.tolist()))

        def turns(window: Window) -> list[Window]:
            clips = clips_left.popleft()
            return turns_of(window, clips, [next(names) for _ in clips])

        return turns

    async def _name(self, voices: Sequence[Vectors], labels: Sequence[int]) -> list[str]:
        threshold = 1.0
        if self._known:  # Channels alone need no encoder.
            threshold = (await self._load_encoder()).thresholds.same_speaker_cosine
        names = _names(voices, labels, self._known, threshold)
        missing = [name for name in self._known if name not in names]
        self._reader.warnings += [f"No voice matched {name!r}." for name in missing]
        return names

    async def _embedded(self) -> AsyncIterator[tuple[Window, list[Clip], Vectors]]:
        self._spool.seek(0)
        for waiting in self._waiting:
            window = await self._load(waiting)
            yield window, *await self._embed(window, self._equalizer)

    async def _embed(self, window: Window, equalizer: Equalizer) -> tuple[list[Clip], Vectors]:
        encoder = await self._load_encoder()
        clips = clips_of(window, encoder.thresholds)
        samples = await asyncio.to_thread(equalizer.equalized, window.samples)
        return clips, await encoder.embed([clip.cut_from(samples) for clip in clips])

    async def _voice(self, name: str, audio: bytes) -> Vectors:
        limit, embeddings = self._settings.max_reference_seconds, []
        await self._load_encoder()  # Its absence is no fault of the clip's.
        try:
            samples, notes = await asyncio.to_thread(read_reference, audio, RECOGNITION_RATE, limit)
            await asyncio.to_thread((own := Equalizer()).measure, samples)
            with closing(WindowReader(samples, self._settings)) as reader:
                while (windows := await reader.read()) is not None:
                    embeddings += [(await self._embed(window, own))[1] for window in windows]
            if not embeddings:
                raise InvalidRequestError("It holds no speech.")
        except InvalidRequestError as error:
            raise InvalidRequestError(
                f"The reference clip of {name!r} cannot be used. {error}",
                param="known_speaker_references",
                code=error.code,
            ) from None
        self._reader.warnings += [f"The reference clip of {name!r}: {note}" for note in notes]
        return unit_length(np.concatenate(embeddings).mean(axis=0))

    async def _load(self, window: Window) -> Window:
        return replace(window, samples=await asyncio.to_thread(np.load, self._spool))


def speaker_letters() -> Iterator[str]:
    """The names for unknown speakers: A to Z, then AA and so on."""
    return ("".join(each) for size in count(1) for each in product(ascii_uppercase, repeat=size))


def _count_warnings(speakers: Diarization, wanted: int | None) -> list[str]:
    found = len(speakers.centres)
    if wanted not in (None, found):
        return [f"{found} of {wanted} speakers could be told apart."]
    others = [*compress((found - 1, found + 1), (speakers.may_be_fewer, speakers.may_be_more))]
    if not others:
        return []
    return [
        f"The number of speakers is doubtful: it was taken to be {found}, but may be "
        f"{' or '.join(map(str, others))}. Give speaker_count if you know it."
    ]


def _names(
    voices: Sequence[Vectors], labels: Sequence[int], known: dict[str, Vectors], threshold: float
) -> list[str]:
    """Each known name goes to the voice most like it. The rest are A, B... as they first speak."""
    names: dict[int, str] = {}
    pairs = [(float(voices[label] @ known[n]), label, n) for label in set(labels) for n in known]
    for similarity, label, name in sorted(pairs, reverse=True):
        if similarity >= threshold and label not in names and name not in names.values():
            names[label] = name
    letters = (letter for letter in speaker_letters() if letter not in known)
    for label in labels:
        if label not in names:
            names[label] = next(letters)
    return [names[label] for label in labels]
