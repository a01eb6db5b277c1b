"""Sampling off the tuned path: over the whole vocabulary, as transformers does it."""

from collections.abc import Callable

import torch

from speechkit.core.options import Sampling
from speechkit.models.orpheus.sampler import GREEDY_BELOW

Chooser = Callable[[torch.Tensor, torch.Tensor], int]
"""Gives the next token, from the ids so far and the logits. Each is a batch of one."""


def stock_chooser(sampling: Sampling) -> Chooser:
    import transformers  # It takes seconds, and the tuned path on llama.cpp does without it.

    steps = transformers.LogitsProcessorList()
    steps.append(transformers.RepetitionPenaltyLogitsProcessor(float(sampling.repetition_penalty)))
    if sampling.temperature < GREEDY_BELOW:
        return lambda ids, logits: int(steps(ids, logits)[0].argmax())
    steps.append(transformers.TemperatureLogitsWarper(float(sampling.temperature)))
    if sampling.top_k > 0:
        steps.append(transformers.TopKLogitsWarper(sampling.top_k))
    steps.append(transformers.TopPLogitsWarper(sampling.top_p))
    random = torch.Generator()
    random.manual_seed(random.seed() if sampling.seed is None else sampling.seed)

    def choose(ids: torch.Tensor, logits: torch.Tensor) -> int:
        return int(torch.multinomial(steps(ids, logits)[0].softmax(0), 1, generator=random))

    return choose
