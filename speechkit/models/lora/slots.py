"""How adapters lie in a vLLM engine. A slot holds one adapter that the running batch uses."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from speechkit.core.errors import SetupError
from speechkit.models.lora.updates import RANKS, Updates

DEFAULT_SLOTS = 8
FUSED = {
    "qkv_proj": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "gate_up_proj": ("mlp.gate_proj", "mlp.up_proj"),
}
"""vLLM makes one layer of each group."""
READS_AUDIO = re.compile(r"encoder\..+|.+\.encoder_attn\.[kv]_proj")
"""Whisper's matrices whose rows are frames of audio. vLLM's slots serve only rows of tokens."""


def on_tokens(updates: Updates) -> Updates:
    return {name: update for name, update in updates.items() if not READS_AUDIO.fullmatch(name)}


def on_audio(updates: Updates) -> Updates:
    return {name: update for name, update in updates.items() if READS_AUDIO.fullmatch(name)}


def slot_count(adapters: int, vllm_args: Mapping[str, Any]) -> int:
    return _asked(vllm_args, "max_loras") or min(adapters, DEFAULT_SLOTS)


def slot_rank(adapters: Sequence[Updates], vllm_args: Mapping[str, Any]) -> int:
    needed = max(update.rank for updates in adapters for update in updates.values())
    rank = _asked(vllm_args, "max_lora_rank") or next(rank for rank in RANKS if rank >= needed)
    if rank < needed:
        raise SetupError(
            f"max_lora_rank is {rank}, and an adapter has rank {needed}. Leave it out."
        )
    return rank


def target_layers(adapters: Sequence[Updates]) -> list[str]:
    """The layers that need slots. vLLM 0.19 wants them by both its own names and PEFT's."""
    kinds = {_layer_and_name(name)[1] for updates in adapters for name in updates}
    fused = {layer for layer, group in FUSED.items() if kinds & {*group}}
    return sorted(fused | {kind.rpartition(".")[2] for kind in kinds})


def slot_weights(adapters: Sequence[Updates], rank: int) -> int:
    """How many numbers one slot holds."""
    shapes = {_layer_and_name(name): u.shape for updates in adapters for name, u in updates.items()}
    sides = {kind: sum(shape) for (_, kind), shape in shapes.items()}
    for group in FUSED.values():  # Those that no adapter has are taken to be like the others.
        largest = max(sides.get(kind, 0) for kind in group)
        sides = dict.fromkeys(group, largest) | sides
    return (1 + max(layer for layer, _ in shapes)) * sum(sides.values()) * rank


def _layer_and_name(matrix: str) -> tuple[int, str]:
    """Returns the number of the matrix's layer, and its name in that layer."""
    number, _, kind = matrix.partition("layers.")[2].partition(".")
    return int(number), kind


def _asked(vllm_args: Mapping[str, Any], name: str) -> int | None:
    value = vllm_args.get(name)
    if value is not None and (type(value) is not int or value < 1):
        raise SetupError(f"vLLM's {name} must be a whole number above 0, and is {value!r}.")
    return value
