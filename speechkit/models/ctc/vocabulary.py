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
MOST_TOKENS_WITHOUT_OUTPUT = 2
"""Some recipes size the head before they add `<s>` and `</s>`."""
SPARE_OUTPUTS, SPARE_OUTPUT_SHARE = 8, 0.25
"""A head may be rounded up by this many outputs, or by this share of them."""


class CtcVocabulary:
    def __init__(
        self,
        ids: Mapping[str, int],
        delimiter: str = " ",
        silent: Collection[str] = (),
        lower_case: bool = False,
        added: Mapping[int, str] | None = None,
    ) -> None:
        """The `silent` tokens write nothing. A vocabulary of capitals alone writes lower case.

        The tokens that were `added` to a tokenizer take only the ids that are free.
        """
        self._own_ids = {*ids.values()}
        self._tokens = {**(added or {}), **{index: token for token, index in ids.items()}}
        self.is_omnilingual = len(ids) >= _OMNILINGUAL_LEAST_TOKENS and all(
            ids.get(token) == index for index, token in enumerate(_OMNILINGUAL_START)
        )
        texts = {
            index: token.replace(delimiter, " ").replace(_PIECE_SPACE, " ")
            for index, token in self._tokens.items()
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
        """Returns nothing for a blank, a marker or a spare output, and a space for a delimiter."""
        return self._texts.get(label, "")

    def unmatched(self, outputs: int) -> tuple[int, int]:
        """How many tokens have no output in a head of this size, and how many outputs no token."""
        labels = {*range(outputs)}
        return len(self._own_ids - labels), len(labels - self._tokens.keys())

    def check_fit(self, outputs: int, name: str, head_name: str) -> None:
        unwritten, spare = self.unmatched(outputs)
        most_spare = max(SPARE_OUTPUTS, SPARE_OUTPUT_SHARE * outputs)
        if unwritten > MOST_TOKENS_WITHOUT_OUTPUT or spare > most_spare:
            raise SetupError(
                f"{name} has {len(self._own_ids)} tokens, but {head_name} has {outputs} outputs, "
                "so they were not made for each other. Use the tokenizer that it was trained with."
            )


def _lowered(text: str) -> str:
    return text.replace("İ", "i").lower()  # Python would leave Turkish's dot as a mark.
