"""Draws each token from the ids that its slot of a frame admits, for any engine that uses torch.

A token's random number is a hash of its seed and its position. So it does not depend on the rest
of the batch, and a generation that is interrupted goes on as it would have.
"""

import secrets
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from speechkit.models.orpheus.vocabulary import (
    CODEBOOK_SIZE,
    FRAME_TOKENS,
    SPEECH_IDS,
    STOP_IDS,
    slot_ids,
)

if TYPE_CHECKING:  # Its benchmark runs with torch alone.
    from speechkit.core.options import Sampling

CANDIDATES = len(STOP_IDS) + CODEBOOK_SIZE
GREEDY_BELOW = 1e-5
SEED_STEP = 0x9E3779B97F4A7C15
"""SplitMix64's increment."""
OTHER_IDS = len(SPEECH_IDS)
"""The column that takes every id outside SPEECH_IDS, so that noting ids needs no filter."""


class Draw(NamedTuple):
    """One generation's settings, as plain numbers that can cross to an engine's process."""

    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int = CANDIDATES
    penalty: float = 1.0
    seed: int = 0

    @classmethod
    def of(cls, sampling: "Sampling") -> Self:
        """Greedy decoding becomes a temperature of 0, and no seed a random one."""
        return cls(
            temperature=0.0 if sampling.temperature < GREEDY_BELOW else float(sampling.temperature),
            top_p=float(sampling.top_p),
            top_k=min(sampling.top_k, CANDIDATES) if sampling.top_k > 0 else CANDIDATES,
            penalty=float(sampling.repetition_penalty),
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

    def __init__(self, size: int, device: torch.device | str) -> None:
        self._device = torch.device(device)
        # In the order of their ids, since argmax gives a tie to the lowest.
        slots = [[*STOP_IDS, *slot_ids(slot)] for slot in range(FRAME_TOKENS)]
        self._columns = torch.tensor(slots, device=device) - SPEECH_IDS.start
        self._seen = torch.zeros(size, OTHER_IDS + 1, dtype=torch.bool, device=device)
        self._settings = np.tile(np.array(Draw()[:-1], np.float32), (size, 1))
        self._seeds = np.zeros(size, np.uint64)

    def start(self, index: int, draw: Draw) -> None:
        self._settings[index], self._seeds[index] = draw[:-1], draw.seed
        self._seen[index].zero_()

    def note(self, indices: Tensor | int, ids: Tensor) -> None:
        """Count these ids for the repetition penalty. Noting one again changes nothing."""
        columns = ids.long() - SPEECH_IDS.start
        columns.masked_fill_((columns < 0) | (columns > OTHER_IDS), OTHER_IDS)
        self._seen.view(-1).index_fill_(0, columns + indices * (OTHER_IDS + 1), True)

    def choose(
        self, logits: Tensor, indices: NDArray[np.integer], generated: NDArray[np.integer]
    ) -> Tensor:
        """An id for each row. `generated` holds each row's count of tokens so far."""
        return self.choose_speech(logits[:, SPEECH_IDS.start : SPEECH_IDS.stop], indices, generated)

    def choose_speech(
        self, logits: Tensor, indices: NDArray[np.integer], generated: NDArray[np.integer]
    ) -> Tensor:
        """As `choose`, from the logits of SPEECH_IDS alone."""
        random = _uniform(self._seeds[indices], generated)
        rows = np.column_stack([self._settings[indices], random, generated % FRAME_TOKENS, indices])
        on_device = self.to_device(rows.astype(np.float32)).T[:, :, None]
        temperature, top_p, top_k, penalty, uniform, slot, index = on_device

        columns = self._columns[slot[:, 0].long()]
        scores = logits.gather(1, columns).float()
        penalized = torch.where(scores > 0, scores / penalty, scores * penalty)
        scores = torch.where(self._seen[index.long(), columns], penalized, scores)
        # A model that overflows must not lead to an index out of range, which ends the engine.
        scores.nan_to_num_(nan=torch.finfo(scores.dtype).min)
        scores[:, : len(STOP_IDS)].masked_fill_(slot != 0, -torch.inf)

        scores, order = scores.sort(descending=True, stable=True)
        is_cut = scores < scores.gather(1, top_k.long() - 1)  # As in vLLM, ties with the last stay.
        weights = ((scores - scores[:, :1]) / temperature.clamp(min=GREEDY_BELOW)).exp_()
        mass = weights.masked_fill_(is_cut, 0).cumsum(1)
        last = torch.searchsorted(mass, top_p * mass[:, -1:]).clamp_(max=CANDIDATES - 1)
        rank = torch.searchsorted(mass, uniform * mass.gather(1, last), right=True).minimum(last)
        rank.masked_fill_(temperature == 0, 0)
        return columns.gather(1, order.gather(1, rank))[:, 0] + SPEECH_IDS.start

    def impose(
        self, logits: Tensor, indices: NDArray[np.integer], generated: NDArray[np.integer]
    ) -> Tensor:
        """Make the chosen id each row's largest logit, in place, for an engine's argmax."""
        chosen = self.choose(logits, indices, generated)
        return logits.scatter_(1, chosen[:, None], torch.finfo(logits.dtype).max)

    def to_device(self, values: ArrayLike) -> Tensor:
        tensor = torch.from_numpy(np.asarray(values))
        if self._device.type == "cuda":  # A copy from memory that is not pinned may wait.
            tensor = tensor.pin_memory()
        return tensor.to(self._device, non_blocking=True)


def _uniform(seeds: NDArray[np.uint64], positions: NDArray[np.integer]) -> NDArray[np.float64]:
    """SplitMix64's output at these positions, in [0, 1), with the 24 bits that float32 holds."""
    bits = seeds + (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(SEED_STEP)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(40)).astype(np.float64) / 2**24
