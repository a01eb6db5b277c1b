"""Finds an adapter's files, and tells an adapter from a merge that was saved beside one."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

from huggingface_hub import model_info, try_to_load_from_cache

from speechkit.models.checkpoints.files import ADAPTER_FILES, HUB_ID, find_folder

CONFIG_FILE = "adapter_config.json"
WEIGHT_FILES = ("adapter_model.safetensors", "adapter_model.bin")
SIDE_FILES = (CONFIG_FILE, "README.md", "generation_config.json", "speechkit.json")
MODEL_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")
LISTING_SECONDS = 30


def find_adapter(source: str) -> Path | None:
    """Returns the adapter's folder, or None if `source` is anything but an adapter alone."""
    path = Path(source).expanduser()
    if path.is_dir():
        return path if _is_adapter_alone(_names_in(path)) else None
    if path.exists() or not HUB_ID.fullmatch(source):
        return None
    try:
        listed = model_info(source, timeout=LISTING_SECONDS).siblings or ()
    except Exception:  # Unless it is cached, whatever loads it as a model will say what is wrong.
        return _cached(source)
    names = {file.rfilename for file in listed if "/" not in file.rfilename}
    if not _is_adapter_alone(names):
        return None
    weights = [name for name in WEIGHT_FILES if name in names][:1]
    return find_folder(source, [*(name for name in SIDE_FILES if name in names), *weights])


def _cached(source: str) -> Path | None:
    for name in WEIGHT_FILES:
        if isinstance(weights := try_to_load_from_cache(source, name), str):
            folder = Path(weights).parent
            return folder if _is_adapter_alone(_names_in(folder)) else None
    return None


def _names_in(folder: Path) -> set[str]:
    return {file.name for file in folder.iterdir()}


def _is_adapter_alone(names: Collection[str]) -> bool:
    others = [name for name in names if not fnmatchcase(name, ADAPTER_FILES)]
    has_model = any(fnmatchcase(name, weights) for name in others for weights in MODEL_WEIGHTS)
    return not has_model and bool({*names} & {CONFIG_FILE, *WEIGHT_FILES})
