"""Text and bytes, with any of the tokenizers that vLLM loads."""

import re
from collections.abc import Sequence
from typing import Any

from speechkit.models.checkpoints.byte_level import BYTES_BY_SYMBOL

BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")
"""SentencePiece writes a letter that it lacks as these."""
SPACE_PIECE = "▁"


class Tokens:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        # Not every control token is marked as special, and an added word is none.
        marks = (name for name in tokenizer.get_added_vocab() if name.startswith(("<", "[")))
        special = map(str, tokenizer.all_special_tokens)
        names = {name for name in (*marks, *special) if len(name) > 1}
        # Qwen3-ASR's prompt would lose anything that only looks like one.
        starts = ["<|", *sorted(name for name in names if not name.startswith("<|"))]
        self._control = re.compile(f"(?={'|'.join(map(re.escape, starts))}).", re.DOTALL)

    def as_text(self, text: str) -> str:
        """Puts a space inside each control token, since the model's class does the tokenizing."""
        return self._control.sub(r"\g<0> ", text)

    def spell(self, tokens: Sequence[int]) -> str:
        """Decodes the tokens, control tokens included."""
        names = zip(tokens, self.tokenizer.convert_ids_to_tokens(list(tokens)), strict=False)
        return "".join(self.bytes_of(t).decode(errors="replace") or str(n) for t, n in names)

    def bytes_of(self, token: int) -> bytes:
        """Returns the token's bytes. A special token has none."""
        pieces = self.tokenizer.convert_ids_to_tokens([token], skip_special_tokens=True)
        if not pieces or not (piece := pieces[0]):
            return b""
        if isinstance(piece, bytes):  # Mistral's, for a part of a letter.
            return piece
        if byte := BYTE_PIECE.fullmatch(piece):
            return bytes.fromhex(byte[1])
        if SPACE_PIECE in piece:  # Decoding it alone would lose the space.
            return str(piece).replace(SPACE_PIECE, " ").encode()
        text: str = self.tokenizer.decode([token], skip_special_tokens=True)
        if "\ufffd" not in text:
            return text.encode()
        if all(symbol in BYTES_BY_SYMBOL for symbol in piece):
            return bytes(map(BYTES_BY_SYMBOL.__getitem__, piece))
        return bytes(self.tokenizer._tokenizer.decode_single_token_bytes(token))  # tiktoken
