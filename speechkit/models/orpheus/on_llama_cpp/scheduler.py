"""Continuous batching: each step has a token of every running generation, and some of a prompt."""

from dataclasses import dataclass
from typing import SupportsInt

import numpy as np
from numpy.typing import NDArray

from speechkit.core.errors import EngineError
from speechkit.models.orpheus.on_llama_cpp.context import CacheFullError, LlamaContext, TokenChunk
from speechkit.models.orpheus.on_llama_cpp.prefix_cache import PrefixCache
from speechkit.models.orpheus.prompts import voice_length


@dataclass(eq=False)
class SequenceRequest:
    ids: list[int]
    """The prompt, and then what has been generated."""
    priority: SupportsInt
    """A lower one goes first, by its value at each step. Among equals, the older does."""
    sequence: int | None = None
    """The id of the request's sequence in the cache, while it runs."""


class BatchScheduler:
    def __init__(self, context: LlamaContext, batch: int) -> None:
        self.requests: list[SequenceRequest] = []
        self._context = context
        self._cache = PrefixCache(context)
        self._batch = self._fitting = batch

    def add(self, request: SequenceRequest) -> None:
        self.requests.append(request)

    def remove(self, request: SequenceRequest, may_go_on: bool) -> None:
        self.requests.remove(request)
        self._fitting = min(self._fitting + 1, self._batch) if self.requests else self._batch
        if may_go_on:
            self._pause(request)
        elif request.sequence is not None:
            self._cache.finish(request.sequence)

    def step(self) -> tuple[list[SequenceRequest], NDArray[np.float32]]:
        """The requests whose next token is due, and their logits. The caller appends the token."""
        while True:
            plan = self._plan()
            try:
                logits = self._context.decode(list(plan.values()))
                break
            except CacheFullError:
                self._make_room()
        for chunk in plan.values():
            self._cache.held[chunk.sequence] += chunk.ids
        return [request for request, chunk in plan.items() if chunk.wants_logits], logits

    def _plan(self) -> dict[SequenceRequest, TokenChunk]:
        ranked = sorted(self.requests, key=lambda request: int(request.priority))
        for request in ranked[self._fitting :]:
            self._pause(request)
        plan: dict[SequenceRequest, TokenChunk] = {}
        room, voices_being_read = self._context.prompt_tokens, []
        for request in ranked[: self._fitting]:
            if request.sequence is None:
                request.sequence = self._cache.take()
            sequence, ids = request.sequence, request.ids
            if len(ids) - len(self._cache.held[sequence]) > 1:
                if not room:
                    continue
                self._cache.catch_up(sequence, ids)
            start, stop = len(self._cache.held[sequence]), len(ids)
            if stop - start > 1:
                if start < len(voice := ids[: voice_length(ids)]):
                    if voice in voices_being_read:
                        continue
                    voices_being_read.append(voice)
                    stop = len(voice)
                stop = min(stop, start + room)
                room -= stop - start
            plan[request] = TokenChunk(
                sequence, start, ids[start:stop], wants_logits=stop == len(ids)
            )
        return plan

    def _make_room(self) -> None:
        """What is only kept goes first. Then the last in rank waits, and is read again later."""
        if self._cache.evict():
            return
        if (running := min(self._fitting, len(self.requests))) == 1:
            raise EngineError("One generation has outgrown llama.cpp's whole cache.")
        self._fitting = running - 1

    def _pause(self, request: SequenceRequest) -> None:
        if request.sequence is not None:
            self._cache.interrupt(request.sequence)
            request.sequence = None
