"""How options are declared: as pydantic dataclasses, whose faults become our errors."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, ClassVar, Self, Union, get_args, get_origin

from pydantic import (
    BaseModel,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    TypeAdapter,
    ValidationError,
    create_model,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core.core_schema import CoreSchema, chain_schema, custom_error_schema

from speechkit.core.errors import InvalidRequestError, WrongTypeError

KINDS = {float: "a number", int: "an integer", bool: "true or false", str: "text"}
NAMED_FIRST = ("max_new_tokens", "repetition_penalty", "top_k", "top_p")
"""Of several faults, the legacy handler names the one that stands last here."""


def show(value: object) -> str:
    """A caller's value, short enough for a message."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    return reprlib.repr(value) if isinstance(value, str | int | float) else type(value).__name__


class MustBe:
    """Constraints on a field, and the words in which a value that breaks them is refused."""

    def __init__(self, wording: str, *constraints: object) -> None:
        self._wording = wording
        self._constraints = constraints

    def __get_pydantic_core_schema__(self, source: Any, inner: GetCoreSchemaHandler) -> CoreSchema:
        self._constrained: TypeAdapter[Any] = TypeAdapter(Annotated[source, *self._constraints])
        worded = custom_error_schema(
            self._constrained.core_schema, "must_be", custom_error_message=self._wording
        )
        return chain_schema([inner(source), worded])

    def __get_pydantic_json_schema__(self, schema: CoreSchema, inner: GetJsonSchemaHandler) -> Any:
        return inner(schema) | self._constrained.json_schema()


@dataclass(frozen=True)
class Option:
    field: FieldInfo
    kind: type
    """The first of its types."""


class Options:
    """A field that is itself `Options` is a group. Callers give its members beside the others."""

    __pydantic_fields__: ClassVar[dict[str, FieldInfo]]

    @classmethod
    def declared(cls) -> dict[str, Option]:
        options: dict[str, Option] = {}
        for name, option in cls._own().items():
            options |= (
                option.kind.declared() if issubclass(option.kind, Options) else {name: option}
            )
        return options

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From the callers' names. None is the same as absent."""
        rest = {name: value for name, value in values.items() if value is not None}
        own: dict[str, Any] = {}
        for name, option in cls._own().items():
            if issubclass(group := option.kind, Options):
                own[name] = group.of({key: rest.pop(key, None) for key in group._own()})
            elif (value := rest.pop(name, None)) is not None:
                own[name] = None if value is False and option.kind is str else value
        for name in rest:
            raise WrongTypeError.about(name, f"is not one of {', '.join(cls.declared())}.")
        return cls(**own)

    @classmethod
    @cache
    def _own(cls) -> dict[str, Option]:
        # An excluded field is internal: no caller can give it, and no schema shows it.
        fields = {name: f for name, f in cls.__pydantic_fields__.items() if not f.exclude}
        return {name: Option(field, _kind(field.annotation)) for name, field in fields.items()}

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_in_our_words(cls, values: Any, validate: Any) -> Any:
        try:
            return validate(values)
        except ValidationError as error:
            names = list(cls._own())
            by_place: dict[object, str] = dict(enumerate(names))
            faults = {
                str(by_place.get(fault["loc"][0], fault["loc"][0])): fault
                for fault in reversed(error.errors())
            }
        name = max(faults, key=lambda name: NAMED_FIRST.index(name) if name in NAMED_FIRST else -1)
        if (fault := faults[name])["type"] == "must_be":
            raise InvalidRequestError.about(name, f"must be {fault['msg']}.")
        if name not in names:
            raise WrongTypeError.about(name, f"is not one of {', '.join(names)}.")
        kind = KINDS.get(cls._own()[name].kind, "of another type")
        raise WrongTypeError.about(name, f"must be {kind}, not {show(fault['input'])}.")


def _kind(annotation: Any) -> type:
    origin = get_origin(annotation) or annotation
    return _kind(get_args(annotation)[0]) if origin in (Union, UnionType, Annotated) else origin


def body_model(own: type[BaseModel], *declarations: type[Options]) -> type[BaseModel]:
    """A dialect's own fields, and each declared option for which it has none."""
    fields: dict[str, Any] = {}
    for declaration in declarations:
        for name, option in declaration.declared().items():
            if name not in own.model_fields and option.kind in KINDS:
                fields.setdefault(name, (option.field.annotation, option.field))
    return create_model(own.__name__, __base__=own, **fields)
