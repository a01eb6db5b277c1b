"""How options are declared: as pydantic dataclasses, whose faults become our errors."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, ClassVar, Self, TypeAlias, Union, get_args, get_origin

from pydantic import (
    BaseModel,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    TypeAdapter,
    ValidationError,
    create_model,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core.core_schema import CoreSchema, chain_schema, custom_error_schema

from speechkit.core.errors import InvalidRequestError

KINDS = {
    float: "a number", int: "an integer", bool: "true or false", str: "text",
    list: "text, or a list of texts",
}  # fmt: skip
"""The kinds of option that every front end reads by the declaration alone."""

Aliases: TypeAlias = Mapping[str, tuple[str, ...]]
"""The names under which a dialect takes an option, where that is not just the option's own."""
NO_ALIASES: Aliases = {}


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


class TakesList:
    """Marks an option whose value callers may give as a list of texts."""


@dataclass(frozen=True)
class Option:
    field: FieldInfo
    kind: type
    """`list` if it takes one, and otherwise the first of its types."""


class Options:
    """A field that is itself `Options` is a group. Callers give its members beside the others."""

    __pydantic_fields__: ClassVar[dict[str, FieldInfo]]

    @classmethod
    @cache
    def declared(cls) -> Mapping[str, Option]:
        """Every option by its name, with each group replaced by its members."""
        options: dict[str, Option] = {}
        for name, option in cls._own().items():
            options |= (
                option.kind.declared() if issubclass(option.kind, Options) else {name: option}
            )
        return options

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Build the options from values named as in `declared`. None is the same as absent."""
        rest = {name: value for name, value in values.items() if value is not None}
        own: dict[str, Any] = {}
        for name, option in cls._own().items():
            if issubclass(group := option.kind, Options):
                own[name] = group.of({key: rest.pop(key, None) for key in group._own()})
            elif (value := rest.pop(name, None)) is not None:
                own[name] = value
        for name in rest:
            raise InvalidRequestError.about(name, f"is not one of {', '.join(cls.declared())}.")
        return cls(**own)

    @classmethod
    @cache
    def _own(cls) -> dict[str, Option]:
        return {
            name: Option(field, list if TakesList in field.metadata else _kind(field.annotation))
            for name, field in cls.__pydantic_fields__.items()
            if not field.exclude  # It is internal: no caller can give it, and no schema shows it.
        }

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_in_our_words(cls, values: Any, validate: Any) -> Any:
        try:
            return validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
        names = list(cls._own())
        by_position: dict[object, str] = dict(enumerate(names))
        name = str(by_position.get(fault["loc"][0], fault["loc"][0]))
        if fault["type"] == "must_be":
            raise InvalidRequestError.about(name, f"must be {fault['msg']}.")
        if name not in names:
            raise InvalidRequestError.about(name, f"is not one of {', '.join(names)}.")
        kind = KINDS.get(cls._own()[name].kind, "of another type")
        raise InvalidRequestError.about(name, f"must be {kind}, not {show(fault['input'])}.")


def _kind(annotation: Any) -> type:
    origin = get_origin(annotation) or annotation
    return _kind(get_args(annotation)[0]) if origin in (Union, UnionType, Annotated) else origin


def body_model(
    own: type[BaseModel], declaration: type[Options], aliases: Aliases = NO_ALIASES
) -> type[BaseModel]:
    """A model of a dialect's own fields, and of each declared option for which it has none."""
    fields: dict[str, Any] = {}
    for name, option in declaration.declared().items():
        for key in aliases.get(name, (name,)) if option.kind in KINDS else ():
            field = option.field
            annotation: Any = field.annotation
            if option.kind is list:
                annotation = list[str] | str | None
                field = Field(field.default, description=field.description)
            if key != name:
                field = Field(field.default, description=f"Another name for {name}.")
            if key not in own.model_fields:
                fields[key] = (annotation, field)
    return create_model(own.__name__, __base__=own, **fields)
