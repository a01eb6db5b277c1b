"""Which voice a text's language chooses, and which languages no voice can speak."""

from dataclasses import replace

from speechkit.core.errors import UnsupportedError
from speechkit.core.options import SpeechOptions
from speechkit.runtime.catalog import Catalog
from speechkit.runtime.voice_routing import VoiceRouter
from speechkit.text.identify import foreign_language
from speechkit.text.languages import (
    READ_AS_ENGLISH,
    language_code,
    language_name,
    written_language,
)
from speechkit.text.recommended import voice_advice

NO_VOICE = "which no voice here speaks"
OPENING_CHARACTERS = 2000
ONE_VOICE = (READ_AS_ENGLISH, ("no", "nb", "nn"), ("zh", "cmn"))
"""Codes of which a voice for one speaks all."""


async def for_language(
    voices: VoiceRouter, catalog: Catalog, options: SpeechOptions, text: str = ""
) -> tuple[SpeechOptions, list[str]]:
    """Resolved options with their default voice, if they name none, and any warnings.

    `text` is all that will be spoken, if that is known.
    """
    may_choose = options.voice is None
    if may_choose and (default := await voices.built_in_default(options)):
        options = replace(options, voice=default)
    entry = await voices.entry(options)
    abilities = await catalog.abilities(entry)
    language = language_code(options.translate_to or options.language or "")
    if abilities.is_monolingual:
        own_language, asked = abilities.languages[0], language
        language = _unspoken(asked, text, own_language)
        if asked and language and written_language(text[:OPENING_CHARACTERS]) == own_language:
            name, written = language_name(language), language_name(own_language)
            return options, [
                f"This voice does not speak {name}. The text looks like {written}, so it is "
                f"spoken. To have its numbers read in {written} too, set language to that."
            ]
    elif not may_choose:
        return options, []
    spoken = abilities.languages_of(options.voice)
    if not (language and spoken) or language in spoken:
        return options, []
    if own := abilities.speaking(language):
        return replace(
            options, voice=own[0].name, model=options.model if entry.is_default else entry.name
        ), []

    name = language_name(language)
    for other in await catalog.speech_models() if options.translate_to is None else ():
        found = (await catalog.abilities(other)).speaking(language)
        if not found or other.adapter:
            continue
        if may_choose and not await voices.names_model(options):
            model = None if other.is_default else other.name
            return replace(options, voice=found[0].name, model=model), []
        return options, [f"This voice does not speak {name}, and {found[0].name} does."]
    if abilities.is_monolingual:
        raise _refusal(language, abilities.languages[0])
    return options, [f"None of the model's voices is listed for {name}. {voice_advice(language)}"]


def _unspoken(asked: str | None, text: str, own: str) -> str | None:
    """The text's language, if a voice that has only its `own` cannot say it."""
    language = asked or (foreign_language(text, own) if text else None)
    if language == own or any({language, own} <= {*group} for group in ONE_VOICE):
        return None
    return language


def _refusal(language: str, own: str) -> UnsupportedError:
    return UnsupportedError(
        f"The text is in {language_name(language)}, {NO_VOICE}. {voice_advice(language)} "
        f"To have it read as {language_name(own)} all the same, set language to {own}.",
        param="language",
    )
