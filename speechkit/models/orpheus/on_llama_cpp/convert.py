"""The program that writes a GGUF's speech copy into a folder, and tries it on llama.cpp."""

import json
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from speechkit.core.errors import SetupError, SpeechKitError, describe
from speechkit.models.orpheus.on_llama_cpp.gguf_file import EMBEDDING, HEAD, OrpheusGguf
from speechkit.models.orpheus.on_llama_cpp.speech_copy import (
    EMBEDDING_FILE,
    FACTS_FILE,
    MODEL_FILE,
    NO_REPACKING,
    REFUSED,
    TOKENIZER_FILE,
    SpeechCopy,
)
from speechkit.models.orpheus.prompts import build_prompt
from speechkit.models.orpheus.vocabulary import BEGIN_OF_TEXT, SPEECH_IDS, is_control_token

VOCABULARY_SIZE = "llama.vocab_size"
TRIAL_CACHE_TOKENS = 256
LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
"""Every Orpheus was trained on text that was split so, whichever name its converter wrote."""


def write_speech_copy(source: Path, folder: Path, repacks: bool = True) -> None:
    original = OrpheusGguf(source)
    merges = original.value(gguf.Keys.Tokenizer.MERGES) or []
    tokenizer = text_tokenizer(str(source), original.tokens, merges)
    spec = json.loads(tokenizer.to_str()) | {"added_tokens": _added_tokens(original.tokens)}
    (folder / TOKENIZER_FILE).write_text(json.dumps(spec))
    np.save(folder / EMBEDDING_FILE, (embedding := original.tensors[EMBEDDING]).data)
    facts = {
        "source": str(source.resolve()),
        "embedding_type": embedding.tensor_type.name,
        "is_float32": all(t.tensor_type.name == "F32" for t in original.tensors.values()),
        "repacks": repacks,
    }
    (folder / FACTS_FILE).write_text(json.dumps(facts))
    with closing(gguf.GGUFWriter(folder / MODEL_FILE, "llama")) as writer:
        _describe_model(original, writer)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def _added_tokens(tokens: Sequence[str]) -> list[dict[str, object]]:
    """The added tokens that a profile may allow, as `TextEncoder` reads them."""
    added = enumerate(tokens[BEGIN_OF_TEXT:], BEGIN_OF_TEXT)
    return [{"id": at, "content": token} for at, token in added if not is_control_token(token)]


def text_tokenizer(name: str, tokens: Sequence[str], merges: Sequence[str]) -> Tokenizer:
    """The GGUF's tokenizer, for text alone.

    llama.cpp's own turns a typed `<custom_token_3>` into a control id, whatever it is told.
    """
    ids = {token: index for index, token in enumerate(tokens[:BEGIN_OF_TEXT])}
    if not (merges and ids.keys() >= set(pre_tokenizers.ByteLevel.alphabet())):
        raise SetupError(f"{name} lacks Orpheus's tokenizer, a byte-level BPE. Convert it again.")
    halves = (merge.partition(" ")[::2] for merge in merges)
    usable = [(left, right) for left, right in halves if {left, right, left + right} <= ids.keys()]
    tokenizer = Tokenizer(models.BPE(ids, usable, ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(LLAMA_3_WORDS), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    return tokenizer


def _describe_model(original: OrpheusGguf, writer: gguf.GGUFWriter) -> None:
    for key, field in original.fields.items():
        if key.startswith("llama.") and key != VOCABULARY_SIZE:
            writer.add_key_value(key, field.contents(), *field.types)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(len(SPEECH_IDS))
    # With no head of its own, a model takes its embedding as that.
    rows = original.head.data[SPEECH_IDS.start : SPEECH_IDS.stop]
    writer.add_tensor(EMBEDDING, rows, raw_dtype=original.head.tensor_type)
    for name, tensor in original.tensors.items():
        if name not in (EMBEDDING, HEAD):
            writer.add_tensor(name, tensor.data, raw_dtype=tensor.tensor_type)


def try_on_llama_cpp(copy: SpeechCopy) -> None:
    from speechkit.models.orpheus.on_llama_cpp.context import LlamaContext, TokenChunk

    with closing(LlamaContext(copy, 1, TRIAL_CACHE_TOKENS, gpu_layers=0)) as context:
        logits = context.decode([TokenChunk(0, 0, build_prompt((), None), wants_logits=True)])
    if not np.isfinite(logits).all():
        raise SetupError(f"{copy.source} is damaged: some of its weights are not numbers.")


def main(source: Path, folder: Path, repacks: bool) -> int:
    try:
        write_speech_copy(source, folder, repacks)
        try_on_llama_cpp(SpeechCopy(source, folder))
    except SpeechKitError as error:
        reason = str(error)
    except OSError as error:
        reason = (
            f"Cannot copy {source} to {folder.parent}: {describe(error)}. It takes as much room "
            "as the file. XDG_CACHE_HOME moves that folder."
        )
    else:
        return 0
    print(json.dumps(reason))
    return REFUSED


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), NO_REPACKING not in sys.argv[3:]))
