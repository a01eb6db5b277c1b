"""A LoRA adapter, as PEFT saves it."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.files import MERGE_ADVICE, card_languages, read_config
from speechkit.models.checkpoints.tensor_file import (
    StoredTensor,
    index_checkpoint,
    index_tensors,
)
from speechkit.models.lora import slots
from speechkit.models.lora.config import UnservableError, read_lora_config
from speechkit.models.lora.source import CONFIG_FILE, WEIGHT_FILES, find_adapter
from speechkit.models.lora.updates import EMBEDDINGS, Updates, family_of, sort_tensors

logger = logging.getLogger(__name__)

QUANTIZED_SUFFIX = re.compile(r"(-unsloth)?-bnb-4bit$")
"""Unsloth trains on these, and each has a 16-bit twin under the plain name."""
GRAPHS_GIB = 0.25
"""The estimated cost of recording vLLM's CUDA graphs both with adapters and without."""
DAMAGE_ADVICE = "Save it or download it again."
BASE_ADVICE = "Serve it on the model that it was trained on."
NAME_THE_BASE = "Put its Hub id or folder in base_model_name_or_path, in adapter_config.json."


@dataclass(frozen=True, eq=False)
class Adapter:
    name: str
    """The name that callers use for the adapter."""
    source: str
    """The adapter's Hub id or folder."""
    folder: Path
    base: str | None
    """The model to load it onto, by its own account."""
    family: str
    languages: tuple[str, ...]
    """The languages that the adapter's model card names."""
    updates: Updates = field(default_factory=dict, repr=False)
    copies: Mapping[str, StoredTensor] = field(default_factory=dict, repr=False)
    """The whole embedding and head, if they were saved with it."""
    targets: Callable[[str], bool] = field(default=lambda _: False, repr=False)
    """Whether its config says that it adapts a module."""

    def check_shapes(self, base: str, matrices: Mapping[str, tuple[int, int]]) -> None:
        """Refuses it unless it was made for a model with these matrices."""
        for name in sorted({*self.updates}) + sorted(matrices.keys() - self.updates.keys()):
            if name not in matrices:
                fault = f"it adapts {name}, which {base} lacks"
            elif name not in self.updates and self.targets(f"model.{name}"):
                fault = f"it has nothing for {name}, so {base} has more layers than its base had"
            elif name in self.updates and (shape := self.updates[name].shape) != matrices[name]:
                fault = f"its {name} is {list(shape)}, and that of {base} is {list(matrices[name])}"
            else:
                continue
            raise _refusal(self.name, self.source, fault, BASE_ADVICE)

    def check_copies(self, base: Path) -> None:
        """Refuses it if it has an embedding or a head that the base model's weights lack."""
        # PEFT saves untrained ones too.
        stored = index_checkpoint(base) if self.copies else {}
        for name, copy in self.copies.items():
            # A tied head is stored as the embedding.
            original = next((stored[n] for n in (name, *EMBEDDINGS) if n in stored), None)
            if original is None or not copy.is_copy_of(original):
                fault = "it retrains the embeddings or the output layer"
                reason = f"{fault} (its {name} is not the base's)"
                raise _refusal(self.name, self.source, reason, MERGE_ADVICE)


def read_adapter(name: str, source: str) -> Adapter | None:
    """Reads the adapter, or returns None if `source` is not one. Refuses one that cannot apply."""
    if (folder := find_adapter(source)) is None:
        return None
    try:
        return _read(name, source, folder)
    except UnservableError as error:
        raise _refusal(name, source, str(error), MERGE_ADVICE) from error
    except SetupError as error:  # A file is broken, so merging would not help.
        raise _refusal(name, source, str(error).rstrip("."), DAMAGE_ADVICE) from error


def adapters_gib(adapters: Sequence[Adapter], vllm_args: Mapping[str, Any]) -> float:
    """Returns the memory that the adapters add to an engine's pool on a GPU."""
    on_audio = (u for adapter in adapters for u in slots.on_audio(adapter.updates).values())
    weights, graphs = sum(update.rank * sum(update.shape) for update in on_audio), 0.0
    if slotted := [updates for a in adapters if (updates := slots.on_tokens(a.updates))]:
        each = slots.slot_weights(slotted, slots.slot_rank(slotted, vllm_args))
        weights += slots.slot_count(len(slotted), vllm_args) * each
        graphs = GRAPHS_GIB
    return weights * 2 / 2**30 + graphs


def _read(name: str, source: str, folder: Path) -> Adapter:
    weights = [folder / file for file in WEIGHT_FILES if (folder / file).is_file()]
    if not (folder / CONFIG_FILE).is_file():
        raise SetupError(f"it has no {CONFIG_FILE}")
    config = read_lora_config(read_config(folder, CONFIG_FILE))
    if not weights:
        raise SetupError(f"it has no {' or '.join(WEIGHT_FILES)}")
    updates, copies = sort_tensors(index_tensors(weights[0]), config)
    base = QUANTIZED_SUFFIX.sub("", config.base_model_name_or_path or "") or None
    if config.revision not in (None, "", "main", "unsloth"):  # Unsloth once wrote its name there.
        logger.warning(
            "The adapter %s was trained on revision %s of %s. To serve it on that revision, "
            "download it and name its folder as the model.",
            *(name, config.revision, base),
        )
    family = str(family_of(next(iter(updates))))
    languages = card_languages(folder)
    return Adapter(
        name, source, folder, base, family, languages, updates, copies, config.surely_targets
    )


def _refusal(name: str, source: str, reason: str, advice: str) -> SetupError:
    which = source if name == source else f"{name} ({source})"
    return SetupError(f"The adapter {which} cannot be served: {reason}. {advice}")


def named_base(adapter: Adapter) -> str:
    if not adapter.base:
        raise SetupError(f"The LoRA adapter {adapter.source} names no base model. {NAME_THE_BASE}")
    return adapter.base
