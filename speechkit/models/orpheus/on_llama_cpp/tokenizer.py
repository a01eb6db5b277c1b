"""The tokenizer of a GGUF, for text alone.

llama.cpp's own turns a typed `<custom_token_3>` into a control id, whatever it is told.
"""

from collections.abc import Sequence

from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from speechkit.core.errors import SetupError
from speechkit.models.orpheus.vocabulary import BEGIN_OF_TEXT, is_control_token

LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
"""Every Orpheus was trained on text that was split so, whichever name its converter wrote."""


def added_tokens(tokens: Sequence[str]) -> list[dict[str, object]]:
    """The added tokens that a profile may allow, as `TextEncoder` reads them."""
    added = enumerate(tokens[BEGIN_OF_TEXT:], BEGIN_OF_TEXT)
    return [{"id": at, "content": token} for at, token in added if not is_control_token(token)]


def text_tokenizer(name: str, tokens: Sequence[str], merges: Sequence[str]) -> Tokenizer:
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
