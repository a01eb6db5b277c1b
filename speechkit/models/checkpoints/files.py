"""Finds a model's files, in a folder or on the Hub."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from huggingface_hub import metadata_load, model_info, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError
from huggingface_hub.utils.tqdm import (
    are_progress_bars_disabled,
    disable_progress_bars,
    enable_progress_bars,
)

from speechkit.core.errors import SetupError, describe
from speechkit.text.languages import language_code

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pt", ".gguf", ".onnx", ".nemo")
CONFIG_FILES = ("config.json", "params.json")

# Training repositories also hold optimizer states and adapters, many gigabytes of them.
SMALL_FILES = ("*.json", "merges.txt", "README.md")
SAFETENSORS_FILES = ("model.safetensors", "model-*.safetensors")
ADAPTER_FILES = "adapter_*"
MERGE_ADVICE = (
    "Merge to 16 bits first: in Unsloth, with save_pretrained_merged(folder, tokenizer, "
    'save_method="merged_16bit"); in PEFT, with merge_and_unload() on a 16-bit base model.'
)


def find_folder(model: str, files: Sequence[str]) -> Path:
    """The folder itself, or a download of these files of a Hub repository."""
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    if not HUB_ID.fullmatch(model):
        raise SetupError(f"{model!r} is neither a folder nor a Hub id such as 'owner/name'.")
    has_weights = any(name.endswith(WEIGHT_SUFFIXES) for name in files)
    is_quick = not has_weights or any(
        isinstance(try_to_load_from_cache(model, n), str) for n in files
    )
    with hub_errors(model), _without_progress_bars() if is_quick else nullcontext():
        return Path(snapshot_download(model, allow_patterns=list(files), ignore_patterns="*/*"))


def find_checkpoint(model: str) -> Path:
    """A transformers checkpoint, with its weights in one format."""
    _refuse_unservable_quantization(model)  # Before gigabytes download.
    folder = find_folder(model, (*SMALL_FILES, *SAFETENSORS_FILES))
    if any(folder.glob("*.safetensors")):
        return folder
    return find_folder(model, (*SMALL_FILES, "pytorch_model.bin", "pytorch_model-*.bin"))


def file_sizes(model: str) -> dict[str, int]:
    """The bytes of each file at the top of a folder or a repository. No weights download."""
    if not Path(model).expanduser().is_dir():
        with suppress(SetupError), hub_errors(model):  # Offline, the cache has all that can load.
            files = model_info(model, files_metadata=True).siblings or ()
            return {file.rfilename: file.size or 0 for file in files if "/" not in file.rfilename}
    found = find_folder(model, CONFIG_FILES).iterdir()
    return {file.name: file.stat().st_size for file in found if file.is_file()}


def weight_files(folder: Path) -> list[Path]:
    """The one file or the shards that hold the weights, safetensors for preference."""
    fault = "has no model.safetensors or pytorch_model.bin, nor shards"
    for whole in (folder / "model.safetensors", folder / "pytorch_model.bin"):
        if whole.is_file():
            return [whole]
        shards = indexed_shards(whole)
        if missing := [shard.name for shard in shards if not shard.is_file()]:
            fault = f"lacks {missing[0]}, which {whole.name}.index.json names"
            if len(missing) < len(shards):  # Else the index may be left from an earlier save.
                raise SetupError(f"{folder} {fault}.")
        elif shards:
            return shards
    # Without an index transformers would not find these, but vLLM does.
    others = sorted({*folder.glob("*.safetensors")} - {*folder.glob(ADAPTER_FILES)})
    if not others:
        raise SetupError(f"{folder} {fault}.")
    return others


def indexed_shards(whole: Path) -> list[Path]:
    """The files that an index names in place of this one. They may not exist."""
    names = read_config(whole.parent, f"{whole.name}.index.json").get("weight_map", {}).values()
    return [whole.parent / name for name in sorted({*names} - {whole.name})]


def card_metadata(folder: Path) -> dict[str, Any]:
    try:
        return metadata_load(folder / "README.md") or {}
    except Exception:  # No card, or one that is not valid YAML: the model works without it.
        return {}


def card_languages(folder: Path) -> tuple[str, ...]:
    listed = card_metadata(folder).get("language") or []
    # YAML reads Norwegian's bare code as false.
    names = ["no" if n is False else str(n) for n in (listed if type(listed) is list else [listed])]
    return tuple(dict.fromkeys(filter(None, map(language_code, names))))


def holds_no_model(path: str) -> bool:
    """Whether this is a folder of handler files alone, which leaves the choice to the settings."""
    folder = Path(path).expanduser()
    return folder.is_dir() and not any(
        file.name in CONFIG_FILES or file.suffix in WEIGHT_SUFFIXES for file in folder.iterdir()
    )


def read_config(folder: Path, name: str = "config.json") -> dict[str, Any]:
    """The file's object, or an empty one if there is no such file."""
    if not (folder / name).is_file():
        return {}
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except (ValueError, TypeError) as error:
        raise SetupError(f"{folder / name} is not a JSON object: {error}") from None


def _refuse_unservable_quantization(model: str) -> None:
    config = read_config(find_folder(model, ["config.json"]))
    quantization = config.get("quantization_config") or {}
    flags = (quantization.get("load_in_4bit"), quantization.get("load_in_8bit"))
    if quantization.get("quant_method") == "bitsandbytes" or any(flags):
        raise SetupError(
            f"{model} holds bitsandbytes weights, which cannot be served. {MERGE_ADVICE} "
            "If they are merged already, delete quantization_config from config.json."
        )
    if "quantization" in config and "quant_method" not in quantization and "bits" in quantization:
        raise SetupError(f"{model} is quantized for MLX. Use the model that it was made from.")


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    if are_progress_bars_disabled() or "HF_HUB_DISABLE_PROGRESS_BARS" in os.environ:
        yield
        return
    disable_progress_bars()
    try:
        yield
    finally:
        enable_progress_bars()


@contextmanager
def hub_errors(model: str) -> Iterator[None]:
    try:
        yield
    except GatedRepoError as error:
        raise SetupError(
            f"{model} is gated. Accept its terms on the Hub, and set HF_TOKEN to your token."
        ) from error
    except RepositoryNotFoundError as error:
        raise SetupError(
            f"{model} is neither a folder nor on the Hub. If it is private, set HF_TOKEN."
        ) from error
    except Exception as error:
        raise SetupError(f"Could not download {model}: {describe(error)}") from error
