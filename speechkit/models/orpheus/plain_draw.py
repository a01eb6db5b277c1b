"""One token for each row of logits, in plain torch. The fused kernel is held to these draws."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from speechkit.models.orpheus.vocabulary import (
    CODEBOOK_SIZE,
    FRAME_TOKENS,
    SPEECH_IDS,
    STOP_IDS,
    slot_ids,
)

CANDIDATES = len(STOP_IDS) + CODEBOOK_SIZE
INDEX_BITS = CANDIDATES.bit_length()
"""A sort key ends in this many bits of its candidate's index, so that no two are equal."""
OTHER_IDS = len(SPEECH_IDS)
"""The column of `seen` that takes every id outside SPEECH_IDS, so that noting needs no filter."""


def plain_draw(logits: Tensor, seen: Tensor, rows: Tensor) -> Tensor:
    """`logits` are those of SPEECH_IDS. `seen` has the ids to penalize, and gains those kept.

    Each of `rows` holds, as floats: temperature, top-p, top-k, penalty, how many of the stop ids
    it may draw, a random number in [0, 1), the slot, its row of `seen`, and whether it is kept.
    """
    temperature, top_p, top_k, penalty, stops, uniform, slot, index, is_kept = rows.T[:, :, None]
    index = index[:, 0].long()
    columns = _slot_columns(logits.device).index_select(0, slot[:, 0].long())
    scores = logits.gather(1, columns).float()
    penalty = torch.where(seen.index_select(0, index).gather(1, columns), penalty, 1)
    scores = torch.where(scores > 0, scores / penalty, scores * penalty)
    # A model that overflows must not lead to an index out of range, which ends the engine.
    scores.nan_to_num_(nan=torch.finfo(scores.dtype).min)
    candidates = torch.arange(len(STOP_IDS), device=logits.device)
    scores[:, : len(STOP_IDS)].masked_fill_((slot != 0) | (candidates >= stops), -torch.inf)

    scores, order = _sort(scores)
    is_greedy = temperature == 0
    is_cut = scores < scores.gather(1, top_k.long() - 1)  # As in vLLM, ties with the last stay.
    weights = (scores - scores[:, :1]).div_(temperature.masked_fill(is_greedy, 1)).exp_()
    mass = weights.masked_fill_(is_cut, 0).cumsum(1)
    last = torch.searchsorted(mass, top_p * mass[:, -1:]).clamp_(max=CANDIDATES - 1)
    rank = torch.searchsorted(mass, uniform * mass.gather(1, last), right=True).minimum(last)
    chosen = columns.gather(1, order.gather(1, rank.masked_fill_(is_greedy, 0)))
    mark_seen(seen, index, chosen.masked_fill(is_kept == 0, OTHER_IDS)[:, 0])
    return chosen[:, 0] + SPEECH_IDS.start


def mark_seen(seen: Tensor, indices: Tensor | int, columns: Tensor) -> None:
    seen.view(-1).index_fill_(0, columns + indices * seen.shape[1], True)


@cache
def _slot_columns(device: torch.device) -> Tensor:
    """Each slot's columns, in the order of their ids, since argmax gives a tie to the lowest."""
    slots = [[*STOP_IDS, *slot_ids(slot)] for slot in range(FRAME_TOKENS)]
    return torch.tensor(slots, device=device) - SPEECH_IDS.start


def _sort(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Highest first, and stable. On a CPU, numpy sorts distinct integers far faster than torch."""
    if not scores.is_cpu:
        return scores.sort(descending=True, stable=True)
    bits = (0 - scores.numpy()).view(np.int32)  # Unlike negation, this leaves no negative zero.
    bits ^= (bits >> 31) & 0x7FFFFFFF  # Negative floats rise as their other bits fall.
    keys = bits.astype(np.int64)
    keys <<= INDEX_BITS
    keys |= np.arange(CANDIDATES)
    keys.sort()
    keys &= 2**INDEX_BITS - 1
    order = torch.from_numpy(keys)
    return scores.gather(1, order), order
