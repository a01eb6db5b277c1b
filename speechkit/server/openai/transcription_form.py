"""The transcription form: OpenAI's fields, and vLLM's additions."""

from typing import Annotated, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from speechkit.core.base64 import decode_base64
from speechkit.core.errors import UnsupportedError
from speechkit.core.fields import Fields
from speechkit.core.transcript import Abilities, Speakers, TranscribeOptions
from speechkit.formats.transcripts import SUBTITLE_FORMATS
from speechkit.text.languages import language_code

DEFAULT_BEAMS = 5

Granularities = list[Literal["word", "segment"]]


class TranscriptionForm(BaseModel):
    model_config = ConfigDict(extra="allow")

    file: UploadFile
    model: Annotated[str, Field(description="Any name means the loaded model.")] = ""
    language: Annotated[str, Field(description="What is spoken. By default, detected.")] = ""
    prompt: str = ""
    response_format: Literal["json", "text", "verbose_json", "diarized_json", "srt", "vtt"] = "json"
    temperature: float = 0.0
    stream: bool = False
    timestamp_granularities: Granularities = []
    bracketed_granularities: Granularities = Field(default=[], alias="timestamp_granularities[]")
    to_language: Annotated[str, Field(description="English translates.")] = ""
    use_beam_search: bool = False
    n: Annotated[int, Field(description="With use_beam_search, the beams; 5 by default.")] = 1
    max_completion_tokens: int | None = None
    stream_include_usage: bool = False
    stream_continuous_usage_stats: bool = False
    diarize: Annotated[bool, Field(description="Label speakers, as diarized_json does.")] = False
    speaker_count: int | None = None
    known_speaker_names: list[str] = []
    bracketed_names: list[str] = Field(default=[], alias="known_speaker_names[]")
    known_speaker_references: list[UploadFile | str] = []
    bracketed_references: list[UploadFile | str] = Field(
        default=[], alias="known_speaker_references[]"
    )

    async def speakers(self, max_bytes: int) -> Speakers | None:
        """A reference is a data URL, as OpenAI takes it, or a file."""
        names = self.known_speaker_names + self.bracketed_names
        clips = [
            decode_base64(clip, "known_speaker_references", max_bytes)
            if isinstance(clip, str)
            else await clip.read()
            for clip in self.known_speaker_references + self.bracketed_references
        ]
        is_asked = self.diarize or self.response_format == "diarized_json"
        if not (is_asked or names or clips or self.speaker_count is not None):
            return None
        if self.response_format == "json":
            raise UnsupportedError(
                "json has no place for speakers: ask for diarized_json.", param="response_format"
            )
        return Speakers.from_lists(names, clips, self.speaker_count)

    def options(self, abilities: Abilities, translate: bool) -> TranscribeOptions:
        if self.to_language and language_code(self.to_language) != "en":
            if language_code(self.to_language) != (language_code(self.language) or ""):
                raise UnsupportedError("Whisper translates only to English.", param="to_language")
        elif self.to_language:
            translate = language_code(self.language) != "en" or translate
        if self.stream and self.response_format not in ("json", "text", "diarized_json"):
            raise UnsupportedError(
                "Only json and text can be streamed, and diarized_json.", param="stream"
            )
        wants_words = "word" in self.timestamp_granularities + self.bracketed_granularities
        if wants_words and self.response_format in ("json", "text", "diarized_json"):
            raise UnsupportedError(
                "Word times need response_format verbose_json.", param="timestamp_granularities"
            )
        has_cues = self.response_format in SUBTITLE_FORMATS
        return TranscribeOptions(
            language=self.language or None,
            translate=translate,
            prompt=self.prompt or None,
            temperature=self.temperature,
            beam_size=(DEFAULT_BEAMS if self.n == 1 else self.n) if self.use_beam_search else 1,
            max_tokens=self.max_completion_tokens,
            word_times=wants_words or (has_cues and abilities.word_times),
        )

    def warnings(self) -> list[str]:
        known = [field.alias or name for name, field in type(self).model_fields.items()]
        extra = dict(self.model_extra or {})
        if extra.get("chunking_strategy") == "auto":  # Which is what we do.
            del extra["chunking_strategy"]
        return Fields(extra).unread_warnings(known, {})
