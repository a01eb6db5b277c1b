"""What speaking gives back."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from speechkit.audio.write.encode import encode
from speechkit.audio.write.file_writer import AudioFileWriter
from speechkit.core.errors import InvalidRequestError
from speechkit.core.speech import Check, Samples
from speechkit.core.transcript import FinishReason, Segment, Word
from speechkit.core.warnings import Warnings
from speechkit.formats.transcripts import render_captions


@dataclass(frozen=True)
class SpokenPart:
    """A part of the text and where it lies in the audio, in seconds."""

    text: str
    start: float
    end: float
    token_ids: tuple[int, ...] = field(repr=False)
    check: Check | None = None
    spoken: str = ""
    """The words that the voice was given for it."""


@dataclass
class SpeechReport:
    """Running totals of one text, final once its audio has been read to the end."""

    sample_rate: int = 0
    progress: float = 0.0
    """The share of the text that has been spoken."""
    prompt_tokens: int = 0
    generated_tokens: int = 0
    resyncs: int = 0
    finish_reason: FinishReason = "stop"
    """`length` if anything was cut."""
    lost_words: bool = False
    """Some text went unspoken. Cutting off a runaway loses none."""
    warnings: Warnings = field(default_factory=Warnings)
    checked_parts: list[SpokenPart] = field(default_factory=list)
    """With `verify`, these are the parts with their verdicts."""
    captions: list[Segment] = field(default_factory=list)
    """With `timestamps`, these are the sentences, each with any words that could be aligned."""

    @property
    def passed(self) -> bool | None:
        """False if a part failed `verify`. Else None, unless every part's words were checked."""
        verdicts = {part.check.passed if part.check else None for part in self.checked_parts}
        if False in verdicts:
            return False
        return True if verdicts == {True} else None


@dataclass(frozen=True, eq=False)
class Speech:
    """A whole text, spoken."""

    samples: Samples = field(repr=False)
    parts: tuple[SpokenPart, ...]
    report: SpeechReport

    @property
    def sample_rate(self) -> int:
        return self.report.sample_rate

    @property
    def duration(self) -> float:
        return len(self.samples) / self.sample_rate

    @property
    def token_ids(self) -> list[int]:
        return [token for part in self.parts for token in part.token_ids]

    @property
    def words(self) -> list[Word]:
        """The text's own words with their times, with `timestamps`."""
        return [word for sentence in self.report.captions for word in sentence.words]

    def captions(self, format: str = "srt") -> str:
        """The captions as json, srt or vtt. They need `timestamps`."""
        if not self.report.captions:
            raise InvalidRequestError("There are no captions: speak words, with timestamps=True.")
        return render_captions(self.report.captions, format, self.report)

    def encode(self, format: str = "wav") -> bytes:
        return encode(self.samples, self.sample_rate, format)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file in the format that its suffix names."""
        with AudioFileWriter(Path(path), self.sample_rate) as writer:
            writer.write(self.samples)
