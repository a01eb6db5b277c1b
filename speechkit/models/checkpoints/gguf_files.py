"""Finds the one GGUF that a model's name means: a file, or a choice among several."""

import re
from collections.abc import Collection
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.files import HUB_ID, file_sizes, hub_errors, read_config
from speechkit.models.checkpoints.source import Model

SUFFIX = ".gguf"
MAGIC = b"GGUF"
DEFAULT_QUANTIZATION = "Q4_K_M"
WITH_CHOICE = re.compile(rf"(?:hf\.co/)?(?:(.+):([\w.-]+)|({HUB_ID.pattern})/([^/]+\.gguf))")
"""`source:Q8_0`, as llama.cpp and Ollama spell it, `source:file` or `owner/name/file.gguf`."""
NOT_MODELS = re.compile(r"^\._|mmproj|(^|\.)imatrix\.gguf$", re.IGNORECASE)
"""What macOS and llama.cpp's tools leave beside a model, under the same suffix."""
OTHER_MODELS = re.compile(r"(?!adapter_).*\.(safetensors|nemo)|pytorch_model.*\.bin|model\.bin")


def holds_gguf(model: Model) -> bool:
    return _is_named(model) or bool(_ggufs(model.file_names))


def holds_only_gguf(model: Model) -> bool:
    """A config.json says nothing here: many repositories of GGUFs have one."""
    if _is_named(model):
        return True
    if _is_cached_as_another_family(model):  # This spares it a request to the Hub at each start.
        return False
    return are_only_ggufs(model.file_names)


def are_only_ggufs(names: Collection[str]) -> bool:
    """Whether GGUFs are the only models among these files."""
    return bool(_ggufs(names)) and not any(map(OTHER_MODELS.fullmatch, names))


def split_choice(model: Model) -> tuple[Model, str | None]:
    """The folder or the repository, and the quantization or the file that is named after it."""
    if not model.path.exists() and (match := WITH_CHOICE.fullmatch(model.name)):
        source, choice = filter(None, match.groups())
        if (holder := Model(source)).is_on_hub or holder.path.is_dir():
            return holder, choice
    return model, None


def find_gguf(model: Model) -> Path:
    """Returns the GGUF's path. From a repository, only this file downloads."""
    holder, name = choose_gguf(model)
    if not holder.is_on_hub:
        return holder.path / name
    with hub_errors(holder.name):
        return Path(hf_hub_download(holder.name, name))


def gguf_bytes(model: Model) -> int:
    """Returns the GGUF's size, without downloading it."""
    holder, name = choose_gguf(model)
    return file_sizes(holder.name)[name]


def _is_named(model: Model) -> bool:
    if model.path.is_dir() or model.is_on_hub:
        return False
    if model.path.suffix.lower() == SUFFIX or split_choice(model)[1]:
        return True
    if not model.path.is_file():
        return False
    with model.path.open("rb") as file:  # Ollama's files have no suffix.
        return file.read(len(MAGIC)) == MAGIC


def _is_cached_as_another_family(model: Model) -> bool:
    cached = model.is_on_hub and try_to_load_from_cache(model.name, "config.json")
    if not isinstance(cached, str):
        return False
    return read_config(Path(cached).parent).get("model_type") not in (None, "llama")


def _ggufs(names: Collection[str]) -> list[str]:
    return sorted(n for n in names if n.lower().endswith(SUFFIX) and not NOT_MODELS.search(n))


def choose_gguf(model: Model) -> tuple[Model, str]:
    """The folder or the repository, and the file's name. Nothing downloads."""
    if model.path.is_file():
        return Model(str(model.path.absolute().parent)), model.path.name
    holder, choice = split_choice(model)
    if not (holder.is_on_hub or holder.path.is_dir()):
        raise SetupError(f"There is no file {model.name}.")
    if not (names := _ggufs(holder.file_names)):
        raise SetupError(f"{holder.name} has no {SUFFIX} file.")
    wanted = choice or DEFAULT_QUANTIZATION
    ending = re.compile(rf"(^|[-._]){re.escape(wanted)}(\.gguf)?$", re.IGNORECASE)
    is_only = choice is None and len(names) == 1
    fitting = [wanted] if wanted in names else [n for n in names if is_only or ending.search(n)]
    if len(fitting) == 1:
        return holder, fitting[0]
    raise SetupError(
        f"{holder.name} has {len(fitting) or 'no'} files for {wanted}. Put a quantization or a "
        f"file's name after a colon, as in {holder.name}:{(fitting or names)[0]}. "
        f"It has {', '.join(names)}."
    )
