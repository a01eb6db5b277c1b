"""A model as the user named it, and what its small files say."""

from functools import cached_property
from pathlib import Path
from typing import Any

from speechkit.models.checkpoints.files import (
    CONFIG_FILES,
    HUB_ID,
    file_sizes,
    find_folder,
    read_config,
)


class Model:
    """A folder, a file, a Hub id or a name, as the user gave it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.path = Path(name).expanduser()
        self.is_on_hub = bool(HUB_ID.fullmatch(name)) and not self.path.exists()

    @property
    def identity(self) -> str:
        """A key that is the same for all spellings of one folder or Hub id."""
        return str(self.path.resolve()) if self.path.exists() else self.name.lower()

    @cached_property
    def config(self) -> dict[str, Any]:
        """The model's config.json. Empty if it has none."""
        return read_config(self._folder) if self._folder else {}

    @cached_property
    def params(self) -> dict[str, Any]:
        """The model's params.json, which is Mistral's form of config. Empty if it has none."""
        return read_config(self._folder, "params.json") if self._folder else {}

    @cached_property
    def file_names(self) -> tuple[str, ...]:
        """The names of the files at the top of the model's folder or repository."""
        return tuple(file_sizes(self.name)) if self._has_files else ()

    @property
    def _has_files(self) -> bool:
        return self.path.is_dir() or self.is_on_hub

    @cached_property
    def _folder(self) -> Path | None:
        return find_folder(self.name, CONFIG_FILES) if self._has_files else None
