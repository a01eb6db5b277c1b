"""Scores the words as spoken against public English references.

    python -m scripts.accuracy.reading NEMO [--half first] [--show]

NEMO is a clone of github.com/NVIDIA/NeMo-text-processing. The rules were written with its test
cases and the first half of each corpus at hand, so only the second half is a score.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import regex

from speechkit.text.spoken.normalizer import Normalizer

CASES = "tests/nemo_text_processing/en/data_text_normalization"
CORPORA = ("GoogleTN", "LibriTTS")
STYLES = {
    "and": "", "the": "", "oh": "o", "zero": "o", "negative": "minus", "mr": "mister",
    "mrs": "missus", "misses": "missus",
}  # fmt: skip
"""Wordings that are equally right."""

Pairs = list[tuple[str, str]]


def test_cases(clone: Path) -> Pairs:
    files = (f for f in sorted((clone / CASES).glob("*.txt")) if "with_audio" not in f.name)
    lines = (line.split("~") for file in files for line in file.read_text().splitlines())
    return [(line[0], line[1]) for line in lines if len(line) == 2]


def corpus(clone: Path, name: str, half: str) -> Pairs:
    """Every other sentence."""
    rows = map(json.loads, (clone / f"data/{name}.json").read_text().splitlines())
    return [(row["text"], row["gt_normalized"]) for row in rows][
        ("first", "second").index(half) :: 2
    ]


def letters(text: str) -> str:
    """The text without case, punctuation, spaces or differences of style."""
    words = regex.findall(r"[\p{L}\d]+|[%\p{Sc}]", text.lower().replace("'", ""))
    return "".join(STYLES.get(word, word) for word in words).replace("metre", "meter")


def score(pairs: Pairs, read: Callable[[str], str], show: bool = False) -> str:
    """How many sentences came out right, of those that need rewording and of the rest."""
    right, totals = Counter[bool](), Counter[bool]()
    for typed, reference in pairs:
        is_plain = letters(typed) == letters(reference)
        is_right = letters(spoken := read(typed)) == letters(reference)
        totals[is_plain] += 1
        right[is_plain] += is_right
        if show and not is_right:
            print(f"{typed}\n  ours: {spoken}\n  want: {reference}")
    counts = ((right[is_plain], totals[is_plain]) for is_plain in (False, True))
    shares = (f"{a} of {b} ({a / max(b, 1):.1%})" for a, b in counts)
    return "reworded rightly {}, left alone {}".format(*shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--half", choices=("first", "second"), default="second")
    parser.add_argument("--show", action="store_true", help="Print each difference.")
    arguments = parser.parse_args()
    sets = {name: corpus(arguments.clone, name, arguments.half) for name in CORPORA}
    for name, pairs in {"NeMo's cases": test_cases(arguments.clone), **sets}.items():
        result = score(pairs, lambda text: Normalizer("mdy")(text, "en").spoken, arguments.show)
        print(f"{name}: {result}")


if __name__ == "__main__":
    main()
