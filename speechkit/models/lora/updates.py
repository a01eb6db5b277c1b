"""An adapter's tensors, as an update to each matrix that it adapts."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.tensor_file import Array, StoredTensor, stamp
from speechkit.models.lora.config import LoraConfig, UnservableError

PEFT_PREFIX = "base_model.model."
FACTOR = re.compile(r"(?P<module>.+)\.lora_(?P<factor>[AB])(\.default)?\.weight")
MATRICES = {
    "orpheus": re.compile(r"layers\.\d+\.(self_attn\.[qkvo]|mlp\.(gate|up|down))_proj"),
    "whisper": re.compile(
        r"(en|de)coder\.layers\.\d+\.((self|encoder)_attn\.(q|k|v|out)_proj|fc[12])"
    ),
}
EMBEDDINGS = ("embed_tokens.weight", "decoder.embed_tokens.weight")
HEADS = ("lm_head.weight", "proj_out.weight")
TABLE_MODULES = {"embed_tokens", "lm_head", "proj_out"}
RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
"""The sizes that vLLM's slots come in."""


@dataclass(frozen=True)
class Update:
    """`scale * up @ down` is added to a matrix."""

    down: StoredTensor
    up: StoredTensor
    scale: float

    @property
    def rank(self) -> int:
        return self.down.shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        return self.up.shape[0], self.down.shape[1]

    def factors(self) -> tuple[Array, Array]:
        """Returns `down` and `up` in float32, with the scale in the second."""
        down = self.down.read().astype(np.float32)
        up = self.up.read().astype(np.float32) * np.float32(self.scale)
        if not (np.isfinite(down).all() and np.isfinite(up).all()):
            raise SetupError(
                f"{self.up.path} holds numbers that are not finite, so its training diverged. "
                "Use an earlier checkpoint."
            )
        return down, up


Updates: TypeAlias = Mapping[str, Update]
"""Updates by the matrix's name in transformers, without `model.` or `.weight`."""


def sort_tensors(
    tensors: Mapping[str, StoredTensor], config: LoraConfig
) -> tuple[Updates, dict[str, StoredTensor]]:
    """The updates, and the whole embedding and head if PEFT saved them too."""
    pairs: defaultdict[str, dict[str, StoredTensor]] = defaultdict(dict)
    copies = {}
    for saved_name, tensor in tensors.items():
        name = saved_name.removeprefix(PEFT_PREFIX)
        factor = FACTOR.fullmatch(name)
        if (short := name.removeprefix("model.")) in (*EMBEDDINGS, *HEADS):
            copies[short] = tensor
        elif TABLE_MODULES & {*name.split(".")}:
            raise UnservableError(f"it trains the embeddings or the output layer ({name})")
        elif factor is None:
            raise UnservableError(f"it holds {name}, which is not a LoRA weight")
        elif family_of(factor["module"].removeprefix("model.")) is None:
            raise UnservableError(
                f"it adapts {factor['module']}, and only the attention and feed-forward layers "
                "of Orpheus and Whisper can be adapted"
            )
        else:
            pairs[factor["module"]][factor["factor"]] = tensor
    if not pairs:
        raise SetupError("it holds no LoRA weights")
    updates = {m.removeprefix("model."): _update(m, pair, config) for m, pair in pairs.items()}
    return updates, copies


def family_of(matrix: str) -> str | None:
    return next((family for family, names in MATRICES.items() if names.fullmatch(matrix)), None)


def identity_of(updates: Updates) -> object:
    """What a cache is keyed by."""
    files = sorted({update.up.path for update in updates.values()})
    return [[*map(stamp, files)], {name: update.scale for name, update in updates.items()}]


def _update(module: str, pair: Mapping[str, StoredTensor], config: LoraConfig) -> Update:
    if len(pair) < 2:
        raise SetupError(f"it has only one of the two weights for {module}")
    down, up, rank = pair["A"], pair["B"], config.rank(module)
    if len(down.shape) != 2 or down.shape[0] != rank or up.shape[1:] != (rank,):
        raise SetupError(
            f"its weights for {module} are {list(down.shape)} and {list(up.shape)}, "
            f"where its adapter_config.json gives rank {rank}"
        )
    if rank > RANKS[-1]:
        raise UnservableError(f"its rank is {rank}, and the most is {RANKS[-1]}")
    return Update(down, up, config.scale(module))
