"""Orpheus's language model on vLLM."""

import copy
import math
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any, Self, SupportsInt

from speechkit.core.options import Sampling
from speechkit.core.priority import NEXT
from speechkit.core.settings import Settings
from speechkit.models.lora.adapter import Adapter
from speechkit.models.vllm.engine import (
    EmbeddedEngine,
    EngineOwner,
    device_arguments,
    prepare_environment,
)
from speechkit.models.vllm.lora import LoraRequests

GRAPH_STEP = 16
"""vLLM pads a batch to a multiple of 8 or 16, and 0.19 has no full graph past `max_num_seqs`."""
LARGEST_DEFAULT_GRAPH = 512
"""Unless told otherwise, vLLM records no CUDA graph for a larger batch."""


class VllmTokenEngine(EngineOwner):
    def __init__(
        self,
        folder: Path,
        dtype: str,
        gpu_share: float | None,
        settings: Settings,
        batch: int,
        adapters: Sequence[Adapter] = (),
    ) -> None:
        self.parallel_parts = 16 if gpu_share is None else 32
        prepare_environment()
        from speechkit.models.orpheus.on_vllm.params import slot_params, stock_params

        if gpu_share is not None:
            batch = GRAPH_STEP * math.ceil(batch / GRAPH_STEP)
        batch = min(batch, settings.vllm_args.get("max_num_batched_tokens") or batch)
        arguments: dict[str, Any] = {
            "model": str(folder),
            "dtype": dtype,
            "max_model_len": settings.max_model_len,
            "max_num_seqs": batch,
            "enable_prefix_caching": True,
            "skip_tokenizer_init": True,
            **device_arguments(gpu_share),
        }
        if gpu_share is not None and batch > LARGEST_DEFAULT_GRAPH:
            arguments["compilation_config"] = {"max_cudagraph_capture_size": batch}
        arguments |= settings.vllm_args
        self._loras = LoraRequests(adapters, arguments, on_gpu=gpu_share is not None)
        self._adapter: str | None = None
        arguments |= self._loras.arguments
        self.batch: int = arguments["max_num_seqs"] or batch
        environment: dict[str, str] = {}
        if settings.tuned:
            from speechkit.models.orpheus.on_vllm.tuning import tuned

            arguments, environment = tuned(arguments, on_gpu=gpu_share is not None)
        self._params = slot_params if settings.tuned else stock_params
        self.engine = EmbeddedEngine(arguments, environment)

    def adapted(self, name: str | None) -> Self:
        view = copy.copy(self)
        view._adapter = name
        return view

    async def generate(
        self, prompt: Sequence[int], sampling: Sampling, priority: SupportsInt
    ) -> AsyncGenerator[Sequence[int], None]:
        # With a type, vLLM takes it as rendered, and spares it a hop to a thread.
        request = {"type": "token", "prompt_token_ids": list(prompt)}
        params = self._params(sampling)
        # vLLM cannot be told when a part becomes live. Short of cache it evicts the lowest in rank,
        # and among equals the newest, and a part that has become live is among the oldest.
        rank = min(int(priority), NEXT)
        lora = await self._loras.request(self.engine, self._adapter)
        async with aclosing(self.engine.generate(request, params, rank, lora)) as outputs:
            async for output in outputs:
                yield output.token_ids

    @property
    def cache_tokens(self) -> int:
        """How many tokens the cache holds, as vLLM sized it."""
        cache = self.engine.llm.vllm_config.cache_config
        return int(cache.num_gpu_blocks * cache.block_size)
