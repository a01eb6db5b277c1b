"""Checks a request's options against what the recognizer can do."""

from collections.abc import Iterable
from dataclasses import replace

from speechkit.core.errors import InvalidRequestError, UnsupportedError
from speechkit.core.options import TranscribeOptions
from speechkit.core.transcript import Abilities
from speechkit.text.clean import require_unicode
from speechkit.text.languages import language_code, language_name

DECODING_OPTIONS = ("prompt", "temperature", "beam_size", "max_tokens")
DEFAULTS = TranscribeOptions()


def fit_options(options: TranscribeOptions, abilities: Abilities) -> TranscribeOptions:
    """The options with the model's own code for the language, or an error."""
    name = abilities.name
    require_unicode(options.prompt or "", "prompt")
    if options.word_times and not abilities.word_times:
        raise UnsupportedError(
            f"{name} gives no word times, only segment times. Whisper on CTranslate2 "
            "(SPEECHKIT_ASR_ENGINE=ctranslate2) and NeMo give them.",
            param="word_times",
        )
    if options.translate and not abilities.translation:
        raise UnsupportedError(
            f"This model ({name}) cannot translate. A multilingual Whisper other than turbo can, "
            "such as SPEECHKIT_ASR_MODEL=openai/whisper-large-v3."
        )
    if unusable := unusable_options(options, abilities):
        raise UnsupportedError.about(
            unusable[0], f"cannot be used: {name} takes none. Whisper does."
        )
    language = (options.language or "").strip()
    if language.lower() in ("", "auto"):
        return replace(options, language=None)
    return replace(options, language=_own_code(language, abilities))


def unusable_options(options: TranscribeOptions, abilities: Abilities) -> list[str]:
    if abilities.decoding_options:
        return []
    given = (name for name in DECODING_OPTIONS if getattr(options, name))
    return [name for name in given if getattr(options, name) != getattr(DEFAULTS, name)]


def find_language(language: str, among: Iterable[str]) -> str | None:
    """The entry that means the same language, however either is written."""
    entries = list(among)
    if language.lower() in entries:
        return language.lower()
    code = language_code(language)
    wanted = "no" if code == "nb" else code  # Speech models call Bokmål plain Norwegian.
    return next((e for e in entries if code and language_code(e) in (code, wanted)), None)


def _own_code(language: str, abilities: Abilities) -> str:
    if own := find_language(language, abilities.languages or ()):
        return own
    if (code := language_code(language)) is None:
        raise InvalidRequestError(
            f"{language[:40]!r} is not a language. Give a code such as 'yo' or 'yo-NG', or a name.",
            param="language",
        )
    if abilities.languages is None:
        return code
    raise UnsupportedError(
        f"This model ({abilities.name}) has no {language_name(code)}. Set SPEECHKIT_ASR_MODEL to "
        "one that is fine-tuned for it, or add one to SPEECHKIT_MODELS.",
        param="language",
    )
