"""A Whisper checkpoint's tokens."""

import copy
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from tokenizers import Tokenizer, models, pre_tokenizers

from speechkit.models.checkpoints.byte_level import BYTES_BY_SYMBOL
from speechkit.text.languages import language_code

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
        self.borrowed: dict[str, str] = {}
        """The languages that share the token of one in `languages`, each with that one."""
        names = {number: name for name, number in self.ids.items()}
        self.tokens = [names.get(i, f"<|{self.seconds(i):.2f}|>") for i in range(size)]

    def with_languages(self, declared: Mapping[str, int]) -> Self:
        """The vocabulary in which these tokens stand for these languages, and for no others.

        Of several languages with one token, the first is the one that is detected.
        """
        changed, owners = copy.copy(self), {t: code for code, t in reversed([*declared.items()])}
        changed.borrowed = {c: owners[t] for c, t in declared.items() if owners[t] != c}
        changed.languages, changed.tokens = {}, [*self.tokens]
        for code, token in self.languages.items():
            if token not in owners and language_code(code) in declared:
                changed.tokens[token] = f"<|unused{token}|>"
            elif token not in owners:
                changed.languages[code] = token
        for token, code in owners.items():
            # CTranslate2 reports a language by its token's name.
            changed.languages[code], changed.tokens[token] = token, f"<|{code}|>"
        return changed

    def may_name_a_language(self, token: int) -> bool:
        """Whether it is a language's token, or one that a fine-tune has added."""
        return token in self.languages.values() or self.timestamps.stop <= token < len(self.tokens)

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
