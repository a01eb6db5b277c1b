"""The recommended set-up, the messages that lead to it, and speech that is not understood."""

import json
import re
import sys
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from typer.testing import CliRunner

from scripts.test_data.videos import write_video
from speechkit import Settings, SpeechKit
from speechkit.cli import app
from speechkit.converse.history import NOT_UNDERSTOOD
from speechkit.core.errors import InvalidRequestError, UnsupportedError
from speechkit.core.options import SpeechOptions, TranscribeOptions
from speechkit.core.protocols import Recognizer
from speechkit.core.transcript import Abilities, Recognition, Segment, Transcript
from speechkit.models.backend import Backend
from speechkit.runtime import registry
from speechkit.text.languages import language_name
from speechkit.text.recommended import (
    HYPA_ORPHEUS,
    LANGUAGES,
    RECOGNIZERS,
    SUNBIRD_WHISPER,
    SYNTHESIZERS,
    recognizer_advice,
)
from speechkit.transcribe.live.turn import Turn
from tests.dub.parts import asked, in_capitals, level, script, sound_of
from tests.engines.test_whisper_profiles import tuned
from tests.helpers import ROOT, STORY, b64, silence, wav16
from tests.realtime.parts import HEARD, calling, chat_server
from tests.serving import in_thread
from tests.tones import tone_backends

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs/african-languages.md").read_text()
LINE = SUNBIRD_WHISPER.line
PILOT_HERTZ, PILOT_LEVEL = 7000, 0.02
"""Piper speaks only English, so a faint tone marks the speech that stands for Yoruba."""
WORDS, NONSENSE, IGBO = (
    "Good morning to you all, and welcome to the market.",
    "Lorem ipsum dolor sit amet.",
    "Ụtụtụ ọma nụ.",
)


class Guesser(Recognizer):
    """As stock Whisper does, it knows English, and takes Yoruba for Latin."""

    parallel_windows = 1
    abilities = Abilities(
        "Guesser",
        ("en", "la", "yo"),
        ("en",),
        False,
        supported_languages=("en",),
        window_seconds=6,
    )
    guess, seconds_heard = "la", 0

    async def recognize(self, samples, options, priority):
        seconds = len(samples) / 16_000
        Guesser.seconds_heard += seconds
        turns = np.exp(2j * np.pi * PILOT_HERTZ * np.arange(len(samples)) / 16_000)
        is_yoruba = abs(samples @ turns) / len(samples) > PILOT_LEVEL / 8
        text, language = (NONSENSE, self.guess) if is_yoruba else (WORDS, "en")
        return Recognition((Segment(f" {text}", 0, seconds),), options.language or language, 1)

    def close(self):
        pass


class IgboRecognizer(Guesser):
    abilities = Abilities("Igbo", ("ig",), ("ig",), False)

    async def recognize(self, samples, options, priority):
        return Recognition((Segment(IGBO, 0, len(samples) / 16_000),), "ig")


@pytest.fixture(autouse=True)
def _stand_ins():
    rows = [
        Backend("guesser", "guesser", "asr", lambda m: m.name == "guesser", lambda _: Guesser()),
        Backend(
            *("igbo", "igbo", "asr", lambda m: m.name == "igbo", lambda _: IgboRecognizer()),
            languages=lambda _: ("ig",),
        ),
    ]
    with tone_backends(), patch.object(registry, "BACKENDS", [*rows, *registry.BACKENDS]):
        yield


@pytest.fixture(scope="module")
def speech(spoken):
    """Sentences with long pauses between them, and their times. An `e` is English, a `y` Yoruba."""

    def make(languages):
        pieces, times = [silence(1)], []
        for language in languages:
            samples = spoken(STORY[0])
            pilot = np.sin(2 * np.pi * PILOT_HERTZ * np.arange(len(samples)) / 16_000)
            start = sum(map(len, pieces)) / 16_000
            times.append((start, start + len(samples) / 16_000))
            pieces += [samples + (language == "y") * PILOT_LEVEL * pilot, silence(3)]
        return np.concatenate(pieces, dtype=np.float32), times

    return make


@pytest.fixture
def chat():
    with chat_server() as server:
        server.answer = in_capitals
        yield server


@pytest.fixture
def kits(chat):
    own = {"tts_model": "tones", "asr_model": "guesser", "chat_url": chat.url}
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(SpeechKit(**own | settings))


def rows_of(setting):
    rows = re.findall(rf"(?m)^\| `({setting}=.*?)` \|(.*)\|$", PAGE)
    return {line: [cell.strip() for cell in cells.split("|")] for line, cells in rows}


def test_the_page_agrees_with_the_source():
    assert PAGE.count("| Yoruba | Hausa | Igbo | Pidgin | Swahili |") == 2
    assert [language_name(code).split()[-1] for code in LANGUAGES] == [
        *("Yoruba", "Hausa", "Igbo", "Pidgin", "Swahili")
    ]
    assert rows_of("SPEECHKIT_(?:ASR_MODEL|MODELS)") == {
        each.line: [
            each.licence,
            "yes" if each.is_commercial else "no",
            *(str(each.word_error_rates.get(code, "")) for code in LANGUAGES),
        ]
        for each in RECOGNIZERS
    }
    assert rows_of("SPEECHKIT_TTS_MODEL") == {
        each.line: [each.licence, "on its terms", *(each.voices.get(c, "") for c in LANGUAGES)]
        for each in SYNTHESIZERS
    }
    assert f"\nexport {RECOGNIZERS[0].line} {SYNTHESIZERS[0].line}\n" in PAGE


@pytest.mark.parametrize("recommended", RECOGNIZERS, ids=lambda each: each.model)
def test_each_recognizer_s_line_is_a_setting(recommended, monkeypatch):
    monkeypatch.setenv(*recommended.line.split("=", 1))
    settings = Settings.load()
    assert dict(settings.models).get(recommended.listed_as, settings.asr_model) == recommended.model


@pytest.mark.parametrize("setting", ["SPEECHKIT_ASR_MODEL", "SPEECHKIT_MODELS"])
def test_the_recognizer_s_line_serves_every_language(setting, tmp_path, monkeypatch):
    """tests/engines/test_nemo.py tries SBPN's lines."""
    tuned(tmp_path / SUNBIRD_WHISPER.model)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(setting, LINE.partition("=")[2])
    with SpeechKit() as kit, kit.runtime.lease() as models:
        for code in LANGUAGES:
            options = TranscribeOptions(language_name(code))
            transcriber, _ = kit.bridge.call(kit.runtime.transcription.prepare(models, options))
            assert (transcriber.chosen.name, transcriber.trusts(code)) == (
                SUNBIRD_WHISPER.model,
                True,
            )
            assert kit.transcribe(wav16(silence(1)), language=code).language == code


@pytest.mark.parametrize("recommended", SYNTHESIZERS, ids=lambda each: each.model)
def test_a_speech_model_s_line_gives_each_language_its_voice(
    recommended, tiny_orpheus, tmp_path, monkeypatch
):
    (folder := tmp_path / recommended.model).mkdir(parents=True)
    (folder / "config.json").symlink_to(tiny_orpheus / "config.json")
    for file in tiny_orpheus.glob("*.safetensors"):
        (folder / file.name).symlink_to(file)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(*recommended.line.split("="))
    with SpeechKit() as kit, kit.runtime.lease() as models:
        for code, name in recommended.voices.items():
            chosen = kit.bridge.call(models.voice(SpeechOptions(language=code)))
            assert (chosen.voice.name, chosen.warnings) == (name, [])


def test_a_listed_model_that_detects_overrules_the_default_s_guess(
    kits, speech, tmp_path, monkeypatch
):
    """The default guesses Yoruba. To the listed Whisper, Piper's English is Igbo."""
    monkeypatch.setattr(Guesser, "guess", "yo")
    profile = {"language_tokens": {"ig": "<|en|>", "yo": "<|yo|>"}}
    kit = kits(models={"naija": tuned(tmp_path / "naija", profile)})
    heard = kit.transcribe(audio := wav16(speech("y")[0]))
    assert (heard.language, "market" in heard.text) == ("ig", True)
    assert kit.transcribe(audio, language="yo").language == "yo"
    assert kit.transcribe(audio, language="en,yo").language == "yo"


def test_the_advice_has_the_line_unless_another_language_was_named():
    assert recognizer_advice("Igbo").startswith(f"For Igbo, set {LINE} ")
    for advice in (recognizer_advice(), recognizer_advice("ht", is_guess=True)):
        assert LINE in advice and "Yoruba" in advice and "Haitian" not in advice
    assert LINE not in recognizer_advice("th") and "SPEECHKIT_MODELS" in recognizer_advice("th")


def test_the_default_models_give_the_lines(cpu_kit, spoken):
    with pytest.raises(UnsupportedError, match=f"For Igbo, set {LINE} "):
        cpu_kit.transcribe(wav16(silence(1)), language="ig")
    heard = cpu_kit.transcribe(wav16(spoken(STORY[0])), language="ha")
    assert any(f"For Hausa, set {LINE} " in warning for warning in heard.warnings)
    with pytest.raises(UnsupportedError, match=f"Set {HYPA_ORPHEUS.line},"):
        cpu_kit.speak("Ẹ káàárọ̀ o, ṣé àlàáfíà ni?", language="yo")


@pytest.mark.parametrize("name", ["yo-0.flac", "sw-0.flac"])
def test_real_speech_that_whisper_cannot_write_is_not_dubbed(name, cpu_kit, corpora, tmp_path):
    with pytest.raises(UnsupportedError, match=f"not understood.*{LINE}"):
        cpu_kit.dub(corpora / "recordings" / name, tmp_path / "out.wav", to_language="en")


def test_a_dub_of_mostly_such_speech_is_refused_early(kits, chat, speech, tmp_path, monkeypatch):
    samples, times = speech("y" * 40)
    monkeypatch.setattr(Guesser, "seconds_heard", 0)
    options = {"to_language": "fr", "speaker_count": 1}
    with pytest.raises(UnsupportedError, match=f"Most of the speech.*{LINE}"):
        kits().dub(wav16(samples), output := tmp_path / "out.wav", **options)
    assert Guesser.seconds_heard < sum(end - start for start, end in times)
    assert NONSENSE not in json.dumps(chat.requests) and not output.exists()
    monkeypatch.setattr(Guesser, "seconds_heard", 0)
    with pytest.raises(UnsupportedError, match=f"For Yoruba, set {LINE}"):
        kits().dub(wav16(samples), output, language="yo", **options)
    assert Guesser.seconds_heard == 0


def test_a_few_such_seconds_keep_their_sound_and_are_reported(kits, chat, speech, tmp_path):
    samples, times = speech("eye")
    chat.answer = lambda request: ["A translation " + "that goes on and " * 7 + "ends."]
    video = write_video(tmp_path / "in.mp4", samples, 16_000)
    dub = kits().dub(video, output := tmp_path / "out.mp4", to_language="fr", speaker_count=1)
    assert [line.original_text for line in dub.lines] == [WORDS, WORDS]
    assert NONSENSE not in json.dumps(chat.requests) and dub.finish_reason == "length"
    (warning,) = (each for each in dub.warnings if "was not dubbed" in each)
    reported = re.match(r"The speech at (\S+)s to (\S+)s was", warning).groups()
    assert [*map(float, reported)] == pytest.approx(times[1], abs=0.5) and LINE in warning
    assert dub.lines[0].speed > 1 and dub.lines[0].end <= float(reported[0]) + 0.1
    start, end = times[1]
    kept = level(sound_of(output), PILOT_HERTZ, start + 0.5, end - 0.5)
    assert kept == pytest.approx(
        level(sound_of(video), PILOT_HERTZ, start + 0.5, end - 0.5), rel=0.2
    )


def test_a_script_or_trust_lets_a_dub_go_on(kits, speech, tmp_path):
    audio, options = wav16(speech("y")[0]), {"to_language": "fr", "language": "yo"}
    own = script((1, 4, "Ẹ káàárọ̀."), language="yo")
    dub = kits().dub(audio, tmp_path / "a.wav", script=own, **options)
    assert [line.text for line in dub.lines] == ["Ẹ káàárọ̀.".upper()]
    dub = kits(asr_trusted_languages="yo").dub(
        audio, tmp_path / "b.wav", speaker_count=1, **options
    )
    assert ([line.text for line in dub.lines], dub.finish_reason) == ([NONSENSE.upper()], "stop")


def test_a_chat_model_translates_only_what_was_understood(kits, chat, speech):
    audio = wav16(speech("eye")[0])
    heard = kits().transcribe(audio, to_language="fr")
    assert heard.text == f"{WORDS.upper()} {NONSENSE} {WORDS.upper()}"
    assert [asked(each)["line"] for each in chat.requests] == [WORDS, WORDS]
    assert NONSENSE not in json.dumps(chat.requests) and heard.finish_reason == "length"
    assert "stands untranslated" in heard.warnings[-1] and LINE in heard.warnings[-1]
    with pytest.raises(UnsupportedError, match=f"For Yoruba, set {LINE}"):
        kits().transcribe(audio, language="yo", to_language="fr")


def test_a_conversation_s_chat_model_is_told_that_a_turn_was_not_understood(kits, chat, speech):
    chat.answer = lambda request: ["Pardon?"]
    with in_thread(kits()) as server, calling(server) as caller:
        caller.update(output_modalities=["text"], audio={"input": {"transcription": {}}})
        caller.say(speech("y")[0])
        done = caller.until("response.done")
        assert chat.history == [("user", NOT_UNDERSTOOD)]
        assert "not understood" in done["warnings"][0] and LINE in done["warnings"][0]
        assert [each["transcript"] for each in caller.of(HEARD)] == [NONSENSE]
        caller.say(speech("e")[0])
        assert caller.until("response.done")["warnings"] == []
        assert chat.history == [("user", NOT_UNDERSTOOD), ("assistant", "Pardon?"), ("user", WORDS)]


def test_the_last_decoding_marks_the_words_that_partial_ones_gave():
    turn, early = Turn(), Segment(NONSENSE, 0, 3)
    for _ in range(3):
        turn.offer(Transcript([early], "en"), "long pause")
    assert [each.is_unreliable for each in turn.transcript.segments] == [False]
    turn._take(Transcript([replace(early, is_unreliable=True)], "la", 3))
    assert turn.transcript.text == NONSENSE
    assert all(each.is_unreliable for each in turn.transcript.segments)


@pytest.fixture
def cloner(scripted, tiny_orpheus, tmp_path):
    """A handler that clones, and has a recognizer for Igbo beside its default."""
    models = {"asr_model": "guesser", "models": "igbo", "tts_model": str(tiny_orpheus)}
    return scripted(voice_store=str(tmp_path / "voices"), **models)[0]


def test_python_enrolls_and_checks_with_the_language_s_recognizer(cloner, speech):
    kit, audio = cloner.kit, wav16(speech("y")[0])
    with pytest.raises(InvalidRequestError, match=f"Give the recording's transcript.*{LINE}"):
        kit.enroll([(None, audio)])
    with pytest.raises(InvalidRequestError, match=f"transcript.*For Hausa, set {LINE}"):
        kit.enroll([(None, audio)], language="ha")
    with pytest.raises(InvalidRequestError, match=f"transcript.*For Yoruba, set {LINE}"):
        kit.enroll([(None, audio)], language="yo")
    with pytest.raises(InvalidRequestError, match="not a language"):
        kit.enroll([(IGBO, audio)], language="Elvish tongue")
    assert kit.enroll([(None, audio)], language="Igbo").texts == (IGBO,)
    assert kit.create_voice("Ada", [(None, audio)], language="ig").texts == (IGBO,)
    wrong = [("Kedu ka i mere taa", audio)]  # Without its marks, the text does not tell Igbo.
    assert kit.enroll(wrong).warnings == ()
    with pytest.raises(InvalidRequestError, match=f'sounds like "{IGBO}"'):
        kit.enroll(wrong, language="ig")
    assert kit.enroll([(IGBO, audio)], language="ig").warnings == ()


def test_the_handler_takes_the_recording_s_language(cloner, speech):
    audio, english = (b64(wav16(speech(each)[0])) for each in "ye")
    enrolling = {"enroll_user": True, "enrollments": [audio]}
    for fields in ({"language": "ig"}, {"parameters": {"language": "Igbo"}}):
        reply = cloner(enrolling | fields)
        assert (reply["transcripts"], reply["warnings"]) == ([IGBO], [])
    assert cloner.enroll_user([(None, audio)], language="ig")

    def clone(reference, **parameters):
        return cloner(
            {
                "inputs": "Hi",
                "parameters": {"task": "vc", "reference_audio": reference, **parameters},
            }
        )

    assert clone(audio, reference_language="ig", language="en")["transcripts"] == [IGBO]
    assert "not a language" in clone(audio, reference_language="Elvish tongue")["error"]
    assumed = clone(audio, language="ig")
    assert assumed["transcripts"] == [IGBO] and "taken to be in Igbo" in assumed["warnings"][0]
    assert clone(english, language="ig")["transcripts"] == [WORDS]
    assert LINE in clone(audio, language="en")["error"]


def test_the_routes_take_the_recording_s_language(cloner, speech):
    audio = wav16(speech("y")[0])
    with in_thread(cloner.kit) as server:
        form = {"name": "Ada", "language": "Igbo"}
        stored = server.post("/v1/audio/voices", data=form, files={"audio_sample": audio})
        assert stored.json()["transcript"] == IGBO
        body = {"input": "Hi", "reference_audio": b64(audio), "response_format": "wav"}
        assert LINE in server.post("/v1/audio/speech", json=body).json()["error"]["message"]
        assert server.post("/v1/audio/speech", json=body | {"reference_language": "ig"}).ok


@pytest.mark.parametrize(
    "command",
    [
        "enroll in.wav --language ig -o voice.b64",
        "enroll in.wav --language ig --name Ada",
        "say Hi --reference-audio in.wav --reference-language ig",
    ],
)
def test_the_commands_take_the_recording_s_language(command, cloner, speech, tmp_path, monkeypatch):
    (tmp_path / "in.wav").write_bytes(wav16(speech("y")[0]))
    monkeypatch.chdir(tmp_path)
    for module in ("say", "voices"):
        monkeypatch.setattr(
            sys.modules[f"speechkit.cli.{module}"], "SpeechKit", lambda _: cloner.kit
        )
    result = CliRunner().invoke(app, command.split())
    assert (result.exit_code, f"Heard in in.wav: {IGBO}" in result.output) == (0, True)
