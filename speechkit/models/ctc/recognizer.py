"""Recognizes a window with any CTC network."""

import asyncio
import statistics
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.resample import resample
from speechkit.core.batcher import Batcher
from speechkit.core.errors import UnsupportedError
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import Recognizer
from speechkit.core.settings import variable
from speechkit.core.speech import Samples
from speechkit.core.tasks import gather_or_cancel
from speechkit.core.thresholds import LanguageThresholds
from speechkit.core.transcript import RECOGNITION_RATE, Abilities, Recognition
from speechkit.models.ctc.checkpoint import LanguageHead
from speechkit.models.ctc.chunks import chunk_spans
from speechkit.models.ctc.decoding import BestPath, decode, join_paths

WINDOW_SECONDS = 60.0
"""A long window nearly always has a pause to end in, and cuts within it lose no word."""
LEAD_IN_SECONDS = 0.24
"""wav2vec2 often drops a first word that starts at once, as synthesized speech and a turn do."""
ABRUPT_LEVEL_RATIO = 0.4
"""Audio starts abruptly if its first LEAD_IN_SECONDS have this share of its whole level."""
SHORTEST_SECONDS = 0.1
LOADED_ADAPTERS = 16
"""Each of MMS-1B's takes 9 MB."""
LEAST_PROBABILITY = 1e-9
CONFIDENCE_POWER = 2
"""A letter's probability ignores whether it makes a word, so it is higher than that of Whisper's
tokens. This power, chosen on wav2vec2-base, fits it to the tasks' thresholds."""
LANGUAGE_THRESHOLDS = LanguageThresholds(nonsense_confidence=0.3)
"""Chosen on wav2vec2-base to spare accented speech, and scored by scripts/accuracy/ctc.py."""


class CtcNetwork(Protocol):
    batch_size: int
    workers: int
    """How many threads may run it at once."""

    def run(self, features: Sequence[NDArray[np.float32]], head: LanguageHead) -> list[BestPath]:
        """Each input's path, which the other inputs do not change."""


@dataclass(frozen=True)
class CtcModel:
    network: CtcNetwork
    features: Callable[[Samples], NDArray[np.float32]]
    sample_rate: int
    frame_samples: int
    languages: tuple[str, ...]
    """The languages that it was made for, if it says."""
    is_language_specific: bool
    """Whether each language has a head of its own."""
    read_head: Callable[[str | None], LanguageHead]
    takes_lead_in: bool
    """Whether silence is put before audio that starts abruptly."""


class CtcRecognizer(Recognizer):
    def __init__(self, model: CtcModel) -> None:
        self._model, network, languages = model, model.network, model.languages
        self._only_head = None if model.is_language_specific else model.read_head(None)
        self._heads = OrderedDict[str, Future[LanguageHead]]()
        self._only_language = languages[0] if len(languages) == 1 else None
        is_open = self._only_head and self._only_head.vocabulary.is_omnilingual
        self.abilities = Abilities(
            "CTC",
            None if is_open else languages or None,
            trusted_languages=languages,
            word_times=True,
            window_seconds=WINDOW_SECONDS,
            language_thresholds=LANGUAGE_THRESHOLDS,
        )
        self.free_windows = network.batch_size
        self.parallel_windows = max(2, network.batch_size)
        self._chunks = Batcher("ctc", self._run, network.batch_size, network.workers)
        # An adapter's download has a thread of its own, so it holds up no other language.
        self._reader = ThreadPoolExecutor(LOADED_ADAPTERS, "speechkit-ctc-adapters")

    async def recognize(
        self, samples: Samples, options: TranscribeOptions, priority: Priority
    ) -> Recognition:
        model, language = self._model, options.language or self._only_language
        # A network writes letters for any constant, since its input is scaled up.
        if len(samples) < SHORTEST_SECONDS * RECOGNITION_RATE or np.ptp(samples) == 0:
            return Recognition((), language)
        head = await self._language_head(language)
        step, frame_seconds = model.frame_samples, model.frame_samples / model.sample_rate
        opening = samples[: round(LEAD_IN_SECONDS * RECOGNITION_RATE)]
        is_abrupt = model.takes_lead_in and opening.std() > ABRUPT_LEVEL_RATIO * samples.std()
        lead = round(LEAD_IN_SECONDS / frame_seconds) if is_abrupt else 0
        samples = np.pad(resample(samples, RECOGNITION_RATE, model.sample_rate), (lead * step, 0))
        spans = chunk_spans(samples, step, frame_seconds)
        paths = await gather_or_cancel(
            self._chunks.submit((samples[first * step : end * step], head), priority.value, head)
            for first, end in spans
        )
        path = join_paths(paths, [first for first, _ in spans])
        segments = decode(path, head.vocabulary, frame_seconds, lead)
        scores = [max(w.probability or 0, LEAST_PROBABILITY) for s in segments for w in s.words]
        if not options.word_times:
            segments = [replace(segment, words=()) for segment in segments]
        confidence = statistics.geometric_mean(scores) ** CONFIDENCE_POWER if scores else None
        return Recognition(tuple(segments), language, confidence=confidence)

    def close(self) -> None:
        self._reader.shutdown(wait=False)
        self._chunks.close()

    async def _language_head(self, language: str | None) -> LanguageHead:
        if self._only_head:
            return self._only_head
        if language is None:
            raise UnsupportedError(
                f"This model has an adapter for each of {len(self._model.languages)} languages, "
                "and cannot tell which is spoken. Give one language, or set "
                f"{variable('asr_languages')} to one. In {variable('models')}, it gets the "
                "languages that the default recognizer detects.",
                param="language",
            )
        reading = self._heads.pop(language, None)
        if reading is None or (reading.done() and reading.exception()):
            reading = self._reader.submit(self._model.read_head, language)
        self._heads[language] = reading
        if len(self._heads) > LOADED_ADAPTERS:
            self._heads.popitem(last=False)
        return await asyncio.shield(asyncio.wrap_future(reading))  # Other callers may share it.

    def _run(self, chunks: list[tuple[Samples, LanguageHead]]) -> list[BestPath]:
        features = [self._model.features(samples) for samples, _ in chunks]
        return self._model.network.run(features, chunks[0][1])
