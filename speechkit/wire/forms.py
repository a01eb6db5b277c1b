"""What the forms for transcribing and for dubbing share."""

from functools import cache
from typing import Any, ClassVar

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from speechkit.core.declaration import NO_ALIASES, Aliases, Options, body_model
from speechkit.core.settings import Settings
from speechkit.wire.fields import Fields
from speechkit.wire.options import read_known_speakers, read_options
from speechkit.wire.uploads import check_upload_size


def _add_options(schema: dict[str, Any], form: Any) -> None:
    schema["properties"] |= _option_schemas(form)


class OptionsForm(BaseModel):
    """A recording, with the options of `declaration` as extra fields."""

    model_config = ConfigDict(extra="allow", json_schema_extra=_add_options)
    declaration: ClassVar[type[Options]]
    aliases: ClassVar[Aliases] = NO_ALIASES

    file: UploadFile
    stream: bool = False
    known_speaker_names: list[str] = []
    bracketed_names: list[str] = Field(default=[], alias="known_speaker_names[]")
    known_speaker_references: list[UploadFile | str] = []
    bracketed_references: list[UploadFile | str] = Field(
        default=[], alias="known_speaker_references[]"
    )

    async def read(self, settings: Settings) -> tuple[dict[str, Any], Fields]:
        """The options' values, and the fields, which have their spellings and warnings."""
        check_upload_size(self.file.size or 0, settings)
        clips = self.known_speaker_references + self.bracketed_references
        speakers = {
            "known_speaker_names": self.known_speaker_names + self.bracketed_names,
            "known_speaker_references": [
                clip if isinstance(clip, str) else await clip.read() for clip in clips
            ],
        }
        fields = Fields(self._extra_fields() | speakers)
        values = read_options(self.declaration, fields, self.aliases)
        values["known_speakers"] = read_known_speakers(fields, settings)
        own = [field.alias or name for name, field in type(self).model_fields.items()]
        fields.warn_unread([*own, *_option_schemas(type(self))])
        return values, fields

    def _extra_fields(self) -> dict[str, Any]:
        """The extra fields. As in FastAPI, the last repeat counts, unless a field takes a list."""
        lists = [name for name, each in self.declaration.declared().items() if each.kind is list]
        list_keys = {key for name in lists for key in self.aliases.get(name, (name,))}
        extra: dict[str, Any] = {}
        for key, value in (self.model_extra or {}).items():
            if (bare := key.removesuffix("[]")) not in list_keys:
                extra[key] = _as_list(value)[-1]
            elif bare in extra or bare != key:
                extra[bare] = [*_as_list(extra.get(bare, [])), *_as_list(value)]
            else:
                extra[bare] = value
        if extra.get("chunking_strategy") == "auto":  # OpenAI's clients ask for what we do anyway.
            del extra["chunking_strategy"]
        return {key: value for key, value in extra.items() if value != ""}


@cache
def _option_schemas(form: Any) -> dict[str, Any]:
    model = body_model(BaseModel, form.declaration, form.aliases)
    return dict(model.model_json_schema()["properties"])


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
