"""Reads the loosely typed fields of a request, and notes those that nothing read."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from speechkit.core.declaration import Option, show
from speechkit.core.errors import InvalidRequestError
from speechkit.core.suggest import near_miss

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

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def is_set(self, key: str) -> bool:
        """Asking does not count as reading it."""
        return bool(self._values.get(key))

    def get(self, key: str) -> Any:
        self._read.add(key)
        return self._values.get(key)

    def skip(self, *keys: str) -> None:
        """These draw no warning if they go unread."""
        self._read.update(keys)

    def nested(self, key: str) -> "Fields":
        return Fields(self.get(key) or {}, self._prefix + key)

    def text(self, key: str) -> str | None:
        value = self.get(key)
        if value is None or isinstance(value, str):
            return value
        if value is False:  # The reference takes it for absent.
            return None
        if (text := number_as_text(value)) is None:
            raise self.refusal(key, "text")
        return text

    def texts(self, key: str) -> str | list[str] | None:
        """One text, or a list of them."""
        if not isinstance(value := self.get(key), list | tuple):
            return self.text(key) or None
        if not all(isinstance(each, str) for each in value):
            raise self.refusal(key, "text, or a list of texts")
        return [*value] or None

    def word(self, key: str) -> str:
        """One of a few choices, in lower case; empty if absent."""
        return (self.text(key) or "").strip().lower()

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

    def integer(self, key: str, warnings: list[str]) -> int | None:
        if (value := self.get(key)) is None:
            return None
        try:
            is_exact = isinstance(value, str) and value.strip().lstrip("+-").isdecimal()
            exact = int(value) if is_exact or isinstance(value, int) else float(value)
            whole = int(exact)
        except (TypeError, ValueError, OverflowError):
            raise self.refusal(key, "an integer") from None
        if whole != exact:
            warnings.append(f"{self._prefix}{key} must be an integer; {whole} was used.")
        return whole

    def option(self, key: str, option: Option, warnings: list[str]) -> Any:
        """By the option's declared type. None if absent."""
        if option.kind is bool:
            return self.flag(key) if key in self else None
        if option.kind is int:
            return self.integer(key, warnings)
        return self.number(key) if option.kind is float else self.text(key) or None

    def name(self, key: str) -> str:
        return self._prefix + key

    def refusal(self, key: str, kind: str) -> InvalidRequestError:
        fault = f"must be {kind}, not {show(self._values[key])}."
        return InvalidRequestError.about(self.name(key), fault)

    def unread_warnings(self, known: Collection[str], hints: Mapping[str, str]) -> list[str]:
        """A warning for each field that was set, and had no effect."""
        unread = [
            key
            for key, value in self._values.items()
            if key not in self._read and not _is_unset(value)
        ]
        warnings = []
        for key in unread[:MAX_NAMED_FIELDS]:
            name = show(key).strip("'")
            if key in hints:
                reason = f"{hints[key]}."
            elif key in known:
                reason = "it does not apply to this request."
            else:
                close = near_miss(name, known)
                reason = f"did you mean {close}?" if close else "it is not a known field."
            warnings.append(f"{self._prefix}{name} was ignored: {reason}")
        if len(unread) > MAX_NAMED_FIELDS:
            warnings.append(f"{len(unread) - MAX_NAMED_FIELDS} more fields were ignored.")
        return warnings


def number_as_text(value: object) -> str | None:
    if isinstance(value, bool):
        return None
    if isinstance(value, int):
        return str(value) if value.bit_length() < 4096 else None
    return str(value) if isinstance(value, float) and math.isfinite(value) else None


def _is_unset(value: object) -> bool:
    return value is False or (isinstance(value, str | list | dict) and not value)
