"""The model of turn endings, which conversations can do without."""

import asyncio
import logging
import time

from speechkit.core.errors import SetupError, SpeechKitError
from speechkit.core.protocols import TurnModel
from speechkit.core.settings import Settings, variable
from speechkit.runtime.lazy import Lazy

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 3
"""Clients give up on a session's update that takes much longer."""
RETRY_SECONDS = 300


class OptionalTurnModel:
    def __init__(self, settings: Settings) -> None:
        self._model = Lazy(lambda: _load(settings.turn_model))
        self._retry_at = 0.0

    async def get(self) -> TurnModel:
        """Raises SetupError if it cannot be had now."""
        if time.monotonic() >= self._retry_at:
            try:
                return await asyncio.wait_for(self._model.get(), PATIENCE_SECONDS)
            except TimeoutError:
                raise SetupError("Its model is still loading, for later sessions.") from None
            except SpeechKitError as error:
                self._retry_at = time.monotonic() + RETRY_SECONDS
                logger.warning("%s cannot be used. %s", variable("turn_model"), error)
        raise SetupError(f"{variable('turn_model')} cannot be loaded; the server's log says why.")

    def close(self) -> None:
        self._model.close()


def _load(name: str) -> TurnModel:
    from speechkit.models.smart_turn.model import SmartTurn

    model = SmartTurn(name)
    logger.info("Loaded %s. Engine: onnxruntime. Device: CPU.", name)
    return model
