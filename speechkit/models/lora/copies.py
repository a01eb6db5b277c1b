"""PEFT sometimes saves the embedding and the head beside an adapter, trained or not."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from speechkit.models.checkpoints.tensor_file import FLOATS, StoredTensor, index_checkpoint
from speechkit.models.checkpoints.torch_archive import numpy_dtype
from speechkit.models.lora.updates import EMBEDDINGS

COMPARED_ROWS = 8192


def changed_copy(copies: Mapping[str, StoredTensor], base: Path) -> str | None:
    """The name of one that is not what the base model has."""
    stored = index_checkpoint(base)
    for name, copy in copies.items():
        # A tied head is stored as the embedding.
        original = next((stored[n] for n in (name, *EMBEDDINGS) if n in stored), None)
        if original is None or not _is_copy(copy, original):
            return name
    return None


def _is_copy(copy: StoredTensor, original: StoredTensor) -> bool:
    """Training may have loaded the base model in a narrower type."""
    if copy.shape != original.shape:
        return False
    ours, theirs = copy.read(), original.read()
    spans = [slice(start, start + COMPARED_ROWS) for start in range(0, len(ours), COMPARED_ROWS)]
    return any(
        all(np.array_equal(ours[s], theirs[s].astype(dtype).astype(ours.dtype)) for s in spans)
        for dtype in map(numpy_dtype, FLOATS.values())
    )
