"""What the handler's `path` means for the settings."""

import logging

from speechkit.core.errors import SetupError
from speechkit.core.settings import Settings, variable
from speechkit.models.checkpoints.files import holds_no_model
from speechkit.runtime.registry import task_of

logger = logging.getLogger(__name__)


def settings_for_repository(path: str, settings: Settings) -> Settings:
    """The settings, with the model in `path` wherever they name none of their own."""
    if not path:
        return settings
    if holds_no_model(path):
        logger.warning("%s holds no model, so the settings or the defaults choose them.", path)
        return settings
    try:
        task = task_of(path)
    except SetupError:
        if settings.tts_model or (settings.asr_model and settings.tts_engine == "none"):
            return settings  # It would not have been used.
        raise
    if (named := getattr(settings, f"{task}_model")) not in (None, path):
        logger.warning(
            "%s is served in place of %s. If that is an adapter for it, list it in %s.",
            *(named, path, variable("models")),
        )
    if task == "tts":
        return settings.model_copy(update={"tts_model": settings.tts_model or path})
    update = {"asr_model": settings.asr_model or path}
    if settings.tts_model is None and settings.tts_engine == "auto":
        update["tts_engine"] = "none"
    return settings.model_copy(update=update)
