"""The transcription form: OpenAI's fields, vLLM's additions, and the declared options."""

from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from speechkit.core.base64 import decode_base64
from speechkit.core.declaration import body_model
from speechkit.core.errors import UnsupportedError, spelled
from speechkit.core.fields import Fields
from speechkit.core.options import Clips, TranscribeOptions
from speechkit.parameters.transcribing import known_speakers, read_options
from speechkit.text.languages import language_code

DEFAULT_BEAMS = 5
ALIASES = {"max_tokens": "max_completion_tokens"}

Granularities = list[Literal["word", "segment"]]


class _Aliases(BaseModel):
    max_completion_tokens: int | None = Field(None, description="Another name for max_tokens.")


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
    to_language: Annotated[str, Field(description="English translates.")] = ""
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

    async def options(
        self, translate: bool, max_bytes: int, warnings: list[str]
    ) -> tuple[TranscribeOptions, dict[str, str]]:
        """And the caller's names for them, by ours."""
        # Of a repeated field the last counts, as FastAPI has it for those above.
        extra = {
            k: v[-1] if isinstance(v, list) else v for k, v in (self.model_extra or {}).items()
        }
        if extra.get("chunking_strategy") == "auto":  # Which is what we do.
            del extra["chunking_strategy"]
        fields = Fields({key: value for key, value in extra.items() if value != ""})
        values, spellings = read_options(lambda _: fields, ALIASES, warnings)
        known = [field.alias or name for name, field in type(self).model_fields.items()]
        warnings += fields.unread_warnings([*known, *OPTION_FIELDS], {})

        format = self.response_format
        if self._translates(language_code(values["language"] or "")) or translate:
            values["translate"] = True
        if self.stream and format not in ("json", "text", "diarized_json"):
            raise UnsupportedError(
                "Only json and text can be streamed, and diarized_json.", param="stream"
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

    def _translates(self, spoken: str | None) -> bool:
        wanted = language_code(self.to_language)
        if self.to_language and wanted not in ("en", spoken or ""):
            raise UnsupportedError("Whisper translates only to English.", param="to_language")
        return wanted == "en" and spoken != "en"

    async def _known_speakers(self, max_bytes: int) -> Clips:
        """A reference is a data URL, as OpenAI takes it, or a file."""
        clips = [
            decode_base64(clip, "known_speaker_references", max_bytes)
            if isinstance(clip, str)
            else await clip.read()
            for clip in self.known_speaker_references + self.bracketed_references
        ]
        return known_speakers(self.known_speaker_names + self.bracketed_names, clips)
