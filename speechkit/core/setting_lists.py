"""Settings that hold lists: as text with commas, or from Python as lists and mappings."""

import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import AnyUrl, SecretStr

MAX_KEY_NAME = 64


def read_names(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [name.strip() for name in re.split(r"[,\n]", value) if name.strip()]


def read_models(value: Any) -> list[tuple[str, str]]:
    """Each name with its id or path. One that is given no name is its own."""
    models = []
    for name, source in _pairs(value):
        if source is None:
            source = name
        elif isinstance(source, str) and name.startswith(("/", "~", "./", "../")):
            name = source = source if source == name else f"{name}={source}"  # A path with a "=".
        if not (name and source):
            raise ValueError("each entry must be id-or-path, or name=id-or-path")
        models.append((name, source))
    _require_distinct(name for name, _ in models)
    return models


def read_aliases(value: Any) -> list[tuple[str, str]]:
    aliases = [(alias.casefold(), voice) for alias, voice in _pairs(value)]
    if not all(alias and voice for alias, voice in aliases):
        raise ValueError("each entry must be alias=voice")
    _require_distinct(alias for alias, _ in aliases)
    return aliases


def read_keys(value: Any) -> list[tuple[str, str]]:
    """Pairs of a name and a key. A name has several while it rotates. No error quotes a key."""
    keys = []
    for number, (name, key) in enumerate(_pairs(value), 1):
        key = key.get_secret_value() if isinstance(key, SecretStr) else key
        # A key in base64 that lacks its name would split at its padding.
        if not isinstance(key, str) or not key.strip("="):
            raise ValueError(f"entry {number} must be name=key")
        if not (0 < len(name) <= MAX_KEY_NAME and name.isprintable()):
            raise ValueError(f"entry {number} needs a name of 1 to {MAX_KEY_NAME} characters")
        keys.append((name, key))
    if len({key for _, key in keys}) < len(keys):
        raise ValueError("two entries have the same key")
    if not keys and isinstance(value, str):  # The server would be open.
        raise ValueError("it is set, but holds no name=key")
    return keys


def read_origins(value: Any) -> list[str]:
    """The origins, written as browsers write them."""
    return [text if text in ("*", "null") else _origin(text) for text in read_names(value)]


def _origin(text: str) -> str:
    if not re.fullmatch(r"[a-zA-Z][\w+.-]*://[^/?#@*\s]+/?", text):
        raise ValueError(f"{text!r} is not an origin, such as https://app.example.com")
    return str(AnyUrl(text)).rstrip("/")


def _pairs(value: Any) -> Iterable[tuple[str, Any]]:
    """What stands before each entry's first "=", and what after it: None if it has none."""
    entries = value.items() if isinstance(value, Mapping) else read_names(value)
    for entry in entries if isinstance(entries, Iterable) else [entries]:
        if isinstance(entry, str):
            left, is_pair, right = entry.partition("=")
            entry = (left, right if is_pair else None)
        elif isinstance(entry, os.PathLike):
            entry = (os.fspath(entry), None)
        match entry:
            case (str() as name, str() | os.PathLike() as text):
                yield unicodedata.normalize("NFC", name.strip()), os.fspath(text).strip()
            case (str() as name, other):
                yield unicodedata.normalize("NFC", name.strip()), other
            case _:
                raise ValueError("it must be a list of texts, or a mapping")


def _require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{name!r} is there twice")
