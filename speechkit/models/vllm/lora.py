"""The adapters of one vLLM engine: the arguments that they need, and each one's LoRARequest."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from speechkit.core.errors import EngineError, SetupError
from speechkit.models.checkpoints.files import MERGE_ADVICE
from speechkit.models.lora import slots
from speechkit.models.lora.adapter import Adapter
from speechkit.models.lora.restate import restated, restated_as_nothing
from speechkit.models.vllm.engine import EmbeddedEngine, prepare_environment

RESERVED = (
    "enable_lora", "lora_target_modules", "max_cpu_loras", "lora_dtype", "default_mm_loras",
    "enable_tower_connector_lora",
)  # fmt: skip
"""Arguments that a user may not set: they could drop a part of an adapter, or stop the engine."""


class LoraRequests:
    def __init__(
        self, adapters: Sequence[Adapter], arguments: Mapping[str, Any], on_gpu: bool
    ) -> None:
        """`arguments` are the engine's others. Without adapters, none is added to them."""
        self.arguments: dict[str, Any] = {}
        self._requests: dict[str | None, Any] = dict.fromkeys([None, *(a.name for a in adapters)])
        self._unloaded: list[Any] = []
        self._failures: dict[Any, str] = {}
        self._loading = asyncio.Lock()
        slotted = {a.name: each for a in adapters if (each := slots.on_tokens(a.updates))}
        if not slotted:
            return
        _check(arguments, on_gpu)
        updates = [*slotted.values()]
        rank = slots.slot_rank(updates, arguments)
        folders: dict[str | None, Any] = {name: restated(each) for name, each in slotted.items()}
        if not on_gpu:
            # In a mixed batch, vLLM's CPU kernels give the last slot to rows that have no adapter.
            folders = dict.fromkeys(self._requests, restated_as_nothing(updates[0])) | folders
        distinct = [*dict.fromkeys(folders.values())]
        count = slots.slot_count(len(distinct), arguments)
        self.arguments = {
            "enable_lora": True,
            "max_loras": count,
            "max_cpu_loras": max(count, len(distinct)),  # So none is ever read a second time.
            "max_lora_rank": rank,
            # Naming them also leaves the embedding and the head as they are, for the tuned path.
            "lora_target_modules": slots.target_layers(updates),
        }
        prepare_environment()
        from vllm.lora.request import LoRARequest

        # The prefix cache is keyed by the name. vLLM warms up with the ids up to `count`.
        self._unloaded = [
            LoRARequest(folder.name, number, str(folder))
            for number, folder in enumerate(distinct, count + 1)
        ]
        for name, folder in folders.items():
            self._requests[name] = self._unloaded[distinct.index(folder)]

    async def request(self, engine: EmbeddedEngine, name: str | None) -> Any:
        """What makes vLLM use this adapter, or None for the model as it is."""
        if self._unloaded:
            await self._load_all(engine)
        if (request := self._requests[name]) in self._failures:
            raise EngineError(f"{name or 'The base model'}: {self._failures[request]}")
        return request

    async def _load_all(self, engine: EmbeddedEngine) -> None:
        """Loads all adapters first: loading moves slots, and 0.19 may not tell a running batch.

        It cannot be done at the start, since vLLM binds itself to the first loop that calls it.
        """
        async with self._loading:
            while self._unloaded:
                try:
                    await engine.add_lora(self._unloaded[-1])
                except EngineError as error:
                    self._failures[self._unloaded[-1]] = str(error)
                self._unloaded.pop()


def _check(arguments: Mapping[str, Any], on_gpu: bool) -> None:
    for name in RESERVED:
        if name in arguments and (name, arguments[name]) != ("enable_lora", True):
            raise SetupError(f"speechkit sets vLLM's {name} for its adapters. Leave it out.")
    if on_gpu and arguments["dtype"] in ("float32", "float"):
        raise SetupError(
            "vLLM's GPU kernels apply adapters only in 16 bits, and this model runs in float32. "
            "Use a card that has bfloat16, or float16 as the dtype, or do without adapters. "
            f"{MERGE_ADVICE}"
        )
