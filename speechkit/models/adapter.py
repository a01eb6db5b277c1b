"""A LoRA adapter, as PEFT saves it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, eq=False)
class Adapter:
    name: str
    """What callers call it."""
    source: str
    """Its Hub id or folder."""
    folder: Path
    base: str | None
    """The model to load it onto, by its own account."""
    family: str
    languages: tuple[str, ...]
    """Those that its model card names."""


def read_adapter(name: str, source: str) -> Adapter | None:
    """None if `source` is not an adapter alone. One that cannot be applied is refused."""
    return None


def adapters_gib(adapters: Sequence[Adapter], vllm_args: Mapping[str, Any]) -> float:
    """What they add to an engine's pool on a GPU."""
    return 0
