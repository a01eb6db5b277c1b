"""The flag `--set NAME=VALUE`, by which a measurement runs with other thresholds."""

import argparse
from ast import literal_eval
from dataclasses import fields, replace
from typing import Any, TypeVar

T = TypeVar("T", bound=Any)


def add_set_flag(parser: argparse.ArgumentParser, kind: Any) -> None:
    """Adds the flag, for the fields of this dataclass."""
    names = [field.name for field in fields(kind)]

    def assignment(text: str) -> tuple[str, object]:
        name, _, value = text.partition("=")
        try:
            if name in names:
                return name, literal_eval(value)
        except (SyntaxError, ValueError):
            raise argparse.ArgumentTypeError(f"{value!r} is not a number or a tuple.") from None
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(names)}.")

    about = f"Changes a field of {kind.__name__}. It can be repeated."
    parser.add_argument(
        "--set", type=assignment, action="append", default=[], metavar="NAME=VALUE", help=about
    )


def changed(thresholds: T, given: argparse.Namespace) -> T:
    return replace(thresholds, **dict(given.set))
