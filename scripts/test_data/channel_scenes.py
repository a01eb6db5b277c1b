"""Calls and ordinary stereo, made from mono speech at 16 kHz, for testing how channels are read."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import av
import numpy as np
import soundfile

from speechkit.audio.resample import resample
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE


@dataclass(frozen=True)
class Scene:
    file: bytes
    parties: Sequence[Samples] = ()
    """What each channel's own speaker says. There are none if it should be heard once."""


class Stage:
    """Levels, delays, rooms and the order of the clips are drawn from the seed."""

    def __init__(self, clips: Sequence[Samples], music: Sequence[Samples], seed: int) -> None:
        self._clips, self._music = clips, music
        self.random = np.random.default_rng(seed)

    def gain(self, least_db: float, most_db: float) -> float:
        return float(10 ** (self.random.uniform(least_db, most_db) / 20))

    def talk(self, parties: int = 2, overlap: float = 0, turns: int = 4) -> list[Samples]:
        """Each turn starts when all but `overlap` of the one before has been said."""
        order = self.random.permutation(len(self._clips))[:turns].tolist()
        tracks = np.zeros((parties, sum(len(self._clips[i]) + RATE for i in order)), np.float32)
        start, ends = RATE // 2, [0] * parties
        for turn, clip in enumerate(self._clips[i] for i in order):
            start = max(start, ends[turn % parties])
            ends[turn % parties] = start + len(clip)
            tracks[turn % parties, start : start + len(clip)] = 0.05 * clip / clip.std()
            start += int((1 - overlap) * (len(clip) + 0.3 * RATE))
        return [track[: max(ends) + RATE // 2] * self.gain(-6, 3) for track in tracks]

    def monologue(self) -> Samples:
        return self.talk(1)[0]

    def room(self, sound: Samples, latest: float, echo_db: tuple[float, float]) -> Samples:
        """The sound after a delay, with reverberation that lasts 0.2 to 0.7 s."""
        times = np.arange(int(self.random.uniform(0.2, 0.7) * RATE))
        response = self.random.normal(size=len(times)) * 1000.0 ** -(times / len(times))
        response *= self.gain(*echo_db) / np.linalg.norm(response)
        response[0] = 1
        response = np.pad(response, (int(self.random.uniform(0, latest) * RATE), 0))
        size = 1 << (len(sound) + len(response)).bit_length()
        product = np.fft.rfft(sound, size) * np.fft.rfft(response / np.linalg.norm(response), size)
        return np.fft.irfft(product)[: len(sound)].astype(np.float32)

    def music(self, length: int, level_db: tuple[float, float]) -> Samples:
        """Two rows, at a level above the speech's."""
        piece = self._music[int(self.random.integers(len(self._music)))]
        rows = np.roll(piece, self.random.integers(len(piece)), axis=0).T
        looped = np.array([np.resize(row, length) for row in rows])
        return np.asarray(looped * 0.04 / looped.std() * self.gain(*level_db), np.float32)

    def hiss(self, length: int, level_db: tuple[float, float] = (-55, -35)) -> Samples:
        return self.random.normal(0, 0.04 * self.gain(*level_db), length).astype(np.float32)

    def file(self, channels: Sequence[Samples], codec: str = "pcm") -> bytes:
        frames = np.column_stack([each + self.hiss(len(each)) for each in channels]).clip(-1, 1)
        buffer = io.BytesIO()
        if codec == "pcm":
            soundfile.write(buffer, frames, RATE, format="WAV")
        elif codec == "mu-law":
            narrow = np.column_stack([resample(each, RATE, 8000) for each in frames.T])
            soundfile.write(buffer, narrow.clip(-1, 1), 8000, "ULAW", format="WAV")
        else:
            with av.open(buffer, "w", format="matroska") as container:
                stream = container.add_stream(codec, RATE, layout="stereo")
                assert isinstance(stream, av.AudioStream)
                stream.bit_rate = 24_000
                frame = av.AudioFrame.from_ndarray(frames.reshape(1, -1), "flt", "stereo")
                frame.sample_rate, frame.pts = RATE, 0
                container.mux(stream.encode(frame) + stream.encode(None))
        return buffer.getvalue()

    def call(self, parties: list[Samples], codec: str = "pcm", delay: float | None = None) -> Scene:
        """With a `delay`, each party is also in the other channels, 12 to 30 dB down."""
        channels = [party.copy() for party in parties]
        for party, own in zip(parties, channels, strict=True):
            for channel in (each for each in channels if each is not own and delay is not None):
                channel += self.room(party, delay or 0, (-20, 0)) * self.gain(-30, -12)
        return Scene(self.file(channels, codec), parties)


def _late(stage: Stage) -> Scene:
    first, second = stage.talk(turns=2, overlap=0.5)
    before = np.tile(stage.monologue(), 4)
    return stage.call([np.concatenate([before, first]), np.pad(second, (len(before), 0))])


def _panned(stage: Stage) -> Scene:
    voice = stage.monologue()
    return Scene(stage.file([voice, voice * stage.gain(-20, 0)], "libmp3lame"))


def _spaced(stage: Stage, talkers: int) -> Scene:
    voices = stage.talk(talkers)
    heard = [[stage.room(v, 0.01, (-10, 6)) * stage.gain(-4, 0) for v in voices] for _ in "LR"]
    return Scene(stage.file([np.sum(each, axis=0) for each in heard]))


def _over_music(stage: Stage, pan_db: float, is_wide: bool) -> Scene:
    voice = stage.monologue()
    left, right = stage.music(len(voice), (-18, 0))
    if is_wide:
        right = stage.music(len(voice), (-18, 0))[1]
    return Scene(stage.file([voice + left, voice * stage.gain(pan_db, 0) + right]))


def _beside(stage: Stage, other: Callable[[int], Samples]) -> Scene:
    voice = stage.monologue()
    return Scene(stage.file([voice, other(len(voice))]))


def _surround(stage: Stage) -> Scene:
    voice = stage.monologue()
    front = stage.music(len(voice), (-15, 0)) + stage.room(voice, 0.02, (0, 10)) * 0.15
    return Scene(stage.file([*front, voice, 0 * voice, *stage.music(len(voice), (-25, -10))]))


CALLS: dict[str, Callable[[Stage], Scene]] = {
    "taking turns": lambda s: s.call(s.talk()),
    "both at once": lambda s: s.call(s.talk(overlap=1, turns=2)),
    "crosstalk": lambda s: s.call(s.talk(overlap=0.3), delay=0.005),
    "echo, in mu-law": lambda s: s.call(s.talk(overlap=0.3), "mu-law", delay=0.5),
    "MP3": lambda s: s.call(s.talk(overlap=0.3), "libmp3lame"),
    "Opus": lambda s: s.call(s.talk(overlap=0.3), "libopus"),
    "a late second party": _late,
    "three parties": lambda s: s.call(s.talk(3, overlap=0.3), delay=0.01),
}
ORDINARY: dict[str, Callable[[Stage], Scene]] = {
    "identical": lambda s: Scene(s.file([s.monologue()] * 2)),
    "panned": _panned,
    "spaced microphones": lambda s: _spaced(s, 1),
    "spaced microphones, two people": lambda s: _spaced(s, 2),
    "over music": lambda s: _over_music(s, 0, is_wide=False),
    "panned, over unrelated music on each side": lambda s: _over_music(s, -12, is_wide=True),
    "noise on the other side": lambda s: _beside(s, lambda n: s.hiss(n, (-40, 0))),
    "music on the other side": lambda s: _beside(s, lambda n: s.music(n, (-15, 0))[0]),
    "5.1": _surround,
}
