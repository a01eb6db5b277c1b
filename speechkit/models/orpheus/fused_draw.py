"""`plain_draw` as one Triton kernel, since on a GPU its many launches cost more than its work.

Nothing is sorted. Each candidate has a key that orders it as the sort would, and the key at which
the mass reaches a goal is found bit by bit. Masses are sums of integers, which no order of adding
changes, and are then rounded to float32, as a CPU's cumulative sum is.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from speechkit.models.orpheus import plain_draw as plain
from speechkit.models.orpheus import vocabulary

OPTIONS = {"num_warps": 16, "enable_fp_fusion": False}
"""Triton's options: enough warps for a row to fit in registers, and products rounded as in
torch."""

# A kernel may read only globals of this type.
CANDIDATES = tl.constexpr(plain.CANDIDATES)
INDEX_BITS = tl.constexpr(plain.INDEX_BITS)
INDICES = tl.constexpr(2**plain.INDEX_BITS)
LAST_INDEX = tl.constexpr(2**plain.INDEX_BITS - 1)
KEY_BITS = tl.constexpr(32 + plain.INDEX_BITS)
WEIGHT_UNIT = tl.constexpr(2.0 ** (63 - plain.INDEX_BITS))
LARGEST = tl.constexpr(torch.finfo(torch.float32).max)
CODEBOOK_SIZE = tl.constexpr(vocabulary.CODEBOOK_SIZE)
STOPS = tl.constexpr(len(vocabulary.STOP_IDS))
FIRST_ID = tl.constexpr(vocabulary.SPEECH_IDS.start)
FIRST_STOP, SECOND_STOP = map(tl.constexpr, vocabulary.STOP_IDS)
FIRST_CODE = tl.constexpr(vocabulary.AUDIO_IDS.start)
SEEN_WIDTH = tl.constexpr(plain.OTHER_IDS + 1)
ROW_WIDTH = tl.constexpr(9)


def fused_draw(logits: Tensor, seen: Tensor, rows: Tensor) -> Tensor:
    chosen = logits.new_empty(len(rows), dtype=torch.int64)
    draw_kernel[(len(rows),)](logits, *logits.stride(), seen, rows, chosen, **OPTIONS)
    return chosen


@triton.jit  # type: ignore[untyped-decorator]
def _column(candidate: tl.tensor, slot: tl.tensor) -> tl.tensor:
    stop = tl.where(candidate == 0, FIRST_STOP, SECOND_STOP)
    code = slot * CODEBOOK_SIZE + candidate - STOPS + FIRST_CODE
    return tl.where(candidate < STOPS, stop, code) - FIRST_ID


@triton.jit  # type: ignore[untyped-decorator]
def _mass(keys: tl.tensor, weights: tl.tensor, lowest: tl.tensor) -> tl.tensor:
    return tl.sum(tl.where(keys >= lowest, weights, 0), 0).to(tl.float32)


@triton.jit  # type: ignore[untyped-decorator]
def _key_reaching(keys: tl.tensor, weights: tl.tensor, goal: tl.tensor) -> tl.tensor:
    """The highest bound at which the mass of the keys from there up is at least `goal`."""
    bound = tl.full((), 0, tl.int64)
    bit = tl.full((), 1, tl.int64) << KEY_BITS
    for _ in range(KEY_BITS):
        bit = bit >> 1
        bound = tl.where(_mass(keys, weights, bound | bit) >= goal, bound | bit, bound)
    return bound


# One compilation serves wide and narrow logits, so none happens while streams play.
@triton.jit(  # type: ignore[untyped-decorator]
    do_not_specialize=["row_stride"], do_not_specialize_on_alignment=["logits"]
)
def draw_kernel(
    logits: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    seen: tl.tensor,
    rows: tl.tensor,
    chosen: tl.tensor,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    settings = rows + row * ROW_WIDTH
    temperature = tl.load(settings)
    top_p = tl.load(settings + 1)
    top_k = tl.load(settings + 2)
    penalty = tl.load(settings + 3)
    stops = tl.load(settings + 4).to(tl.int32)
    uniform = tl.load(settings + 5)
    slot = tl.load(settings + 6).to(tl.int32)
    own_seen = seen + tl.load(settings + 7).to(tl.int64) * SEEN_WIDTH
    is_kept = tl.load(settings + 8) != 0

    candidates = tl.arange(0, INDICES)
    is_allowed = (candidates < CANDIDATES) & (
        (candidates >= STOPS) | (candidates < tl.where(slot == 0, stops, 0))
    )
    columns = _column(candidates, slot)
    scores = tl.load(logits + row * row_stride + columns * column_stride, is_allowed, 0)
    scores = scores.to(tl.float32)
    penalties = tl.where(tl.load(own_seen + columns, is_allowed, 0) != 0, penalty, 1.0)
    scores = tl.where(scores > 0, tl.div_rn(scores, penalties), scores * penalties)
    scores = tl.where(is_allowed & (scores > -LARGEST), tl.minimum(scores, LARGEST), -LARGEST)

    bits = scores.to(tl.int32, bitcast=True).to(tl.int64)
    # From 0 up in the order of the scores, with both zeros alike.
    levels = tl.where(bits < 0, -bits, (bits + 0x7FFFFFFF) + 1)
    keys = tl.where(is_allowed, (levels << INDEX_BITS) | (candidates ^ LAST_INDEX), -1)
    key = tl.max(keys, 0)
    if temperature != 0:
        exponents = tl.div_rn(scores - tl.max(scores, 0), temperature)
        # Triton's float32 exponential is an approximation.
        exact = tl.exp(exponents.to(tl.float64)).to(tl.float32)
        weights = (exact * WEIGHT_UNIT).to(tl.int64)
        if top_k < CANDIDATES:
            last_level = _key_reaching(keys, is_allowed.to(tl.int32), top_k) >> INDEX_BITS
            weights = tl.where(levels < last_level, 0, weights)
        last = tl.minimum(_key_reaching(keys, weights, top_p * _mass(keys, weights, 0)), key)
        drawn = uniform * _mass(keys, weights, last)
        # The mass must pass what was drawn, which is to reach the next float.
        goal = (drawn.to(tl.int32, bitcast=True) + 1).to(tl.float32, bitcast=True)
        key = tl.maximum(tl.minimum(_key_reaching(keys, weights, goal), key), last)

    column = _column((key & LAST_INDEX) ^ LAST_INDEX, slot)
    tl.store(chosen + row, column + FIRST_ID)
    tl.store(own_seen + column, 1, is_kept)
