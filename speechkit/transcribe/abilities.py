"""Checks a request's options against what the recognizer can do."""

from collections.abc import Iterable
from dataclasses import replace

from speechkit.core.errors import UnsupportedError
from speechkit.core.options import SAMPLING_FIELDS, TranscribeOptions
from speechkit.core.transcript import Abilities
from speechkit.text.clean import require_unicode
from speechkit.text.languages import known_code, language_code, language_name
from speechkit.text.recommended import recognizer_advice

DECODING_OPTIONS = ("prompt", "temperature", "beam_size", "max_tokens")
HINTS = ("keywords", "logprobs", *SAMPLING_FIELDS)
NO_EFFECT = {
    "top_p": 1, "top_k": -1, "min_p": 0,
    "repetition_penalty": 1, "frequency_penalty": 0, "presence_penalty": 0, "length_penalty": 1,
}  # fmt: skip
CHAT_CAN = "A chat model translates into any language: set SPEECHKIT_CHAT_URL."
DEFAULTS = TranscribeOptions()


def fit_options(options: TranscribeOptions, abilities: Abilities) -> TranscribeOptions:
    """The options with the model's own codes and only the hints that it obeys, or an error.

    They have one language at most.
    """
    name = abilities.name
    require_unicode(options.prompt or "", "prompt")
    require_unicode("".join(options.keywords), "keywords")
    if options.word_times and not abilities.word_times:
        raise UnsupportedError(
            f"{name} gives no word times, only segment times. Whisper on CTranslate2 "
            "(SPEECHKIT_ASR_ENGINE=ctranslate2) and NeMo give them.",
            param="word_times",
        )
    if unusable := unusable_options(options, abilities):
        raise UnsupportedError.about(
            unusable[0], f"cannot be used: {name} takes none. Whisper does."
        )
    language = next((own_code(each, abilities) for each in options.languages), None)
    target = _target(options, language, abilities)
    unheeded = {hint: getattr(DEFAULTS, hint) for hint in HINTS if hint not in abilities.hints}
    return replace(
        options, language=language, to_language=target, translate=bool(target), **unheeded
    )


def ignored_hints(options: TranscribeOptions, abilities: Abilities) -> list[str]:
    """Warnings of the hints that it ignores. Clients send the same hints to every model."""
    given = (hint for hint in HINTS if getattr(options, hint) != getattr(DEFAULTS, hint))
    return [
        f"{hint} was ignored: {abilities.name} does not take it."
        for hint in given
        if hint not in abilities.hints and getattr(options, hint) != NO_EFFECT.get(hint)
    ]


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


def own_code(language: str, abilities: Abilities) -> str:
    if own := find_language(language, abilities.languages or ()):
        return own
    code = known_code(language, "language")
    if abilities.languages is None:
        return code
    raise UnsupportedError(
        f"This model ({abilities.name}) has no {language_name(code)}. {recognizer_advice(code)}",
        param="language",
    )


def serves_poorly(language: str | None, abilities: Abilities, trusted: Iterable[str]) -> bool:
    """Whether most of its words would be wrong. A `trusted` language always counts as served."""
    supported = abilities.supported_languages
    return bool(language and supported and not find_language(language, (*supported, *trusted)))


def translates_to(code: str, abilities: Abilities) -> bool:
    known = abilities.to_languages
    return abilities.translation and (known is None or find_language(code, known) is not None)


def _target(options: TranscribeOptions, spoken: str | None, abilities: Abilities) -> str | None:
    """The model's own code for the language to translate into, if there is anything to do."""
    asked = (options.to_language or "").strip()
    if not (asked or options.translate):
        return None
    code = known_code(asked, "to_language") if asked else "en"
    if spoken and find_language(code, [spoken]) and not (options.translate and code == "en"):
        return None
    param = "to_language" if asked else None
    if not abilities.translation:
        raise UnsupportedError(
            f"This model ({abilities.name}) cannot translate. A multilingual Whisper other than "
            f"turbo can, such as SPEECHKIT_ASR_MODEL=openai/whisper-large-v3. {CHAT_CAN}",
            param=param,
        )
    if abilities.to_languages is None:
        return code
    if own := find_language(code, abilities.to_languages):
        return own
    names = ", ".join(map(language_name, abilities.to_languages))
    raise UnsupportedError(f"{abilities.name} translates only to {names}. {CHAT_CAN}", param=param)
