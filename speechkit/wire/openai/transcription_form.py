"""The transcription form: OpenAI's fields, vLLM's additions, and the declared options."""

from typing import Annotated, Literal

from pydantic import Field

from speechkit.core.declaration import show
from speechkit.core.errors import UnsupportedError, spelled
from speechkit.core.options import TranscribeOptions
from speechkit.core.settings import Settings
from speechkit.formats.transcripts import SUBTITLE_FORMATS
from speechkit.wire.forms import OptionsForm
from speechkit.wire.options import LIST_ALIASES

DEFAULT_BEAMS = 5

Granularities = list[Literal["word", "segment"]]


class TranscriptionForm(OptionsForm):
    declaration = TranscribeOptions
    aliases = LIST_ALIASES | {"max_tokens": ("max_completion_tokens", "max_tokens")}

    response_format: Literal["json", "text", "verbose_json", "diarized_json", "srt", "vtt"] = "json"
    timestamp_granularities: Granularities = Field(default=[])
    bracketed_granularities: Granularities = Field(default=[], alias="timestamp_granularities[]")
    include: list[str] = Field(default=[])
    bracketed_include: list[str] = Field(default=[], alias="include[]")
    use_beam_search: bool = False
    n: Annotated[int, Field(description="With use_beam_search, the beams; 5 by default.")] = 1
    stream_include_usage: bool = False
    stream_continuous_usage_stats: bool = False

    @property
    def streams_details(self) -> bool:
        return self.stream and self.response_format == "verbose_json"

    async def options(
        self, translate: bool, settings: Settings, warnings: list[str]
    ) -> tuple[TranscribeOptions, dict[str, str]]:
        """The options, and the caller's name for each."""
        values, fields = await self.read(settings)
        format, spellings = self.response_format, fields.spellings
        warnings += fields.warnings
        if translate:
            values["translate"] = True
        for name in self.include + self.bracketed_include:
            if name == "logprobs":
                values["logprobs"] = True
            else:
                warnings.append(f"include {show(name)} was ignored: only logprobs can be included.")
        if not (self.stream or format.endswith("json")) and values.pop("logprobs", False):
            warnings.append(f"logprobs was ignored: {format} has no place for them.")
        if self.stream and format in SUBTITLE_FORMATS:
            raise UnsupportedError(
                "Only text and JSON can be streamed. A stream of verbose_json ends with subtitles.",
                param="stream",
            )
        if "word" in self.timestamp_granularities + self.bracketed_granularities:
            values["word_times"], spellings["word_times"] = True, "timestamp_granularities"
        if values.get("word_times") and format in ("json", "text", "diarized_json"):
            raise UnsupportedError(
                "Word times need response_format verbose_json.", param=spellings["word_times"]
            )
        if self.use_beam_search:
            beams = (DEFAULT_BEAMS, "use_beam_search") if self.n == 1 else (self.n, "n")
            values["beam_size"], spellings["beam_size"] = beams
        if format == "diarized_json":
            values["diarize"] = True
        with spelled(spellings):
            options = TranscribeOptions.of(values)
        if options.names_speakers and format == "json":
            raise UnsupportedError(
                "json has no place for speakers: ask for diarized_json.", param="response_format"
            )
        return options, spellings
