"""A Whisper checkpoint's tokens."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers

from speechkit.models.checkpoints.byte_level import BYTES_BY_SYMBOL

SECONDS_PER_TIMESTAMP = 0.02
LANGUAGE_TOKEN = re.compile(r"<\|([a-z]{2,3})\|>")
STOCK_LANGUAGES = (
    "af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl gu ha haw he "
    "hi hr ht hu hy id is it ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms mt my ne "
    "nl nn no oc pa pl ps pt ro ru sa sd si sk sl sn so sq sr su sv sw ta te tg th tk tl tr tt uk "
    "ur uz vi yi yo yue zh iw"
)
"""Early tokenizers spell Hebrew as the last of these."""


class Vocabulary:
    """The tokens, from tokenizer.json or from the older files that most fine-tunes have."""

    def __init__(self, folder: Path, size: int) -> None:
        if (folder / "tokenizer.json").is_file():
            spec = json.loads((folder / "tokenizer.json").read_bytes())
            plain, merges = spec["model"]["vocab"], spec["model"]["merges"]
            added = {token["content"]: token["id"] for token in spec["added_tokens"]}
        else:
            plain = json.loads((folder / "vocab.json").read_bytes())
            added = json.loads((folder / "added_tokens.json").read_bytes())
            lines = (folder / "merges.txt").read_text("utf-8").splitlines()
            merges = [line for line in lines if line and not line.startswith("#version")]
        # With no added tokens, a control token typed in a prompt stays text.
        pairs: list[Any] = [
            tuple(pair.split(" ") if isinstance(pair, str) else pair) for pair in merges
        ]
        self._encoder = Tokenizer(models.BPE(plain, pairs))
        self._encoder.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)

        self.ids: dict[str, int] = plain | added
        self.end = self.ids["<|endoftext|>"]
        self.no_timestamps = self.ids["<|notimestamps|>"]
        self.timestamps = range(self.no_timestamps + 1, self.no_timestamps + 1502)
        self.languages = {m[1]: self.ids[m[0]] for t in added if (m := LANGUAGE_TOKEN.fullmatch(t))}
        names = {number: name for name, number in self.ids.items()}
        self.tokens = [names.get(i, f"<|{self.seconds(i):.2f}|>") for i in range(size)]

    @property
    def added_languages(self) -> tuple[str, ...]:
        """The languages to which a fine-tune has given a token."""
        stock = STOCK_LANGUAGES.split()
        return tuple(code for code in self.languages if code not in stock)

    def seconds(self, timestamp: int) -> float:
        return (timestamp - self.timestamps.start) * SECONDS_PER_TIMESTAMP

    def is_text(self, token: int) -> bool:
        # Words that a fine-tuned model adds come after the timestamps.
        return token < self.end or not self.tokens[token].startswith("<|")

    def encode(self, text: str) -> list[int]:
        return list(self._encoder.encode(text).ids)

    def bytes_of(self, token: int) -> bytes:
        name = self.tokens[token]
        return bytes(map(BYTES_BY_SYMBOL.__getitem__, name)) if token < self.end else name.encode()

    def decode(self, tokens: Sequence[int]) -> str:
        """Bytes are joined first, since a letter such as ẹ can span tokens."""
        return b"".join(map(self.bytes_of, tokens)).decode(errors="ignore")
