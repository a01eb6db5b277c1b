"""Orpheus's language model on llama.cpp, with every generation in one batch."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import SupportsInt, cast

import numpy as np
import torch
from numpy.typing import NDArray

from speechkit.core.batcher import Batcher
from speechkit.core.errors import EngineError, describe
from speechkit.core.options import Sampling
from speechkit.core.settings import Settings
from speechkit.models.orpheus.on_llama_cpp.context import LlamaContext, TokenChunk
from speechkit.models.orpheus.on_llama_cpp.scheduler import BatchScheduler, SequenceRequest
from speechkit.models.orpheus.on_llama_cpp.speech_copy import SpeechCopy
from speechkit.models.orpheus.sampler import Draw, SlotSampler
from speechkit.models.orpheus.sizes import llama_cache_tokens
from speechkit.models.orpheus.stock_sampler import Chooser, stock_chooser
from speechkit.models.orpheus.vocabulary import START_OF_HUMAN, STOP_IDS, TOKENS_PER_SECOND

logger = logging.getLogger(__name__)

STREAMS = 8
KEPT_SEQUENCES = 32
"""Room for the voices and the interrupted generations that stay in the cache."""
MOST_STREAMS = 255 - KEPT_SEQUENCES
"""llama.cpp has 256 sequences."""


@dataclass(eq=False, kw_only=True)
class _Submission(SequenceRequest):
    draw: Draw
    stock: Chooser | None
    """The sampler that chooses the tokens off the tuned path."""
    cap: int
    generated: int = 0
    unread: list[int] = field(default_factory=list)
    is_abandoned: bool = False


class LlamaCppTokenEngine:
    """Only its thread touches llama.cpp. A step runs when some caller has no tokens to read."""

    def __init__(self, copy: SpeechCopy, settings: Settings) -> None:
        self.parallel_parts = streams = min(settings.max_streams or STREAMS, MOST_STREAMS)
        self._tuned = settings.tuned
        batch = streams + 1  # The extra permit for work that is not live.
        with ExitStack() as on_failure:
            self.context = LlamaContext(
                copy,
                batch + KEPT_SEQUENCES,
                llama_cache_tokens(settings),
                settings.llama_gpu_layers,
                torch.get_num_threads(),
                has_whole_head=not settings.tuned,
            )
            on_failure.callback(self.context.close)
            self.real_time_streams = self._measure_real_time(streams)
            on_failure.pop_all()
        self._scheduler = BatchScheduler(self.context, batch)
        self._sampler = SlotSampler(self.context.sequences, "cpu")
        self._sampled: dict[int, _Submission] = {}
        self._arrivals: deque[_Submission] = deque()
        self._failure: str | None = None
        self._reads = Batcher("llama-cpp", self._read, size=self.context.sequences)

    async def generate(
        self, prompt: Sequence[int], sampling: Sampling, priority: SupportsInt
    ) -> AsyncGenerator[Sequence[int], None]:
        generation = _Submission(
            list(prompt),
            priority,
            draw=Draw.of(sampling),
            stock=None if self._tuned else stock_chooser(sampling),
            cap=sampling.max_new_tokens,
        )
        self._arrivals.append(generation)
        try:
            await asyncio.sleep(0)  # The parts of a text join one step, so that a seed repeats.
            left = sampling.max_new_tokens
            while left:
                if tokens := await self._reads.submit(generation):
                    left = 0 if tokens[-1] in STOP_IDS else left - len(tokens)
                    yield tokens
        finally:
            generation.is_abandoned = True

    @property
    def is_dead(self) -> bool:
        return self._failure is not None

    def close(self) -> None:
        self._reads.close()
        self.context.close()

    def _read(self, readers: list[_Submission]) -> list[list[int]]:
        if self._failure is None and not any(reader.unread for reader in readers):
            try:
                self._step()
            except Exception as error:  # What the cache holds is no longer known.
                logger.exception("A step of llama.cpp failed.")
                self._failure = describe(error)
        if self._failure is not None:
            raise EngineError(f"Orpheus failed on llama.cpp: {self._failure}")
        tokens = [reader.unread for reader in readers]
        for reader in readers:
            reader.unread = []
        return tokens

    def _step(self) -> None:
        scheduler = self._scheduler
        while self._arrivals:
            scheduler.add(self._arrivals.popleft())
        for generation in cast(list[_Submission], scheduler.requests[:]):
            if generation.is_abandoned:
                scheduler.remove(generation, may_go_on=True)
        if not scheduler.requests:
            return
        requests, logits = scheduler.step()
        if not (due := cast(list[_Submission], requests)):
            return
        for generation, token in zip(due, self._choose(due, logits), strict=True):
            generation.ids.append(token)
            generation.unread.append(token)
            generation.generated += 1
            if token in STOP_IDS or generation.generated == generation.cap:
                scheduler.remove(generation, may_go_on=False)

    @torch.inference_mode()
    def _choose(self, due: list[_Submission], logits: NDArray[np.float32]) -> list[int]:
        scores = torch.from_numpy(logits)
        if not self._tuned:
            rows = zip(due, scores[:, None], strict=True)
            return [cast(Chooser, g.stock)(torch.tensor([g.ids]), row) for g, row in rows]
        indices = np.array([generation.sequence for generation in due])
        for index, generation in zip(indices.tolist(), due, strict=True):
            if self._sampled.get(index) is not generation:
                self._sampled = {i: g for i, g in self._sampled.items() if g is not generation}
                self._sampled[index] = generation
                self._sampler.start(index, generation.draw)
                self._sampler.note(index, torch.tensor(generation.ids))
        generated = np.array([generation.generated for generation in due])
        return self._sampler.choose_speech(scores, indices, generated, is_kept=True).tolist()

    def _measure_real_time(self, most: int) -> int:
        """The largest batch, of 1, 2, 4 and so on, in which each stream keeps up. It may be 0."""
        streams = 0
        while (size := min(most, 2 * streams or 1)) > streams:
            # The first step of a new size also builds its graph.
            if min(self._time_step(size) for _ in range(2)) * TOKENS_PER_SECOND > 1:
                break
            streams = size
        return streams

    def _time_step(self, size: int) -> float:
        start = time.perf_counter()
        self.context.decode([TokenChunk(index, 0, [START_OF_HUMAN], True) for index in range(size)])
        seconds = time.perf_counter() - start
        for index in range(size):
            self.context.truncate(index, 0)
        return seconds
