"""The engine has no beam search, so each step is a request for each beam: slow."""

from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass
from typing import Any

from speechkit.core.tasks import gather_or_cancel


@dataclass(frozen=True)
class Hypothesis:
    tokens: tuple[int, ...] = ()
    logprobs: tuple[float, ...] = ()

    @property
    def logprob(self) -> float:
        return sum(self.logprobs)

    def average(self, length_penalty: float = 1) -> float:
        return float(self.logprob / max(1, len(self.tokens)) ** length_penalty)


async def beam_search(
    step: Callable[[tuple[int, ...]], Coroutine[Any, Any, Any]],
    cap: int,
    width: int,
    ends: Collection[int],
    banned: Collection[int] = (),
) -> list[Hypothesis]:
    """`step` completes these tokens by one more, with the logprobs of the `width` likeliest."""
    beams = [Hypothesis()]
    finished: list[Hypothesis] = []
    for _ in range(cap):
        outputs = await gather_or_cancel(step(beam.tokens) for beam in beams)
        longer = [
            Hypothesis((*beam.tokens, token), (*beam.logprobs, choice.logprob))
            for beam, output in zip(beams, outputs, strict=True)
            for token, choice in output.logprobs[0].items()
            if token not in banned
        ]
        best = sorted(longer, key=lambda beam: -beam.logprob)[: width - len(finished)]
        finished += [beam for beam in best if beam.tokens[-1] in ends]
        beams = [beam for beam in best if beam.tokens[-1] not in ends]
        if not beams:
            break
    return finished or beams
