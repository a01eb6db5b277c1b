"""What keeps the source readable, where no linter checks it."""

import ast
import inspect
import re
from collections import defaultdict
from pathlib import Path

import pytest

import speechkit
from speechkit import SpeechKit

ROOT = Path(speechkit.__file__).parent
TREES = {path.relative_to(ROOT): ast.parse(path.read_text("utf-8")) for path in ROOT.rglob("*.py")}


def test_no_two_types_share_a_name():
    places = defaultdict(list)
    for path, tree in TREES.items():
        for node in tree.body:
            match node:
                case ast.ClassDef(name) | ast.AnnAssign(ast.Name(name), ast.Name("TypeAlias")):
                    places[name.lstrip("_")].append(str(path))
    assert len(places) > 100
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_no_docstring_goes_on_from_its_name():
    fragments = [
        f"{path}:{node.lineno}"
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if re.match(r"(And|Of|That of|Those of|See) ", str(node.value.value))
    ]
    assert fragments == []


@pytest.mark.parametrize("name", [name for name in vars(SpeechKit) if not name.startswith("_")])
def test_the_kit_s_docstrings_name_their_arguments(name):
    member = getattr(SpeechKit, name)
    arguments = [] if isinstance(member, property) else [*inspect.signature(member).parameters]
    assert member.__doc__
    assert {each for each in arguments if f"`{each}" not in member.__doc__} <= {"self", "arguments"}
