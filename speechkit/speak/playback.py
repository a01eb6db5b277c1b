"""What a live stream's player has left to play, as far as the server can tell."""

import time
from collections.abc import Callable

from speechkit.core.priority import PlaybackState
from speechkit.core.speech import START_BUFFER_SECONDS


class Playback:
    def __init__(self, state: PlaybackState, on_first_underrun: Callable[[], None]) -> None:
        self.state = state
        self._on_underrun: Callable[[], None] | None = on_first_underrun
        self._runs_dry_at = 0.0

    def give(self, seconds: float, is_speech: bool) -> None:
        now = time.monotonic()
        if now > self._runs_dry_at:
            if self.state is PlaybackState.PLAYING and self._on_underrun is not None:
                self._on_underrun()
                self._on_underrun = None
            self._runs_dry_at = now + START_BUFFER_SECONDS
        self._runs_dry_at += seconds
        if is_speech:
            self.state = PlaybackState.PLAYING
        elif self.state is PlaybackState.NEW:  # It is too late to refuse, but it has no slot yet.
            self.state = PlaybackState.WAITING

    def excuse_gap(self) -> None:
        """After a wait for the caller's text or for its reading, silence is not an underrun."""
        if self.state is PlaybackState.PLAYING and time.monotonic() > self._runs_dry_at:
            self.state = PlaybackState.WAITING
