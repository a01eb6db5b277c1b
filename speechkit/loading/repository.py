"""What the handler's `path` means for the settings."""

import logging

from speechkit.core.settings import Settings
from speechkit.loading import models

logger = logging.getLogger(__name__)


def settings_for_repository(path: str, settings: Settings) -> Settings:
    """The settings, with the model in `path` wherever they name none of their own."""
    if not path or settings.tts_model:
        return settings
    if models.holds_no_model(path):
        logger.warning("%s holds no model, so the default models are used.", path)
        return settings
    return settings.model_copy(update={"tts_model": path})
