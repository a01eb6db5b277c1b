"""JSON schemas for OpenAPI."""

from typing import Any

from pydantic import BaseModel, create_model

from speechkit.core.declaration import KINDS, Options


def with_options(own: type[BaseModel], *declarations: type[Options]) -> type[BaseModel]:
    """A dialect's own fields, and each declared option for which it has none."""
    fields: dict[str, Any] = {}
    for declaration in declarations:
        for name, option in declaration.declared().items():
            if name not in own.model_fields and option.kind in KINDS:
                fields.setdefault(name, (option.field.annotation, option.field))
    return create_model(own.__name__, __base__=own, **fields)
