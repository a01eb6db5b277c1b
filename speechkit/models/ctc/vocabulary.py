"""What each of a CTC model's outputs writes."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Self

import regex

from speechkit.core.errors import SetupError

_MARKER = regex.compile(r"<.+>|\[.+\]")
"""The blank, `[UNK]`, `</s>` and the like. Checkpoints disagree on which of them is the blank."""
_PIECE_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
_OMNILINGUAL_START = ("<s>", "<pad>", "</s>", "<unk>")
_OMNILINGUAL_LEAST_TOKENS = 9000


class CtcVocabulary:
    def __init__(
        self,
        ids: Mapping[str, int],
        delimiter: str = " ",
        silent: Collection[str] = (),
        lower_case: bool = False,
    ) -> None:
        """The `silent` tokens write nothing. A vocabulary of capitals alone writes lower case."""
        self.is_omnilingual = len(ids) >= _OMNILINGUAL_LEAST_TOKENS and all(
            ids.get(token) == index for index, token in enumerate(_OMNILINGUAL_START)
        )
        texts = {
            index: token.replace(delimiter, " ").replace(_PIECE_SPACE, " ")
            for token, index in ids.items()
            if token == delimiter or not (token in silent or _MARKER.fullmatch(token))
        }
        # ß has no capital in most such vocabularies.
        lower_case = lower_case or "".join(texts.values()).replace("ß", "").isupper()
        self._texts = {i: _lowered(text) if lower_case else text for i, text in texts.items()}

    @classmethod
    def from_lines(cls, file: Path) -> Self:
        """Reads sherpa-onnx's tokens.txt, whose lines are a token, a space and its id."""
        try:
            lines = file.read_bytes().decode().replace("\r\n", "\n").split("\n")
            pairs = (line.rpartition(" ") for line in lines if line)
            return cls({token or " ": int(index) for token, _, index in pairs})
        except ValueError:
            raise SetupError(f"Each line of {file} must be a token, a space and an id.") from None

    def text(self, label: int) -> str:
        """Returns nothing for a blank, a marker or an added token, and a space for a delimiter."""
        return self._texts.get(label, "")


def _lowered(text: str) -> str:
    return text.replace("İ", "i").lower()  # Python would leave Turkish's dot as a mark.
