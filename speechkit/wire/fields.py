"""Reads the loosely typed fields of a request, and notes those that nothing read."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

from speechkit.core.declaration import KINDS, show
from speechkit.core.errors import InvalidRequestError
from speechkit.core.options import listed
from speechkit.core.suggest import near_miss
from speechkit.core.warnings import Warnings

Json: TypeAlias = dict[str, Any]

TRUE_WORDS = ("true", "1", "yes", "on", "t", "y")
FALSE_WORDS = ("false", "0", "no", "off", "f", "n", "", "null", "none")
MAX_NAMED_FIELDS = 20


class Fields:
    """One JSON object. A null counts as absent."""

    def __init__(self, values: object, name: str = "") -> None:
        if not isinstance(values, Mapping):
            raise InvalidRequestError(
                f"{name or 'The request'} must be an object, not {show(values)}.",
                param=name or None,
            )
        self._values = {key: value for key, value in values.items() if value is not None}
        self._prefix = f"{name}." if name else ""
        self._read: set[str] = set()
        self.warnings = Warnings()
        """Shared with the objects that are nested in it."""
        self.spellings: dict[str, str] = {}
        """The name under which the caller gave each option, for `spelled`."""

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def is_set(self, key: str) -> bool:
        """Whether it has a value that is not empty. This does not count as reading it."""
        return bool(self._values.get(key))

    def get(self, key: str) -> Any:
        self._read.add(key)
        return self._values.get(key)

    def skip(self, *keys: str) -> None:
        """Give no warning if these fields go unread."""
        self._read.update(keys)

    def nested(self, key: str) -> "Fields":
        inner = Fields(self.get(key) or {}, self.name(key))
        inner.warnings = self.warnings
        return inner

    def text(self, key: str) -> str | None:
        value = self.get(key)
        if value is None or isinstance(value, str):
            return value
        if value is False:  # The legacy handler takes it for absent.
            return None
        if (text := number_as_text(value)) is None:
            raise self.refusal(key, "text")
        return text

    def texts(self, key: str) -> list[str]:
        """The entries of a list, or of one text that has commas between them."""
        if not isinstance(value := self.get(key), list | tuple):
            return [*listed(self.text(key) or "")]
        if not all(isinstance(each, str) for each in value):
            raise self.refusal(key, KINDS[list])
        return [*value]

    def word(self, key: str, *choices: str) -> str:
        """The text in lower case, or "" if absent. With `choices`, any other is refused."""
        word = (self.text(key) or "").strip().lower()
        if choices and word not in ("", *choices):
            raise self.refusal(key, f"{', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}")
        return word

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.get(key)
        if value is None:
            return default
        if isinstance(value, str) and value.strip().lower() in TRUE_WORDS + FALSE_WORDS:
            return value.strip().lower() in TRUE_WORDS
        if isinstance(value, int | float):
            return bool(value)
        raise self.refusal(key, "true or false")

    def number(self, key: str) -> float | None:
        if (value := self.get(key)) is None:
            return None
        try:
            return float(value)
        except (TypeError, ValueError, OverflowError):
            raise self.refusal(key, "a number") from None

    def integer(self, key: str) -> int | None:
        if (value := self.get(key)) is None:
            return None
        try:
            is_exact = isinstance(value, str) and value.strip().lstrip("+-").isdecimal()
            exact = int(value) if is_exact or isinstance(value, int) else float(value)
            whole = int(exact)
        except (TypeError, ValueError, OverflowError):
            raise self.refusal(key, "an integer") from None
        if whole != exact:
            self.warnings.add(f"{self.name(key)} must be an integer; {whole} was used.")
        return whole

    def of_kind(self, key: str, kind: type) -> Any:
        """The value, read as one of KINDS. None if it is absent or empty."""
        if key not in self._values:
            return None
        if kind is bool:
            return self.flag(key)
        if kind in (int, float):
            return self.integer(key) if kind is int else self.number(key)
        return (self.texts(key) if kind is list else self.text(key)) or None

    def name(self, key: str) -> str:
        return self._prefix + key

    def error(self, key: str, fault: str) -> InvalidRequestError:
        return InvalidRequestError.about(self.name(key), fault)

    def refusal(self, key: str, kind: str) -> InvalidRequestError:
        return self.error(key, f"must be {kind}, not {show(self._values[key])}.")

    def warn_unread(self, known: Collection[str], hints: Mapping[str, str] = {}) -> Warnings:
        """Warn of each field that was set and had no effect. Returns all the warnings so far."""
        unread = [
            key
            for key, value in self._values.items()
            if key not in self._read and not _is_unset(value)
        ]
        for key in unread[:MAX_NAMED_FIELDS]:
            name = show(key).strip("'")
            if key in hints:
                reason = f"{hints[key]}."
            elif key in known:
                reason = "it does not apply to this request."
            else:
                close = near_miss(name, known)
                reason = f"did you mean {close}?" if close else "it is not a known field."
            self.warnings.add(f"{self.name(name)} was ignored: {reason}")
        if len(unread) > MAX_NAMED_FIELDS:
            self.warnings.add(f"{len(unread) - MAX_NAMED_FIELDS} more fields were ignored.")
        return self.warnings


def first_with(key: str, objects: Iterable[Fields], default: Fields) -> Fields:
    """The first of the objects that has this field."""
    for fields in objects:
        if key in fields:
            return fields
    return default


def number_as_text(value: object) -> str | None:
    if isinstance(value, bool):
        return None
    if isinstance(value, int):
        return str(value) if value.bit_length() < 4096 else None
    return str(value) if isinstance(value, float) and math.isfinite(value) else None


def _is_unset(value: object) -> bool:
    return value is False or (isinstance(value, str | list | dict) and not value)
