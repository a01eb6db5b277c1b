"""The one place where a caller's text is made fit for a prompt."""

from dataclasses import replace

from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.options import SpeechOptions
from speechkit.core.settings import Settings, variable
from speechkit.text.clean import clean_text, require_unicode
from speechkit.text.languages import known_code

MAX_LABEL_CHARACTERS = 1000


def check_text_length(characters: int, settings: Settings, setting: str) -> None:
    if characters > (limit := getattr(settings, setting)):
        raise LimitError(
            f"The text is {characters:,} characters; max is {limit:,} ({variable(setting)}).",
            param="text",
        )


def require_text(text: object, field: str) -> str:
    if not isinstance(text, str):
        raise InvalidRequestError.about(field, "must be a string.")
    return text


def as_clean_text(text: str, field: str, settings: Settings) -> str:
    require_unicode(require_text(text, field), field)
    return clean_text(text) if settings.clean_text else text


def as_clean_options(options: SpeechOptions, settings: Settings) -> SpeechOptions:
    """The voice's name and the language reach the prompt too."""
    if isinstance(options.voice, str):
        options = replace(options, voice=_label(options.voice, "voice", settings))
    if options.translate_to is not None:
        options = replace(
            options, translate_to=_label(options.translate_to, "translate_to", settings)
        )
    if options.language:
        known_code(_label(options.language, "language", settings), "language")
    return options


def _label(text: str, field: str, settings: Settings) -> str:
    if len(text) > MAX_LABEL_CHARACTERS:
        raise LimitError.about(field, f"is over {MAX_LABEL_CHARACTERS} characters.")
    return as_clean_text(text, field, settings)
