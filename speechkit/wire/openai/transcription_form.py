"""The transcription form: OpenAI's fields, vLLM's additions, and the declared options."""

from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from speechkit.core.base64 import decode_base64
from speechkit.core.declaration import body_model, show
from speechkit.core.errors import UnsupportedError, spelled
from speechkit.core.options import Clips, TranscribeOptions
from speechkit.formats.transcripts import SUBTITLE_FORMATS
from speechkit.wire.fields import Fields
from speechkit.wire.transcribing import LISTS, known_speakers, read_options

DEFAULT_BEAMS = 5
ALIASES = {"max_tokens": "max_completion_tokens"}
KEYWORDS_HELP = TranscribeOptions.declared()["keywords"].field.description
LIST_KEYS = {key for keys in LISTS.values() for key in keys}

Granularities = list[Literal["word", "segment"]]


class _Aliases(BaseModel):
    max_completion_tokens: int | None = Field(None, description="Another name for max_tokens.")
    languages: list[str] = Field([], description="Those that may be spoken. Also as languages[].")
    keywords: list[str] = Field([], description=KEYWORDS_HELP)
    hotwords: str = Field("", description="Another name for keywords, with commas between them.")


OPTION_FIELDS = body_model(_Aliases, TranscribeOptions).model_json_schema()["properties"]


def _add_options(schema: dict[str, Any]) -> None:
    schema["properties"] |= OPTION_FIELDS


class TranscriptionForm(BaseModel):
    """The options arrive as its extra fields, and are read as the handler reads them."""

    model_config = ConfigDict(extra="allow", json_schema_extra=_add_options)

    file: UploadFile
    response_format: Literal["json", "text", "verbose_json", "diarized_json", "srt", "vtt"] = "json"
    stream: bool = False
    timestamp_granularities: Granularities = []
    bracketed_granularities: Granularities = Field(default=[], alias="timestamp_granularities[]")
    include: list[str] = []
    bracketed_include: list[str] = Field(default=[], alias="include[]")
    use_beam_search: bool = False
    n: Annotated[int, Field(description="With use_beam_search, the beams; 5 by default.")] = 1
    stream_include_usage: bool = False
    stream_continuous_usage_stats: bool = False
    known_speaker_names: list[str] = []
    bracketed_names: list[str] = Field(default=[], alias="known_speaker_names[]")
    known_speaker_references: list[UploadFile | str] = []
    bracketed_references: list[UploadFile | str] = Field(
        default=[], alias="known_speaker_references[]"
    )

    @property
    def streams_details(self) -> bool:
        return self.stream and self.response_format == "verbose_json"

    async def options(
        self, translate: bool, max_bytes: int, warnings: list[str]
    ) -> tuple[TranscribeOptions, dict[str, str]]:
        """And the caller's names for them, by ours."""
        extra = self._extra_fields()
        if extra.get("chunking_strategy") == "auto":  # Which is what we do.
            del extra["chunking_strategy"]
        fields = Fields({key: value for key, value in extra.items() if value != ""})
        values, spellings = read_options(lambda _: fields, ALIASES, warnings)
        known = [field.alias or name for name, field in type(self).model_fields.items()]
        warnings += fields.unread_warnings([*known, *OPTION_FIELDS], {})

        format = self.response_format
        values["translate"] = values["translate"] or translate
        for name in self.include + self.bracketed_include:
            if name == "logprobs":
                values["logprobs"] = True
            else:
                warnings.append(f"include {show(name)} was ignored: only logprobs can be included.")
        if values["logprobs"] and not (self.stream or format.endswith("json")):
            values["logprobs"] = False
            warnings.append(f"logprobs was ignored: {format} has no place for them.")
        if self.stream and format in SUBTITLE_FORMATS:
            raise UnsupportedError(
                "Only text and JSON can be streamed. A stream of verbose_json ends with subtitles.",
                param="stream",
            )
        if "word" in self.timestamp_granularities + self.bracketed_granularities:
            values["word_times"], spellings["word_times"] = True, "timestamp_granularities"
        if values["word_times"] and format in ("json", "text", "diarized_json"):
            raise UnsupportedError(
                "Word times need response_format verbose_json.", param=spellings["word_times"]
            )
        if self.use_beam_search:
            beams = (DEFAULT_BEAMS, "use_beam_search") if self.n == 1 else (self.n, "n")
            values["beam_size"], spellings["beam_size"] = beams
        values["diarize"] = values["diarize"] or format == "diarized_json"
        values["known_speakers"] = await self._known_speakers(max_bytes)
        with spelled(spellings):
            options = TranscribeOptions.of(values)
        if options.names_speakers and format == "json":
            raise UnsupportedError(
                "json has no place for speakers: ask for diarized_json.", param="response_format"
            )
        return options, spellings

    def _extra_fields(self) -> dict[str, Any]:
        """Of a repeated field the last counts, as in FastAPI's own, unless it takes a list."""
        extra: dict[str, Any] = {}
        for key, value in (self.model_extra or {}).items():
            if (bare := key.removesuffix("[]")) not in LIST_KEYS:
                extra[key] = value[-1] if isinstance(value, list) else value
            elif bare in extra or bare != key:
                extra[bare] = [*_as_list(extra.get(bare, [])), *_as_list(value)]
            else:
                extra[bare] = value
        return extra

    async def _known_speakers(self, max_bytes: int) -> Clips:
        """A reference is a data URL, as OpenAI takes it, or a file."""
        clips = [
            decode_base64(clip, "known_speaker_references", max_bytes)
            if isinstance(clip, str)
            else await clip.read()
            for clip in self.known_speaker_references + self.bracketed_references
        ]
        return known_speakers(self.known_speaker_names + self.bracketed_names, clips)


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
