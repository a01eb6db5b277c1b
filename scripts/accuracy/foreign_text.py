"""Scores `foreign_language` on news sentences, one at a time.

    python -m scripts.accuracy.foreign_text LAFAND [--split dev] [--show]

LAFAND is a clone of github.com/masakhane-io/lafand-mt. The thresholds were chosen on its dev split,
so only the test split is a score.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from speechkit.text.identify import foreign_language
from speechkit.text.languages import language_code, language_name

LANGUAGES = ("en", "pcm", "yo", "ig", "ha", "sw", "fr", "am", "tw", "wo", "zu", "ee", "fon")


def sentences(clone: Path, split: str) -> dict[str | None, list[str]]:
    """Each language's sentences, without repeats."""
    found: dict[str | None, set[str]] = defaultdict(set)
    for file in clone.glob(f"data/json_files/*/{split}.json"):
        with file.open(encoding="utf-8") as lines:
            for line in lines:
                for language, text in json.loads(line)["translation"].items():
                    found[language_code(language)].add(text)
    return {language: sorted(texts) for language, texts in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--show", action="store_true", help="Print each false alarm.")
    arguments = parser.parse_args()
    corpus = sentences(arguments.clone, arguments.split)
    for language in LANGUAGES:
        texts = corpus[language]
        alarms = [(found, text) for text in texts if (found := foreign_language(text, language))]
        answers = [foreign_language(text, "en") for text in texts]
        right = answers.count(language)
        print(
            f"{language_name(language)}: {len(texts)} sentences, {len(alarms)} foreign to its own "
            f"voice. For an English voice, {right / len(texts):.1%} found and "
            f"{(len(texts) - answers.count(None) - right) / len(texts):.1%} given another language."
        )
        for found, text in alarms if arguments.show else ():
            print(f"  {found}: {text}")


if __name__ == "__main__":
    main()
