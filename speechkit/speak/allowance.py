"""How much speech and silence a request may ask for, once its text is expanded."""

from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.settings import Settings, variable
from speechkit.text.length import SPEAKABLE

MAX_GROWTH = 2
"""Written out, the words may be this many times as long as the limit on the text."""
PAUSE_SECONDS_PER_LETTER = 1.0
"""So a short text cannot ask for silence that costs as much as a long text's speech."""


class Allowance:
    """The texts of a list share one."""

    def __init__(self, settings: Settings, is_whole: bool) -> None:
        """A reply that `is_whole` is held until its end, and no listener sets its pace."""
        self._settings = settings
        self._is_whole = is_whole
        self._characters = self._letters = 0
        self._seconds = 0.0

    def spend_characters(self, count: int, setting: str) -> None:
        """Count words that reach a voice. `setting` is the limit on the text as it was given."""
        self._characters += count
        if self._characters > (limit := MAX_GROWTH * getattr(self._settings, setting)):
            raise LimitError.about(
                "text",
                f"is over {limit:,} characters once it is written out, which is {MAX_GROWTH} "
                f"times {variable(setting)}.",
            )

    def earn_pauses(self, text: str) -> None:
        if self._is_whole:
            self._letters += len(SPEAKABLE.findall(text))

    def spend_pause(self, seconds: float, is_implied: bool = False) -> None:
        """One that `is_implied` by the text's structure is free in a stream, such as a book."""
        InvalidRequestError.unless([("A pause", seconds >= 0, "0 s or longer")])
        if is_implied and not self._is_whole:
            return
        total, settings = self._seconds + seconds, self._settings
        self._check(total, settings.max_audio_seconds, "max_audio_seconds")
        if self._is_whole:
            self._check(total, settings.max_pause_seconds, "max_pause_seconds")
            most = settings.max_extra_pause_seconds + PAUSE_SECONDS_PER_LETTER * self._letters
            self._check(total, most, "max_extra_pause_seconds", " for so short a text")
        self._seconds = total

    @staticmethod
    def _check(seconds: float, limit: float, setting: str, reason: str = "") -> None:
        if seconds > limit:
            raise LimitError(f"The pauses come to over {limit:g} s{reason} ({variable(setting)}).")
