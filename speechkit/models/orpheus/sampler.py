"""Draws each token from the ids that its slot of a frame admits, for any engine that uses torch.

A token's random number is a hash of its seed and its position. So it does not depend on the rest
of the batch, and a generation that is interrupted goes on as it would have.
"""

import logging
import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from speechkit.models.device import runs_triton
from speechkit.models.orpheus.plain_draw import CANDIDATES, OTHER_IDS, mark_seen, plain_draw
from speechkit.models.orpheus.vocabulary import FRAME_TOKENS, SPEECH_IDS, STOP_IDS

if TYPE_CHECKING:  # Its benchmark runs with torch alone.
    from speechkit.core.options import Sampling

logger = logging.getLogger(__name__)

GREEDY_BELOW = 1e-5
SEED_STEP = 0x9E3779B97F4A7C15
"""SplitMix64's increment."""

DrawFunction: TypeAlias = Callable[[Tensor, Tensor, Tensor], Tensor]


class Draw(NamedTuple):
    """One generation's settings, as plain numbers that can cross to an engine's process."""

    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = CANDIDATES
    penalty: float = 1.0
    stops: int = len(STOP_IDS)
    """How many of STOP_IDS, from the first, it may draw."""
    seed: int = 0

    @classmethod
    def of(cls, sampling: "Sampling") -> Self:
        """Greedy decoding becomes a temperature of 0, and no seed a random one."""
        return cls(
            temperature=0.0 if sampling.temperature < GREEDY_BELOW else float(sampling.temperature),
            top_p=float(sampling.top_p),
            top_k=min(sampling.top_k, CANDIDATES) if sampling.top_k > 0 else CANDIDATES,
            penalty=float(sampling.repetition_penalty),
            stops=len(sampling.stop_ids or STOP_IDS),
            seed=secrets.randbits(64) if sampling.seed is None else sampling.seed % 2**64,
        )


def continued(sampling: "Sampling", done: int) -> "Sampling":
    """The sampling that goes on after `done` tokens, which must be whole frames."""
    seed = sampling.seed
    if seed is not None:
        seed = (seed + done * SEED_STEP + 2**63) % 2**64 - 2**63
    return replace(sampling, seed=seed, max_new_tokens=sampling.max_new_tokens - done)


class SlotSampler:
    """Holds the state of up to `size` generations, each under an index that its engine chooses.

    Nothing here waits for the device.
    """

    def __init__(
        self, size: int, device: torch.device | str, dtype: torch.dtype = torch.float32
    ) -> None:
        """Logits may come in float32 or in `dtype`."""
        self._device = torch.device(device)
        has_triton = runs_triton(self._device.type)
        self._draw = _verified_draw(self._device, dtype) if has_triton else plain_draw
        self._seen = torch.zeros(size, OTHER_IDS + 1, dtype=torch.bool, device=device)
        self._settings = np.tile(np.array(Draw()[:-1], np.float32), (size, 1))
        self._seeds = np.zeros(size, np.uint64)

    @property
    def is_fused(self) -> bool:
        return self._draw is not plain_draw

    def start(self, index: int, draw: Draw) -> None:
        self._settings[index], self._seeds[index] = draw[:-1], draw.seed
        self._seen[index].zero_()

    def note(self, indices: Tensor | int, ids: Tensor) -> None:
        """Count these ids for the repetition penalty. Noting one again changes nothing."""
        columns = ids.long() - SPEECH_IDS.start
        columns.masked_fill_((columns < 0) | (columns > OTHER_IDS), OTHER_IDS)
        mark_seen(self._seen, indices, columns)

    def choose(
        self, logits: Tensor, indices: NDArray[np.integer], generated: NDArray[np.integer]
    ) -> Tensor:
        """An id for each row. `generated` holds each row's count of tokens so far."""
        return self.choose_speech(speech_logits(logits), indices, generated)

    def choose_speech(
        self,
        logits: Tensor,
        indices: NDArray[np.integer],
        generated: NDArray[np.integer],
        is_kept: NDArray[np.bool] | bool = False,
    ) -> Tensor:
        """An id for each row of the logits of SPEECH_IDS. The ids that are kept are noted too."""
        rows = _rows(self._settings[indices], self._seeds[indices], indices, generated, is_kept)
        return self._draw(logits, self._seen, self.to_device(rows))

    def force_argmax(
        self,
        logits: Tensor,
        indices: NDArray[np.integer],
        generated: NDArray[np.integer],
        is_kept: NDArray[np.bool] | bool = False,
    ) -> Tensor:
        """Make the chosen id each row's largest logit, in place, for an engine's argmax."""
        chosen = self.choose_speech(speech_logits(logits), indices, generated, is_kept)
        return logits.scatter_(1, chosen[:, None], torch.finfo(logits.dtype).max)

    def to_device(self, values: ArrayLike) -> Tensor:
        tensor = torch.from_numpy(np.asarray(values))
        if self._device.type == "cuda":  # A copy from memory that is not pinned may wait.
            tensor = tensor.pin_memory()
        return tensor.to(self._device, non_blocking=True)


def speech_logits(logits: Tensor) -> Tensor:
    return logits[:, SPEECH_IDS.start : SPEECH_IDS.stop]


@cache
def _verified_draw(device: torch.device, dtype: torch.dtype) -> DrawFunction:
    """The kernel, if it compiles for this device and draws there what plain torch does on a CPU."""
    try:
        from speechkit.models.orpheus.fused_draw import fused_draw

        if all(_draws_alike(fused_draw, device, each) for each in {torch.float32, dtype}):
            return fused_draw
        reason = "its draws differ from a CPU's"
    except Exception as error:  # Triton may be missing, or the C compiler that it calls.
        reason = f"{type(error).__name__}: {error}"
    logger.warning("The sampler runs in plain torch, without its kernel: %s", reason)
    return plain_draw


def _draws_alike(draw: DrawFunction, device: torch.device, dtype: torch.dtype) -> bool:
    """Whether `draw` gives plain torch's tokens in every slot, under each kind of setting."""
    random, indices = np.random.default_rng(0), np.arange(2 * FRAME_TOKENS)
    logits = torch.from_numpy(random.normal(0, 3, (len(indices), len(SPEECH_IDS)))).to(dtype)
    seen = torch.from_numpy(random.random((len(indices), OTHER_IDS + 1)) < 0.3)
    seen[:, OTHER_IDS] = True
    logits[:, STOP_IDS[1] - SPEECH_IDS.start] = 100  # So it is drawn wherever it may be.
    top_ps, top_ks = (0.5, 0.95, 1), (40, CANDIDATES, CANDIDATES, CANDIDATES)
    settings = [
        (n % 5 / 2, top_ps[n % 3], top_ks[n % 4], 1 + n % 3 / 4, 2 - n % 2) for n in indices
    ]
    rows = _rows(np.array(settings), indices.astype(np.uint64), indices, indices, indices % 2 == 0)
    on_cpu = (logits, seen, torch.from_numpy(rows))
    there = [tensor.to(device, copy=True) for tensor in on_cpu]
    return draw(*there).cpu().equal(plain_draw(*on_cpu)) and there[1].cpu().equal(seen)


def _rows(
    settings: NDArray[np.floating],
    seeds: NDArray[np.uint64],
    indices: NDArray[np.integer],
    generated: NDArray[np.integer],
    is_kept: NDArray[np.bool] | bool,
) -> NDArray[np.float32]:
    """All that a draw needs from the host, in one array, so that it crosses in one copy."""
    rows = np.empty((len(indices), 9), np.float32)
    rows[:, :5], rows[:, 5] = settings, _uniform(seeds, generated)
    rows[:, 6], rows[:, 7], rows[:, 8] = generated % FRAME_TOKENS, indices, is_kept
    return rows


def _uniform(seeds: NDArray[np.uint64], positions: NDArray[np.integer]) -> NDArray[np.float64]:
    """SplitMix64's output at these positions, in [0, 1), with the 24 bits that float32 holds."""
    bits = seeds + (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(SEED_STEP)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(40)).astype(np.float64) / 2**24
