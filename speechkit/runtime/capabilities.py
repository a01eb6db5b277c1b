"""What the models can do, for a front end that says so before it is asked."""

from dataclasses import dataclass

from speechkit.core.options import TranscribeOptions
from speechkit.models.speakers.loader import has_speaker_encoder
from speechkit.runtime.runtime import Runtime
from speechkit.transcribe.abilities import translates_to


@dataclass(frozen=True)
class SpeechModel:
    name: str
    voices: tuple[str, ...]
    voice_languages: dict[str, tuple[str, ...]]
    translates_to: tuple[str, ...] | None
    """None if its profile does not say."""
    clones: bool
    is_spare: bool


@dataclass(frozen=True)
class RecognizerSkills:
    translates: bool
    """Into English, by itself or through the chat model."""
    tells_speakers: bool


async def speech_models(runtime: Runtime) -> list[SpeechModel]:
    """The default first. No further model is loaded for this."""
    catalog, models = runtime.catalog, list[SpeechModel]()
    default, spares = [None] * bool(runtime.synthesizer.loaded), await catalog.spare_voices()
    for entry in [*default, *await catalog.listed("tts"), *spares]:
        abilities = await catalog.speech_abilities(entry)
        name = entry.name if entry else await catalog.default_name("tts")
        taken = {voice for model in models for voice in model.voices}
        voices = tuple(v for v in (entry.voices if entry else abilities.by_name) if v not in taken)
        is_spare = entry in spares
        if (is_spare and not voices) or any(model.name == name for model in models):
            continue
        languages = {voice: abilities.languages_of(voice) for voice in voices}
        skills = (abilities.translates_to, abilities.clones)
        models.append(SpeechModel(name, voices, languages, *skills, is_spare))
    return models


async def recognizer_skills(runtime: Runtime, model: str | None) -> RecognizerSkills:
    """A further recognizer is loaded for this."""
    abilities, settings = await runtime.abilities(TranscribeOptions(model=model)), runtime.settings
    return RecognizerSkills(
        translates=bool(settings.chat_url) or translates_to("en", abilities),
        tells_speakers=abilities.diarization or has_speaker_encoder(settings),
    )
