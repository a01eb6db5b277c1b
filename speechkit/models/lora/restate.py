"""Adapters restated in the one form that every version of vLLM reads alike.

Each matrix's scale is multiplied in, so rsLoRA, `rank_pattern` and `alpha_pattern` are gone.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from speechkit.models.checkpoints.cache import cached_folder
from speechkit.models.checkpoints.tensor_file import Array
from speechkit.models.lora.source import CONFIG_FILE, WEIGHT_FILES
from speechkit.models.lora.updates import PEFT_PREFIX, Updates, identity_of

_REVISION = 1  # Raise it when the same adapter would be written differently.
_PREFIX = f"{PEFT_PREFIX}model."
_DOWN, _UP = ".lora_A.weight", ".lora_B.weight"


def restated(updates: Updates) -> Path:
    """A folder in the cache. It is the same at each start, until the adapter changes."""

    def write(folder: Path) -> None:
        tensors = {
            f"{_PREFIX}{name}{suffix}": np.ascontiguousarray(factor)
            for name, update in updates.items()
            for suffix, factor in zip((_DOWN, _UP), update.factors(), strict=True)
        }
        save_file(tensors, folder / WEIGHT_FILES[0])
        rank = max(update.rank for update in updates.values())
        targets = sorted({name.rpartition(".")[2] for name in updates})
        config = {"peft_type": "LORA", "r": rank, "lora_alpha": rank, "target_modules": targets}
        (folder / CONFIG_FILE).write_text(json.dumps(config, indent=1))

    return cached_folder("adapters", [_REVISION, identity_of(updates)], write)


def restated_as_nothing(updates: Updates) -> Path:
    """An adapter for the same model that changes nothing."""
    name, update = next(iter(updates.items()))
    return restated({name: replace(update, scale=0.0)})


def read_restated(folder: Path) -> dict[str, tuple[Array, Array]]:
    """Returns the `down` and `up` factors of each matrix."""
    tensors = load_file(folder / WEIGHT_FILES[0])
    stems = [name.removesuffix(_DOWN) for name in tensors if name.endswith(_DOWN)]
    return {s.removeprefix(_PREFIX): (tensors[s + _DOWN], tensors[s + _UP]) for s in stems}
