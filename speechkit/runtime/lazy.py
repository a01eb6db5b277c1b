"""An engine that is loaded when first asked for."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from speechkit.core.collector import freeze_loaded
from speechkit.core.errors import SetupError, SpeechKitError, UnsupportedError, describe
from speechkit.core.protocols import Engine

logger = logging.getLogger(__name__)

E = TypeVar("E", bound=Engine)

# Engines measure free memory as they start, so they must start in turn.
_turn = threading.Lock()


def is_any_loading() -> bool:
    return _turn.locked()


class Lazy(Generic[E]):
    """Loads on a thread of its own. Callers share an attempt; after a failure the next retries."""

    def __init__(self, load: Callable[[], E]) -> None:
        self._load = load
        self._attempt: Future[E] | None = None
        self._has_died = False
        self.refusal: str | None = None
        """Once set, callers are told this, and nothing is loaded."""

    @property
    def loaded(self) -> E | None:
        attempt = self._attempt
        return attempt.result() if attempt and attempt.done() and not attempt.exception() else None

    @property
    def is_dead(self) -> bool:
        """It has died, and its replacement has not loaded."""
        engine = self.loaded
        return self._has_died if engine is None else engine.is_dead

    async def get(self) -> E:
        """The engine. One that has died is replaced."""
        dead = self.loaded if self.is_dead else None
        if dead is not None:
            logger.error("An engine has died, and is being started again.")
            self._has_died, self._attempt = True, None
        if (engine := self.loaded) is not None:
            return engine
        if self.refusal is not None:
            raise UnsupportedError(self.refusal)
        if self._attempt is None or self._attempt.done():
            self._attempt = Future()
            self._attempt.set_running_or_notify_cancel()  # One caller's leaving cannot cancel it.
            threading.Thread(target=self._run, args=(self._attempt, dead), daemon=True).start()
        return await asyncio.wrap_future(self._attempt)

    def close(self) -> None:
        """Close the engine: now, or as soon as it has loaded."""
        attempt, self._attempt, self._has_died = self._attempt, None, False
        if attempt is not None:
            attempt.add_done_callback(lambda done: done.exception() or done.result().close())

    def _run(self, attempt: Future[E], dead: E | None) -> None:
        try:
            with _turn:
                if dead is not None:
                    dead.close()
                engine = self._load()
        except SpeechKitError as error:
            attempt.set_exception(error)
        except BaseException as error:
            failure = SetupError(f"The model could not be loaded: {describe(error)}")
            failure.__cause__ = error
            attempt.set_exception(failure)
        else:
            freeze_loaded()
            attempt.set_result(engine)
