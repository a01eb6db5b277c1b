"""Change the speed of a stream without changing its pitch."""

import math

import av
import av.filter
import numpy as np

from speechkit.core.speech import Samples

_BLOCK_SECONDS = 0.01
_ENDING_SECONDS = 0.02
_CROSSFADE_SECONDS = 0.005
_CONTEXT_SECONDS = 0.1


class Tempo:
    """Makes `round(n / speed)` samples of `n`, the same ones however the input is chunked."""

    def __init__(self, speed: float, sample_rate: int) -> None:
        self._speed = speed
        self._rate = sample_rate
        self._block = self._count(_BLOCK_SECONDS)
        self._restart()

    def _restart(self) -> None:
        self._graph: av.filter.Graph | None = None
        self._waiting: Samples = np.zeros(0, np.float32)  # Input short of a block.
        self._recent: Samples = np.zeros(0, np.float32)  # The end of the input so far.
        self._held: Samples = np.zeros(0, np.float32)  # Output not yet given.
        self._taken = self._given = 0

    def push(self, samples: Samples) -> Samples:
        if self._speed == 1:
            return samples
        samples = np.asarray(samples, dtype=np.float32)
        self._taken += len(samples)
        context = self._count(_CONTEXT_SECONDS)
        self._recent = np.concatenate([self._recent, samples[-context:]])[-context:]
        self._stretch(samples)
        # `flush` rewrites the ending, so that much stays behind.
        ready, self._held = np.split(
            self._held, [max(0, self._owed() - self._count(_ENDING_SECONDS))]
        )
        self._given += len(ready)
        return ready

    def flush(self) -> Samples:
        """The rest of the sound. A later `push` starts a new stream."""
        owed = self._owed()
        while len(self._held) < owed:
            # The filter needs input past the end. Silence there would leak in as a gap.
            self._stretch(np.concatenate([self._recent[::-1], self._recent] * self._repeats()))
        tail = self._with_true_ending(self._held[:owed])
        self._restart()
        return tail

    def _count(self, seconds: float) -> int:
        return math.ceil(seconds * self._rate)

    def _owed(self) -> int:
        return round(self._taken / self._speed) - self._given

    def _repeats(self) -> int:
        return math.ceil(self._block / len(self._recent))

    def _stretch(self, samples: Samples) -> None:
        """Feed the filter in blocks of one size, so that the caller's chunks leave no trace."""
        if self._graph is None:
            self._graph = _atempo_graph(self._speed, self._rate)
        samples = np.concatenate([self._waiting, samples])
        whole = len(samples) - len(samples) % self._block
        pieces = [self._held]
        for block in samples[:whole].reshape(-1, 1, self._block):
            frame = av.AudioFrame.from_ndarray(block, format="flt", layout="mono")
            frame.sample_rate = self._rate
            self._graph.push(frame)
            pieces += _drain(self._graph)
        self._waiting = samples[whole:]
        self._held = np.concatenate(pieces)

    def _with_true_ending(self, tail: Samples) -> Samples:
        """End as the input does: the filter shifts sound a little, at times past the end."""
        length = min(len(tail), len(self._recent), self._count(_ENDING_SECONDS))
        if not length:
            return tail
        fade = min(length // 2, self._count(_CROSSFADE_SECONDS))
        share = np.minimum(np.arange(1, length + 1) / (fade + 1), 1)
        tail[-length:] = (1 - share) * tail[-length:] + share * self._recent[-length:]
        return tail


def _atempo_graph(speed: float, sample_rate: int) -> av.filter.Graph:
    # One atempo refuses a factor under 0.5, and skips input at one over 2.
    factors = [speed] if 0.5 <= speed <= 2 else [math.sqrt(speed)] * 2
    graph = av.filter.Graph()
    graph.threads = 1  # Others would idle until the garbage collector frees the graph.
    graph.link_nodes(
        graph.add_abuffer(sample_rate=sample_rate, format="flt", layout="mono"),
        *(graph.add("atempo", str(factor)) for factor in factors),
        graph.add("abuffersink"),
    ).configure()
    return graph


def _drain(graph: av.filter.Graph) -> list[Samples]:
    pieces: list[Samples] = []
    while True:
        try:
            frame = graph.pull()
        except BlockingIOError:
            return pieces
        assert isinstance(frame, av.AudioFrame)
        pieces.append(np.asarray(frame.to_ndarray()[0], dtype=np.float32))


def change_speed(samples: Samples, speed: float, sample_rate: int) -> Samples:
    """The whole of these samples at another speed."""
    tempo = Tempo(speed, sample_rate)
    return np.concatenate([tempo.push(samples), tempo.flush()])
