"""Several engine processes on one card, for a card that one process cannot keep busy."""

import copy
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import ExitStack, aclosing
from typing import Self, SupportsInt

from speechkit.core.options import Sampling
from speechkit.models.orpheus.on_vllm.token_engine import VllmTokenEngine


class EngineGroup:
    """Gives each generation to the engine that has the fewest."""

    def __init__(self, start: Callable[[], VllmTokenEngine], count: int) -> None:
        self.engines: list[VllmTokenEngine] = []
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            for _ in range(count):  # In turn, since each measures the free memory.
                self.engines.append(start())
            on_failure.pop_all()
        self.parallel_parts = self.engines[0].parallel_parts
        self.batch = sum(engine.batch for engine in self.engines)
        self._running = [0] * count

    def adapted(self, name: str | None) -> Self:
        view = copy.copy(self)
        view.engines = [engine.adapted(name) for engine in self.engines]
        return view

    async def generate(
        self, prompt: Sequence[int], sampling: Sampling, priority: SupportsInt
    ) -> AsyncGenerator[Sequence[int], None]:
        index = self._running.index(min(self._running))
        self._running[index] += 1
        try:
            async with aclosing(self.engines[index].generate(prompt, sampling, priority)) as source:
                async for tokens in source:
                    yield tokens
        finally:
            self._running[index] -= 1

    @property
    def cache_tokens(self) -> int:
        """The tokens of cache that an even spread over the engines can use."""
        return len(self.engines) * min(engine.cache_tokens for engine in self.engines)

    @property
    def is_dead(self) -> bool:
        return any(engine.is_dead for engine in self.engines)

    def close(self) -> None:
        for engine in self.engines:
            engine.close()
