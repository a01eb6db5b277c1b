"""What stands for a model's files in the key of a cached result."""

import re
from pathlib import Path

from huggingface_hub import constants

from speechkit.models.checkpoints.files import WEIGHT_SUFFIXES
from speechkit.models.checkpoints.gguf_files import split_choice
from speechkit.models.checkpoints.source import Model
from speechkit.models.checkpoints.tensor_file import stamp

# A model's folder may hold the user's texts and our outputs too, so not every file counts.
_SIDE_FILES = re.compile(
    r"(.*config|.*\.onnx|.*\.index|params|speechkit|tekken|vocab|normalizer|.*_tokens.*)\.json"
    r"|tokenizer.*|chat_template.*|merges\.txt|README\.md"
)


def local_files(name: str) -> list[Path]:
    """Lists the files that a model is loaded from, if its name is a path."""
    path = split_choice(Model(name))[0].path
    if not path.is_dir():
        return [file for file in (path, Path(f"{path}.json")) if file.is_file()]
    return [
        file
        for file in sorted(path.iterdir())
        if (file.suffix in WEIGHT_SUFFIXES or _SIDE_FILES.fullmatch(file.name)) and file.is_file()
    ]


def files_fingerprint(name: str) -> object:
    """Returns a value that changes when the model is saved again, or the Hub's cache updates."""
    holder, choice = split_choice(Model(name))
    if not holder.is_on_hub:
        return holder.identity, choice, [stamp(file) for file in local_files(name)]
    ref = Path(constants.HF_HUB_CACHE, f"models--{holder.name.replace('/', '--')}", "refs", "main")
    return holder.identity, choice, ref.read_text() if ref.is_file() else None
