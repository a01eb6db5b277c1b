"""What recognizers work out from the logprobs that the engine gives."""

import math
from collections.abc import Callable, Collection, Coroutine, Iterable
from dataclasses import dataclass
from typing import Any

from speechkit.core.tasks import gather_or_cancel
from speechkit.core.transcript import LanguageProbs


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
    complete: Callable[..., Coroutine[Any, Any, Any]],
    cap: int,
    width: int,
    length_penalty: float,
    ends: Collection[int],
    banned: Collection[int] = (),
) -> Hypothesis:
    """The best hypothesis. `complete` takes the tokens so far, and vLLM's sampling parameters.

    The engine has no beam search, so each step is a request for each beam, which is slow.
    """
    beams = [Hypothesis()]
    finished: list[Hypothesis] = []
    for _ in range(cap):
        steps = (complete(beam.tokens, max_tokens=1, logprobs=width) for beam in beams)
        outputs = await gather_or_cancel(steps)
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
    return max(finished or beams, key=lambda beam: beam.average(length_penalty))


def language_shares(logprobs: Iterable[tuple[str, float]]) -> LanguageProbs:
    """Returns each language's share of the total probability."""
    odds: dict[str, float] = {}
    for code, logprob in logprobs:
        odds[code] = odds.get(code, 0) + math.exp(logprob)
    return {code: each / (sum(odds.values()) or 1) for code, each in odds.items()}
