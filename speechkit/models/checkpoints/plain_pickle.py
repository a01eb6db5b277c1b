"""Reads plain data from an untrusted pickle. Nothing that it names is imported or called."""

import pickletools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, BinaryIO

VALUE_BYTES = 8
"""What one value counts for when unpacked: the size of an int64."""

_MAX_STRING = 256  # Only names are expected, and long strings are slow to compare.
_NUMBERS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_TUPLE_SIZES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


class DamagedError(Exception):
    def __str__(self) -> str:
        return "it is cut short, or contradicts itself."


class ForeignError(Exception):
    """The data is of a kind that we do not read."""


class BudgetError(Exception):
    """The data unpacks to more than its budget."""


@dataclass
class Budget:
    """How many more bytes may be unpacked. A few bytes of pickle can stand for very many."""

    bytes_left: float

    def spend(self, values: int) -> None:
        self.bytes_left -= values * VALUE_BYTES
        if self.bytes_left < 0:
            raise BudgetError


@dataclass(frozen=True)
class GlobalName:
    """A class or function that the pickle mentions."""

    module: str
    name: str


class PlainUnpickler(ABC):
    """Builds numbers, strings, lists, tuples and dicts.

    Results may be cyclic or nested to any depth, so never hash, print or recurse into them.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: list[object] = []

    @abstractmethod
    def _call(self, function: object, arguments: object) -> object:
        """What stands for the result of a call that the pickle asks for."""

    @abstractmethod
    def _persistent(self, reference: object) -> object:
        """What stands for an object that is stored outside the pickle."""

    def load(self, stream: BinaryIO) -> object:
        """Read one pickle, and leave the stream just after it."""
        self._stack, self._marks, self._memo = [], [], []
        try:
            for opcode, argument, _ in pickletools.genops(stream):
                self._budget.spend(1)
                self._step(opcode.name, argument)
            (result,) = self._stack
        except (ValueError, IndexError) as error:
            raise DamagedError from error
        return result

    def _step(self, opcode: str, argument: Any) -> None:
        stack = self._stack
        match opcode:
            case _ if opcode in _NUMBERS:
                stack.append(argument)
            case _ if opcode in _CONSTANTS:
                stack.append(_CONSTANTS[opcode])
            case "BINUNICODE" | "SHORT_BINUNICODE" if len(argument) <= _MAX_STRING:
                stack.append(argument)
            case "EMPTY_LIST":
                stack.append([])
            case "EMPTY_DICT":
                stack.append({})
            case "MARK":
                self._marks.append(len(stack))
            case "TUPLE":
                stack.append(tuple(self._pop_marked()))
            case _ if opcode in _TUPLE_SIZES:
                stack.append(tuple(self._pop(_TUPLE_SIZES[opcode])))
            case "APPEND" | "APPENDS":
                self._extend(self._pop(1) if opcode == "APPEND" else self._pop_marked())
            case "SETITEM" | "SETITEMS":
                self._update(self._pop(2) if opcode == "SETITEM" else self._pop_marked())
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                if argument not in (None, len(self._memo)):  # Picklers number them in order.
                    raise DamagedError
                self._memo.append(stack[-1])
            case "BINGET" | "LONG_BINGET":
                stack.append(self._memo[argument])
            case "GLOBAL" | "STACK_GLOBAL":
                module, name = argument.split(" ") if opcode == "GLOBAL" else self._pop(2)
                if not (isinstance(module, str) and isinstance(name, str)):
                    raise DamagedError
                stack.append(GlobalName(module, name))
            case "REDUCE":
                stack.append(self._call(*self._pop(2)))
            case "BINPERSID":
                stack.append(self._persistent(stack.pop()))
            case "BUILD":  # Attributes, such as a state dict's metadata, are dropped.
                stack.pop()
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                raise ForeignError

    def _pop(self, count: int) -> list[Any]:
        start = len(self._stack) - count
        if not 0 <= start <= len(self._stack):
            raise DamagedError
        items = self._stack[start:]
        del self._stack[start:]
        return items

    def _pop_marked(self) -> list[Any]:
        return self._pop(len(self._stack) - self._marks.pop())

    def _extend(self, items: list[Any]) -> None:
        if not isinstance(target := self._stack[-1], list):
            raise DamagedError
        target.extend(items)

    def _update(self, items: list[Any]) -> None:
        if not isinstance(target := self._stack[-1], dict):
            raise DamagedError
        # Hashing a deeply nested tuple would overflow the C stack.
        if not all(isinstance(key, str) for key in items[::2]):
            raise ForeignError
        target.update(zip(items[::2], items[1::2], strict=True))
