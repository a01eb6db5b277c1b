"""How one GPU's memory is shared. Sizes are in GiB."""

from dataclasses import dataclass

from speechkit.core.errors import SetupError

USABLE_SHARE = 0.95
ENGINE_GIB = 2.5
"""What a vLLM engine needs beside its weights: activations, CUDA graphs and the least cache."""
CONTEXT_GIB = 0.5
"""A vLLM engine's CUDA context. It measures memory after making that, so no share covers it."""
RECOGNIZER_SHARE_OF_FREE = 0.25
"""Speech holds its cache for as long as it talks, so it gets most of what is left over."""
RECOGNIZER_ADVICE = (
    "Choose a smaller SPEECHKIT_ASR_MODEL, fewer SPEECHKIT_MODELS, a larger card, or "
    "SPEECHKIT_ASR_ENGINE=ctranslate2, which runs on the CPU."
)


@dataclass(frozen=True)
class GpuNeed:
    fixed: float = 0
    """The memory that the model takes inside our own process."""
    pool: float = 0
    """The least memory for an engine that reserves it at the start, and can use more."""
    advice: str = ""
    """What to tell the user if the model does not fit."""


@dataclass(frozen=True)
class MemoryPlan:
    """Each pool's share of the card. A recognizer that does not fit has a refusal instead."""

    speech_share: float
    recognizer_shares: tuple[float | str, ...]


def plan_memory(total: float, speech: GpuNeed, *recognizers: GpuNeed) -> MemoryPlan:
    """Speech comes first, and then each recognizer in turn, if it fits beside those before it."""
    if (free := total * USABLE_SHARE - speech.fixed - speech.pool) < 0:
        raise SetupError(
            f"The speech model needs {(speech.fixed + speech.pool) / USABLE_SHARE:.1f} GiB of GPU "
            f"memory and this card has {total:.1f}. {speech.advice}"
        )
    admitted: list[GpuNeed | str] = []
    pools = 0
    for need in recognizers:
        # The first engines may have their contexts in what USABLE_SHARE leaves.
        needed = need.fixed + need.pool + (CONTEXT_GIB if need.pool and pools else 0)
        if needed > free:
            admitted.append(
                f"The recognizer needs {needed:.1f} GiB of GPU memory, and {free:.1f} of this "
                f"card's {total:.1f} is left. {need.advice or RECOGNIZER_ADVICE}"
            )
            continue
        admitted.append(need)
        free -= needed
        if need.pool:
            pools += 1
    free = max(0.0, free - sum(CONTEXT_GIB for engine in (speech.pool, pools) if engine))
    extra = free * (RECOGNIZER_SHARE_OF_FREE if speech.pool else 0.9) if pools else 0
    shares = [
        need if isinstance(need, str) else need.pool and (need.pool + extra / pools) / total
        for need in admitted
    ]
    return MemoryPlan((speech.pool + free - extra) / total if speech.pool else 0, tuple(shares))
