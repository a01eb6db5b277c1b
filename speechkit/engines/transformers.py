"""Orpheus's language model on plain transformers, for where vLLM is not installed."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from speechkit.core.batcher import Batcher
from speechkit.core.speech import Sampling
from speechkit.orpheus.grammar import FrameGrammar
from speechkit.orpheus.vocabulary import STOP_IDS

MAX_SEQUENCES = 8
"""Each running sequence holds a cache of its own."""
GREEDY_BELOW = 1e-5


@dataclass
class _Sequence:
    ids: list[int]
    prompt_length: int
    processors: Any
    random: torch.Generator | None
    cache: Any = None


class TransformersTokenEngine:
    """Sequences take turns, a token at a time. Nothing is batched."""

    parallel_parts = 1

    def __init__(self, folder: Path, dtype: str, device: str, tuned: bool) -> None:
        model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
        self._model = model.to(device).eval()
        self._device = device
        self._grammar = FrameGrammar("cpu") if tuned else None
        self._room = asyncio.Semaphore(MAX_SEQUENCES)
        self._steps = Batcher("transformers", self._step)

    async def generate(
        self, prompt: Sequence[int], sampling: Sampling, priority: int
    ) -> AsyncGenerator[Sequence[int], None]:
        sequence = _Sequence(list(prompt), len(prompt), _processors(sampling), _random(sampling))
        async with self._room:
            for _ in range(sampling.max_new_tokens):
                token = await self._steps.submit(sequence, priority)
                yield [token]
                if token in STOP_IDS:
                    return

    def close(self) -> None:
        self._steps.close()

    @torch.inference_mode()
    def _step(self, sequences: list[_Sequence]) -> list[int]:
        (sequence,) = sequences
        ids = torch.tensor([sequence.ids])
        new = ids if sequence.cache is None else ids[:, -1:]
        output = self._model(
            new.to(self._device), past_key_values=sequence.cache, use_cache=True, logits_to_keep=1
        )
        sequence.cache = output.past_key_values
        logits = output.logits[:, -1].float().cpu()
        if self._grammar is not None:
            self._grammar.apply(logits, torch.tensor([len(sequence.ids) - sequence.prompt_length]))
        logits = sequence.processors(ids, logits)[0]
        if sequence.random is None:
            token = int(logits.argmax())
        else:
            token = int(torch.multinomial(logits.softmax(0), 1, generator=sequence.random))
        sequence.ids.append(token)
        return [token]


def _processors(sampling: Sampling) -> Any:
    steps = [transformers.RepetitionPenaltyLogitsProcessor(float(sampling.repetition_penalty))]
    if sampling.temperature >= GREEDY_BELOW:
        steps.append(transformers.TemperatureLogitsWarper(float(sampling.temperature)))
        if sampling.top_k > 0:
            steps.append(transformers.TopKLogitsWarper(sampling.top_k))
        steps.append(transformers.TopPLogitsWarper(sampling.top_p))
    return transformers.LogitsProcessorList(steps)


def _random(sampling: Sampling) -> torch.Generator | None:
    if sampling.temperature < GREEDY_BELOW:
        return None
    generator = torch.Generator()
    return generator.manual_seed(generator.seed() if sampling.seed is None else sampling.seed)
