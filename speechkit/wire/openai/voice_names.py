"""OpenAI's names for voices, as the model's own."""

from collections.abc import Sequence

from speechkit.core.options import SpeechOptions
from speechkit.core.speech import OPENAI_VOICES
from speechkit.core.speech_abilities import BuiltInVoice
from speechkit.runtime.runtime import Runtime
from speechkit.text.languages import language_code
from speechkit.text.validation import as_clean_options

DEEPER = ("ash", "ballad", "echo", "fable", "onyx", "verse", "cedar")


async def as_own_voice(runtime: Runtime, options: SpeechOptions, name: str) -> str | None:
    """The model's voice for one of OpenAI's, or None for the default. It runs on the kit's loop.

    Any other name stays, as does one that the settings give a meaning.
    """
    if name.lower() not in OPENAI_VOICES or await runtime.voices.is_configured(name):
        return name
    entry, _ = await runtime.catalog.named("tts", options.model)
    abilities = await runtime.catalog.abilities(entry)
    if name in abilities.by_name:
        return name
    if name.lower() == "alloy" or (
        len(abilities.voices) < 2 and not runtime.settings.default_voice
    ):
        return None
    options = as_clean_options(options, runtime.settings)
    language = language_code(options.translate_to or options.language or "")
    language = language or next(iter(abilities.languages_of(None)), None)
    voices = abilities.speaking(language) if language and abilities.languages else abilities.voices
    while voices:
        own = _spread(name.lower(), voices)
        # A stored voice may have that name from before the profile did, and is not for lending.
        if isinstance(await runtime.voices.find(own, options.model), str):
            return own
        voices = [voice for voice in voices if voice.name != own]
    return None


def _spread(name: str, voices: Sequence[BuiltInVoice]) -> str:
    """The voice of the same name as OpenAI's, or else one that is as deep."""
    is_deep = name in DEEPER
    theirs = [voice for voice in OPENAI_VOICES if (voice in DEEPER) == is_deep]
    ours = [voice for voice in voices if voice.name.lower() == name]
    ours = ours or [voice for voice in voices if voice.is_deep == is_deep] or [*voices]
    return ours[theirs.index(name) % len(ours)].name
