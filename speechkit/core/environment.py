"""Environment variables that only one library, or one child process, should see."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def changed_environment(values: Mapping[str, str], *also_restored: str) -> Iterator[None]:
    """Set variables for a while. Use it only while loading an engine, since they load in turn."""
    names = {*values, *also_restored}
    before = {name: os.environ[name] for name in names if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in names:
            os.environ.pop(name, None)
        os.environ.update(before)
