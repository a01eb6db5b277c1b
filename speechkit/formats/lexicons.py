"""A pronunciation lexicon's file: a JSON object, or a word and its respelling on each line."""

import csv
import json
from pathlib import Path

from speechkit.core.errors import InvalidRequestError, SetupError
from speechkit.core.respellings import Respellings
from speechkit.text.encoding import decode_text

SEPARATORS = "\t=;,"
"""The first of these that a line has parts its word from the respelling."""


def read_lexicon(path: Path) -> Respellings:
    try:
        text = decode_text(path.read_bytes(), "It")
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            return Respellings.of(json.loads(text))
        lines = enumerate(map(str.strip, text.split("\n")), 1)
        pairs = (_pair(line, number) for number, line in lines if not line.startswith("# "))
        return Respellings.of([pair for pair in pairs if pair])
    except (OSError, ValueError, csv.Error, InvalidRequestError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SetupError(f"The lexicon {path} cannot be read. {cause}") from None


def _pair(line: str, number: int) -> list[str]:
    for separator in SEPARATORS:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        cells = [cell.strip() for cell in row if cell.strip()]
        if len(cells) == 2 or (not cells and len(row) != 1):
            return cells
    raise InvalidRequestError(f"Line {number} must be like: word = respelling")
