"""One live stream's way to the recognizer."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import BACKGROUND, Priority
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE, Transcript, joined_text
from speechkit.core.warnings import TimedWarning
from speechkit.text.length import spoken_length
from speechkit.transcribe.live.thresholds import PartialThresholds

MIN_LANGUAGE_CHARACTERS = 20
"""A shorter turn does not set the language that the next is expected in."""

Transcribe = Callable[[Samples, TranscribeOptions, str | None, Priority], Awaitable[Transcript]]
"""Transcribes samples. The third argument is the language of the speech before them."""


class LiveRecognizer:
    """Decodes one stream's audio, with options and flags that may change at any time."""

    def __init__(
        self,
        transcribe: Transcribe,
        free_windows: Callable[[], int],
        count: Callable[[Transcript], None],
    ) -> None:
        """`count` takes each turn for the metrics, once, however often its audio was decoded."""
        self.options = TranscribeOptions()
        self.gives_partials = True
        self.thresholds = PartialThresholds()
        self.scores_endings = False
        """Whether a decoding that may end a turn has log probabilities, asked for or not."""
        self.free_windows = free_windows
        """How many more partial decodings would hold up nothing else. Below 0, some already do."""
        self._count = count
        self._transcribe = transcribe
        self._language: str | None = None

    async def decode(
        self, samples: Samples, priority: Priority | None = None, first: int = 0
    ) -> Transcript:
        """The transcript of these samples. At BACKGROUND priority it is a partial one.

        `first` is their place in the stream, on whose clock it reports speech without words.
        """
        options, priority = self.options, priority or Priority()
        if self.scores_endings and priority.value != BACKGROUND:
            options = replace(options, logprobs=True)
        transcript = await self._transcribe(samples, options, self._language, priority)
        transcript.warnings[:] = (
            each.shifted(first / RECOGNITION_RATE) if isinstance(each, TimedWarning) else each
            for each in transcript.warnings
        )
        return transcript

    def expect(self, turn: Transcript) -> None:
        """A word or two says little of its language; what is known before it says more."""
        ending = joined_text(turn.segments[-MIN_LANGUAGE_CHARACTERS:])
        if spoken_length(ending) >= MIN_LANGUAGE_CHARACTERS:
            self._language = turn.segments[-1].language

    def conclude(self, turn: Transcript) -> None:
        """Counts a turn, however it ended, and takes note of its language."""
        self.expect(turn)
        self._count(turn)
