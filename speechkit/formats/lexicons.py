"""A pronunciation lexicon's file: a JSON object, or a word and its respelling on each line."""

import csv
import json
from pathlib import Path

from speechkit.core.errors import InvalidRequestError, SetupError
from speechkit.core.option_values import SHAPE, Respellings
from speechkit.text.clean import require_unicode
from speechkit.text.encoding import decode_text

SEPARATORS = "\t=;,"
"""The first of these that parts the first entry in two serves for all."""
HEADER = ("word", "words", "term", "name", "text"), ("respelling", "pronunciation", "alias", "say")


def read_lexicon(path: Path) -> Respellings:
    try:
        text = decode_text(path.read_bytes(), "It")
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            entries = Respellings.of(json.loads(text))
            require_unicode("".join(map("".join, entries.pairs)), "It")
            return entries
        return Respellings.of(_pairs(text))
    except RecursionError:
        raise SetupError(f"The lexicon {path} is nested too deeply. It {SHAPE}") from None
    except (OSError, ValueError, csv.Error, InvalidRequestError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SetupError(f"The lexicon {path} cannot be read. {cause}") from None


def _pairs(text: str) -> list[list[str]]:
    numbered = enumerate(text.split("\n"), 1)
    lines = [(n, line) for n, line in numbered if line.strip(SEPARATORS + " ") and line[:2] != "# "]
    separator = next((s for s in SEPARATORS if lines and len(_cells(lines[0][1], s)) == 2), "=")
    pairs = [_cells(line, separator) for _, line in lines]
    for (number, _), pair in zip(lines, pairs, strict=True):
        if len(pair) != 2:
            raise InvalidRequestError(f"Line {number} must be like: word {separator} respelling")
    has_header = pairs and all(c.lower() in n for c, n in zip(pairs[0], HEADER, strict=True))
    return pairs[1:] if has_header else pairs


def _cells(line: str, separator: str) -> list[str]:
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in row if cell.strip()]
