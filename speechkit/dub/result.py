"""What dubbing gives back. Times are in seconds."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from speechkit.core.errors import InvalidRequestError
from speechkit.core.transcript import FinishReason, Segment
from speechkit.core.warnings import Warnings
from speechkit.formats.cues import Cue, make_cues
from speechkit.formats.subtitles import to_srt, to_vtt
from speechkit.formats.transcripts import SUBTITLE_FORMATS

ON_TIME_SECONDS = 0.25

Stage: TypeAlias = Literal["transcribing", "translating", "casting", "speaking", "done"]


class DubProgress(NamedTuple):
    stage: Stage
    share: float | None = None
    """How much of the stage is done, if that is known."""


@dataclass
class Line:
    """A sentence, or a cue of whole sentences."""

    text: str
    original_start: float
    original_end: float
    speaker: str | None = None
    language: str | None = None
    """The language of `text`, which is the original's where Orpheus translates as it speaks."""
    original_text: str | None = None
    """None if it is not known."""
    original_language: str | None = None
    channel: int | None = None
    start: float | None = None
    """Its start in the dub. None until it has been spoken."""
    end: float | None = None
    speed: float = 1.0

    @property
    def delay(self) -> float:
        return 0.0 if self.start is None else max(0.0, self.start - self.original_start)

    @property
    def is_late(self) -> bool:
        return self.delay > ON_TIME_SECONDS


@dataclass
class Dub:
    """Grows while a recording is dubbed, and is final at the end."""

    language: str = ""
    translator: str | None = None
    """`orpheus`, `chat` or `recognizer`. None if there was nothing to translate."""
    translator_model: str | None = None
    voices: dict[str | None, str] = field(default_factory=dict)
    """Each speaker's voice: its name, or `cloned`."""
    lines: list[Line] = field(default_factory=list)
    duration: float = 0.0
    stage: Stage = "transcribing"
    progress: float | None = None
    """The share of the stage that is done, if that is known."""
    finish_reason: FinishReason = "stop"
    """`length` if words may be missing."""
    passed: bool | None = None
    """False if a line failed `verify`. Otherwise None, unless every line's words were checked."""
    warnings: Warnings = field(default_factory=Warnings)

    @property
    def late_lines(self) -> list[Line]:
        return [line for line in self.lines if line.is_late]

    @property
    def has_subtitles(self) -> bool:
        """Whether the translation is known as text."""
        return self.translator != "orpheus"

    def subtitles(self, format: str = "srt") -> str:
        """Subtitles in the new language, as srt or vtt, at the times of the new speech."""
        InvalidRequestError.unless([("format", format in SUBTITLE_FORMATS, "srt or vtt")])
        if not self.has_subtitles:
            raise InvalidRequestError(
                "Orpheus translates as it speaks, so there is no text. Set translator to chat."
            )
        segments = (
            Segment(f" {line.text}", *_times(line), speaker=line.speaker) for line in self.lines
        )
        cues = (replace(cue, speaker=None) for cue in make_cues(segments))
        return (to_srt if format == "srt" else to_vtt)(cues)

    def script(self) -> str:
        """WebVTT with a cue for each line, at its original's times. It can be edited and dubbed."""
        cues = (
            Cue(
                line.original_start,
                line.original_end,
                line.text,
                line.speaker,
                None if line.language == self.language else line.language or "mul",
            )
            for line in self.lines
        )
        return to_vtt(cues, self.language)

    def json(self) -> dict[str, Any]:
        def rounded(values: dict[str, Any]) -> dict[str, Any]:
            return {name: round(v, 3) if isinstance(v, float) else v for name, v in values.items()}

        names = (
            "language",
            "translator",
            "translator_model",
            "duration",
            "finish_reason",
            "passed",
        )
        return rounded({name: getattr(self, name) for name in names}) | {
            "voices": [{"speaker": who, "voice": voice} for who, voice in self.voices.items()],
            "lines": [rounded(asdict(each) | {"late": each.is_late}) for each in self.lines],
            "warnings": self.warnings,
        }


def _times(line: Line) -> tuple[float, float]:
    if line.start is None or line.end is None:
        return line.original_start, line.original_end
    return line.start, line.end
