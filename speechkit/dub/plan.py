"""Decides who translates and who may speak, and refuses a dub that cannot be made, before any
of the recording is heard."""

from contextlib import suppress
from dataclasses import dataclass, replace

from speechkit.core.errors import UnsupportedError, spelled
from speechkit.core.lease import Models
from speechkit.core.option_values import ClonedVoice, ResolvedVoice
from speechkit.core.options import DubOptions, SpeechOptions, TranscribeOptions
from speechkit.core.settings import Settings
from speechkit.core.speech import CANNOT_CLONE
from speechkit.core.speech_abilities import CLONED, UNNAMED, Voice
from speechkit.core.transcript import Abilities
from speechkit.dub.casting import Casting
from speechkit.dub.result import Dub
from speechkit.dub.script import script_lines
from speechkit.formats.subtitle_reader import Subtitles
from speechkit.text.identify import foreign_language
from speechkit.text.languages import TRANSLATION_CODES, known_code, language_name
from speechkit.text.recommended import HYPA_ORPHEUS, voice_advice
from speechkit.transcribe.abilities import translates_to
from speechkit.transcribe.task import TranscriptionTask
from speechkit.transcribe.translation import ChatTranslator
from speechkit.transcribe.unreliable import require_served


@dataclass
class DubPlan:
    transcribing: TranscribeOptions
    casting: Casting
    translators: dict[str, str | None]
    """The translators that may be used, the best first, each with its model's name."""

    def choose_translator(self, dub: Dub) -> None:
        """Call it once the lines' languages are known."""
        if not self.translators:  # The caller's word counts over a recognizer's own tags.
            for line in dub.lines:
                line.language = dub.language
        spoken = {line.language for line in dub.lines} - {dub.language}
        foreign = sorted(filter(None, spoken - {*TRANSLATION_CODES}))
        name = next(iter(self.translators), None)
        if name == "orpheus" and foreign and "chat" in self.translators:
            name = "chat"
        elif name == "orpheus" and foreign:
            dub.warnings.add(
                f"Orpheus was not trained on {', '.join(map(language_name, foreign))}, and may "
                "translate it badly. A chat model can translate it: set SPEECHKIT_CHAT_URL."
            )
        if name and (spoken or name == "recognizer"):
            dub.translator, dub.translator_model = name, self.translators[name]
        self.casting.must_translate = dub.translator == "orpheus"


async def make_plan(
    models: Models,
    transcription: TranscriptionTask,
    chat: ChatTranslator | None,
    settings: Settings,
    options: DubOptions,
    dub: Dub,
    script: Subtitles | None,
    speaks: bool,
) -> DubPlan:
    """A script's lines go into `dub`."""
    target, transcribing = dub.language, options.transcribing
    spoken = [known_code(each, "language") for each in transcribing.languages]
    needs_translation = spoken != [target]
    if script is not None:
        _take_script(script, spoken, dub, settings)
        needs_translation = any(line.language != target for line in dub.lines)
    casting = Casting(models, target, [], dub.warnings, reads_labels=script is not None)
    if speaks:
        await _find_voices(casting, options)
    offers: dict[str, str | None] = {}
    if chat:
        offers["chat"] = settings.chat_model
    if script is None:
        transcriber, with_languages = await transcription.prepare(models, transcribing)
        transcriber.check(with_languages)
        abilities = transcriber.recognizer.abilities
        require_served(with_languages, abilities, settings, "it can be dubbed only from a script")
        transcribing = replace(transcribing, word_times=abilities.word_times)
        if translates_to(target, abilities):
            offers["recognizer"] = transcriber.chosen.name
    if not needs_translation:
        return DubPlan(transcribing, casting, {})
    # A script that is written to be corrected is best in the new language.
    if speaks or not offers or options.translator == "orpheus":
        if not speaks:
            with suppress(UnsupportedError):
                await _find_voices(casting, options)
        if orpheus := _translating_model(casting, options.translator == "orpheus"):
            offers = {"orpheus": orpheus} | offers
    if options.translator != "auto":
        offers = {name: model for name, model in offers.items() if name == options.translator}
    if not offers:
        raise _no_translator(options, can_listen=script is None)
    if (best := next(iter(offers))) == "recognizer":
        transcribing = replace(transcribing, to_language=target)
    elif best == "chat" and chat:
        await chat.check()
    return DubPlan(transcribing, casting, offers)


def dub_languages(voices: list[Voice], abilities: Abilities, settings: Settings) -> list[str]:
    """The languages that a voice is known to speak, and that something can translate into."""
    codes = {
        code
        for voice in voices
        for code in voice.languages or TRANSLATION_CODES
        if settings.chat_url or voice.translates(code) or translates_to(code, abilities)
    }
    return sorted(codes)


def _take_script(script: Subtitles, spoken: list[str], dub: Dub, settings: Settings) -> None:
    dub.lines, is_marked = script_lines(script, settings), any(c.language for c in script.cues)
    dub.warnings.add(*script.warnings)
    if not (is_marked or spoken):
        found = foreign_language("\n".join(line.text for line in dub.lines), dub.language)
        spoken = [found] if found else []
        dub.warnings.add(
            "The script does not name its language, so it was taken to be "
            f"{language_name(found or dub.language)}. If it is not, give its language."
        )
    given = spoken[0] if len(spoken) == 1 else None
    for line in dub.lines:
        line.original_language = given
        if not is_marked:
            line.language = given if spoken else dub.language


async def _find_voices(casting: Casting, options: DubOptions) -> None:
    models, target = casting.models, options.to_language
    name = language_name(target)

    async def chosen(asked: str | ClonedVoice, param: str) -> Voice:
        with spelled({"voice": param}):
            voice = (await models.voice(SpeechOptions(asked))).voice
        if isinstance(voice.value, ClonedVoice) and not voice.abilities.clones:
            raise UnsupportedError(CANNOT_CLONE)
        # A voice that translates takes its own sound into any of its model's languages.
        if not (voice.speaks(target) or voice.translates(target)):
            raise UnsupportedError(f"The voice {voice.name} does not speak {name}.", param=param)
        return voice

    casting.built_in = await models.voices(target)
    casting.assigned = {who: await chosen(voice, "voices") for who, voice in options.voices}
    casting.common = await chosen(options.voice, "voice") if options.voice else None
    if not (casting.built_in or casting.common):
        fault = f"No voice speaks {name}. {voice_advice(target)}"
        raise UnsupportedError(fault, param="to_language")
    if options.clone and casting.common:
        raise UnsupportedError.about("clone", "cannot be used with one voice for everyone.")
    if options.clone:
        default = (await models.voice(SpeechOptions(ResolvedVoice(UNNAMED)))).voice
        if not default.abilities.clones:
            raise UnsupportedError(CANNOT_CLONE)
        casting.cloning = replace(default, name=CLONED, languages=default.abilities.languages)
        if not casting.cloning.speaks(target):
            raise UnsupportedError(f"{casting.cloning.model} clones, but does not speak {name}.")


def _translating_model(casting: Casting, is_asked_for: bool) -> str | None:
    """The speech model's name, if every voice that may be needed translates as it speaks.

    Where a profile does not say, only the caller's word counts.
    """
    able = [voice for voice in casting.built_in if voice.translates(casting.language, is_asked_for)]
    chosen = [*casting.assigned.values(), *filter(None, [casting.common, casting.cloning])]
    is_able = all(voice.translates(casting.language, is_asked_for) for voice in chosen)
    return able[0].model if able and is_able else None


def _no_translator(options: DubOptions, can_listen: bool) -> UnsupportedError:
    target, ways = options.to_language, {"chat": "SPEECHKIT_CHAT_URL to a chat server"}
    if target in TRANSLATION_CODES:
        ways["orpheus"] = f"{HYPA_ORPHEUS.line}, or SPEECHKIT_PROFILE to hypa for a copy of it"
    if target == "en" and can_listen:
        ways["recognizer"] = "SPEECHKIT_ASR_MODEL to a multilingual Whisper other than turbo"
    asked = options.translator
    advice = ways.get(asked) or ", or ".join(ways.values())
    subject = "Nothing here can" if asked == "auto" else f"The translator {asked} cannot"
    return UnsupportedError(
        f"{subject} translate this into {language_name(target)}. Set {advice}.",
        param="to_language" if asked == "auto" else "translator",
    )
