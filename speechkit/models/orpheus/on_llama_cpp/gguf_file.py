"""Reads a GGUF, and refuses one that is not a whole Orpheus."""

from pathlib import Path
from typing import Any

import gguf

from speechkit.core.errors import SetupError, describe
from speechkit.models.checkpoints.gguf_files import MAGIC
from speechkit.models.orpheus.vocabulary import AUDIO_IDS, SPEECH_IDS

EMBEDDING, HEAD = "token_embd.weight", "output.weight"
AUDIO_TOKEN_PREFIX = "<custom_token_"
LFS_POINTER = b"version https://git-lfs"


class OrpheusGguf:
    def __init__(self, path: Path) -> None:
        self.path = path
        reader = _read(path)
        self.fields = reader.fields
        self.tensors = {tensor.name: tensor for tensor in reader.tensors}
        if (pieces := self.value("split.count") or 1) > 1:
            raise SetupError(
                f"{path} is one of {pieces} pieces of a model. Join them with "
                "`llama-gguf-split --merge`."
            )
        self.tokens: list[str] = self.value(gguf.Keys.Tokenizer.LIST) or []
        if fault := self._difference_from_orpheus():
            raise SetupError(f"{path} is not an Orpheus model: {fault}.")

    def value(self, key: str) -> Any:
        return self.fields[key].contents() if key in self.fields else None

    @property
    def head(self) -> gguf.ReaderTensor:
        return self.tensors.get(HEAD, self.tensors[EMBEDDING])

    def _difference_from_orpheus(self) -> str | None:
        if (architecture := self.value(gguf.Keys.General.ARCHITECTURE)) != "llama":
            return f"its architecture is {architecture!r}, and Orpheus's is 'llama'"
        if self.value(gguf.Keys.General.TYPE) == "adapter":
            return "it is a LoRA adapter. Merge it into its base with `llama-export-lora`"
        if EMBEDDING not in self.tensors:
            return f"it has no {EMBEDDING}"
        if (rows := min(len(self.tensors[EMBEDDING].data), len(self.head.data))) < SPEECH_IDS.stop:
            return f"its vocabulary is {rows:,}, and the speech tokens need {SPEECH_IDS.stop:,}"
        if len(self.tokens) <= AUDIO_IDS.start:
            return "its tokenizer is missing, or lacks the speech tokens"
        if not (first := self.tokens[AUDIO_IDS.start]).startswith(AUDIO_TOKEN_PREFIX):
            return f"it has {first!r} where Orpheus's first audio token is"
        return None


def _read(path: Path) -> gguf.GGUFReader:
    with path.open("rb") as file:
        start = file.read(len(LFS_POINTER))
    if start == LFS_POINTER:
        raise SetupError(f"{path} is a Git LFS pointer, and not the model. Run `git lfs pull`.")
    if not MAGIC.startswith(start[: len(MAGIC)]):
        raise SetupError(f"{path} is not a GGUF file: it starts with {start!r}.")
    try:
        return gguf.GGUFReader(path)
    except (ValueError, IndexError, KeyError) as error:
        raise SetupError(
            f"{path} is cut short or damaged: it has {path.stat().st_size:,} bytes. "
            f"Download it again. ({describe(error)})"
        ) from error
