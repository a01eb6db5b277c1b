"""Several models in one process."""

import asyncio
import io
import json
import re
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import get_args
from unittest.mock import AsyncMock, Mock, patch

import openai
import pytest
import soundfile
from huggingface_hub import InferenceClient, snapshot_download
from openai.types import AudioModel
from openai.types.audio import SpeechModel
from openai.types.realtime import AudioTranscription, RealtimeSessionCreateRequest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from speechkit import EndpointHandler, Settings, SpeechKit, SpeechKitError
from speechkit.cli import app
from speechkit.core.errors import SetupError, UnsupportedError
from speechkit.core.options import TranscribeOptions, WordTimesUse
from speechkit.core.transcript import Recognition, Segment
from speechkit.core.warnings import Warnings
from speechkit.models.backend import Backend
from speechkit.models.checkpoints.files import find_checkpoint
from speechkit.models.device import Device, device_name
from speechkit.models.memory import GpuNeed
from speechkit.runtime import registry
from speechkit.runtime.entries import ConfiguredModels
from speechkit.text.scoring import comparable_words
from speechkit.transcribe.routing import LanguageRouter
from tests.helpers import REFERENCE, STORY, eventually, heard, wav16
from tests.models import handler_of
from tests.realtime.parts import HEARD, calling, chat_server
from tests.serving import in_thread
from tests.tones import Parrot, Tones, pitch, with_voices

HELLO = (REFERENCE / "hello.wav").read_bytes()
MODELS = "deep=tone-200,tone-300,choir=tone-500-many,igbo=ear-ig,ear-pcm-en"
SETTINGS = {"tts_model": "tone-100", "asr_model": "ear", "models": MODELS}


class Tone(Tones):
    """Speaks at the pitch in its name, so that the audio shows which model made it."""

    def __init__(self, name):
        super().__init__([])
        self.name, self.abilities, self.is_closed = name, abilities_of(name), False

    async def synthesize(self, text, options, priority):
        assert options.voice in (None, *self.abilities.by_name) and not self.is_closed
        async for item in super().synthesize(text, replace(options, voice=self.name), priority):
            yield item

    def close(self):
        self.is_closed = True


class Ear(Parrot):
    """Hears its own name."""

    def __init__(self, name):
        self.name = name
        languages = ("en", "fr", *name.split("-")[1:])
        self.abilities = replace(Parrot.abilities, languages=languages, trusted_languages=("en",))

    async def recognize(self, samples, options, priority):
        return Recognition((Segment(self.name, 0, len(samples) / 16_000),), language="en")


def abilities_of(name):
    return with_voices(*(("alto", "bass", "tone-100") if name.endswith("many") else (name,)))


@contextmanager
def backends():
    """Gives the engines that have been loaded."""
    loaded = []

    def row(family, task, kind, **more):
        def load(request):
            request.gpu_share()
            loaded.append(kind(request.model.name))
            return loaded[-1]

        return Backend(family, family, task, lambda m: m.name.startswith(family), load, **more)

    rows = [
        row("tone", "tts", Tone, abilities=lambda model, *_: abilities_of(model.name)),
        row(
            "ear",
            "asr",
            Ear,
            languages=lambda model: tuple(model.name.split("-")[1:]),
            gpu_need=lambda *_: GpuNeed(pool=6),
        ),
    ]
    pitches = {
        name: int(name[5:8]) for name in ("tone-100", "tone-200", "tone-300", "tone-500-many")
    }
    with (
        patch.object(registry, "BACKENDS", [*rows, *registry.BACKENDS]),
        patch.dict("tests.tones.PITCHES", pitches),
    ):
        yield loaded


@pytest.fixture
def loaded():
    with backends() as engines:
        yield engines


@pytest.fixture(scope="module")
def server():
    with (
        backends(),
        chat_server() as chat,
        SpeechKit(**SETTINGS, voice_aliases="onyx=deep", chat_url=chat.url) as kit,
        in_thread(kit) as live,
    ):
        yield live


def hertz(audio, rate=24_000):
    samples = soundfile.read(io.BytesIO(audio))[0] if isinstance(audio, bytes) else audio
    return round(pitch(samples, rate), -2)


def flags(values):
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 100),
        ({"model": "tone-100"}, 100),
        ({"model": "deep"}, 200),
        ({"model": "tone-200"}, 200),
        ({"voice": "deep"}, 200),
        ({"voice": "Deep"}, 200),
        ({"voice": "onyx"}, 200),
        ({"voice": "tone-300", "model": "tone-100"}, 300),
        ({"voice": "bass"}, 500),
        ({"voice": "choir"}, 500),
        ({"voice": "tone-100"}, 100),
        ({"voice": "tone-100", "model": "choir"}, 500),
    ],
    ids=str,
)
def test_model_or_voice_chooses_who_speaks_in_every_way_in(server, options, expected, tmp_path):
    text, kit = "Very well.", server.kit
    reply = handler_of(kit)({"inputs": text, "parameters": options})
    sdk = {"model": "tts-1", "voice": "alloy", "input": text, "response_format": "wav"} | options
    with calling(server) as caller:
        assert caller.update(**options)["warnings"] == reply["warnings"] == []
        caller.ask()
        answer = caller.samples(caller.answer())
    given = flags(
        {"models": MODELS, "tts_model": "tone-100", "output": tmp_path / "a.wav"} | options
    )
    with patch.dict("os.environ", SPEECHKIT_VOICE_ALIASES="onyx=deep"):
        app(["say", text, *given], standalone_mode=False)
    audio = [
        kit.speak(text, **options).samples,
        heard(reply),
        InferenceClient(server.url).text_to_speech(text, extra_body=options),
        server.openai.audio.speech.create(**sdk, extra_body={"stream": False}).content,
        answer,
        (tmp_path / "a.wav").read_bytes(),
    ]
    assert list(map(hertz, audio)) == [expected] * 6


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "ear"),
        ({"model": "igbo"}, "ear-ig"),
        ({"model": " Igbo"}, "ear-ig"),
        ({"language": "Igbo"}, "ear-ig"),
        ({"language": "ig-NG", "model": "gpt-transcribe"}, "ear-ig"),
        ({"language": "pcm"}, "ear-pcm-en"),
        ({"language": "en"}, "ear"),
        ({"language": "fr"}, "ear"),
        ({"language": "en", "model": "igbo"}, "ear-ig"),
    ],
    ids=str,
)
def test_model_or_language_chooses_who_hears_in_every_way_in(server, options, expected, tmp_path):
    with calling(server) as caller:
        caller.update(audio={"input": {"transcription": options, "turn_detection": None}})
        caller.say(soundfile.read(io.BytesIO(HELLO), dtype="float32")[0])
        caller.send("input_audio_buffer.commit")
        live = caller.until(HEARD)["transcript"]
    given = flags({"models": MODELS, "asr_model": "ear", "output": tmp_path / "a.txt"} | options)
    app(["transcribe", str(REFERENCE / "hello.wav"), *given], standalone_mode=False)
    texts = [
        server.kit.transcribe(HELLO, **options).text,
        server.post("/", data=HELLO, params=options).json()["text"],
        server.openai.audio.transcriptions.create(
            file=HELLO, **{"model": "whisper-1"} | options
        ).text,
        live,
        (tmp_path / "a.txt").read_text().strip(),
    ]
    assert texts == [expected] * 5


def test_a_default_voice_of_another_model_yields_to_a_named_model(loaded):
    with SpeechKit(**SETTINGS, default_voice="deep", voice_aliases="nova=Gone") as kit:
        for model, expected in ((None, 200), ("tts-1", 200), ("tone-100", 100), ("choir", 500)):
            assert hertz(kit.speak("Very well.", model=model).samples) == expected
            with pytest.raises(SpeechKitError, match="SPEECHKIT_VOICE_ALIASES") as raised:
                kit.speak("Hi", model=model, voice="nova")
            assert "Gone" not in str(raised.value)


def test_a_language_that_no_model_has_or_that_the_named_one_lacks(server):
    for options in ({"language": "Tiv"}, {"language": "ig", "model": "ear"}):
        with pytest.raises(UnsupportedError, match="SPEECHKIT_MODELS"):
            server.kit.transcribe(HELLO, **options)


def test_the_lists(server):
    models = {model.id: model for model in server.openai.models.list()}
    assert (models["deep"].root, models["igbo"].languages) == ("tone-200", ["ig"])
    assert server.openai.models.retrieve("choir").task == "speech"
    names = [*get_args(AudioModel), *get_args(SpeechModel)]
    for shape in (AudioTranscription, RealtimeSessionCreateRequest):
        names += [
            n for kind in get_args(shape.model_fields["model"].annotation) for n in get_args(kind)
        ]
    assert {"gpt-transcribe", "gpt-realtime"} <= {*names} <= models.keys()
    voices = {
        voice["id"]: voice["model"] for voice in server.get("/v1/audio/voices").json()["data"]
    }
    assert {"tone-100": "tone-100", "deep": "deep", "bass": "choir"}.items() <= voices.items()
    assert server.kit.voices == tuple(voices)


def test_with_the_setting_an_unknown_name_means_the_default(loaded):
    with SpeechKit(**SETTINGS, strict_models=False) as kit, in_thread(kit) as server:
        reply = server.post("/v1/audio/speech", json={"input": "Hi", "model": "dep\r\n"})
        (warning,) = json.loads(reply.headers["x-speechkit-warnings"])
        assert "no speech model" in warning and "Did you mean 'deep'" in warning
        transcript = kit.transcribe(HELLO, model="deep", language="ig")
        assert (transcript.text, len(transcript.warnings)) == ("ear-ig", 1)
        with connect(server.socket_url + "?model=other") as socket:
            assert "no speech model 'other'" in json.loads(socket.recv())["warnings"][0]


def test_by_default_it_is_a_404(loaded):
    with SpeechKit(**SETTINGS) as kit, in_thread(kit) as server:
        audio = server.openai.audio
        for theirs in ("tts-1", "tts-1-hd-1106", "gpt-4o-mini-tts-2025-03-20"):
            assert audio.speech.create(model=theirs, voice="alloy", input="Hi").content
        with pytest.raises(openai.NotFoundError) as raised:
            audio.speech.create(model="igbo", voice="alloy", input="Hi")
        assert raised.value.param == "model"
        with pytest.raises(openai.NotFoundError):
            audio.transcriptions.create(model="whisper-igbo", file=HELLO, response_format="srt")
        assert (
            "no speech model"
            in handler_of(kit)({"inputs": "Hi", "parameters": {"model": "a"}})["error"]
        )
        with pytest.raises(InvalidStatus, match="404"):
            connect(server.socket_url + "?model=other")
        with calling(server) as caller:
            session = {"input_audio_transcription": {"model": "other"}}
            assert caller.refusal("session.update", session=session)["code"] == "not_found"


def test_only_what_is_used_is_loaded_and_only_once(loaded):
    with SpeechKit(**SETTINGS) as kit:
        assert len(kit.models) == 7 and len(kit.voices) > 5 and loaded == []

        async def together():
            await asyncio.gather(*(kit.aspeak("Hi", voice="deep") for _ in range(4)))

        asyncio.run(together())
        kit.transcribe(HELLO, language="ig")
        assert [engine.name for engine in loaded] == ["tone-200", "ear-ig"]
    assert loaded[0].is_closed


def test_subtitles_keep_a_languages_recognizer_that_times_no_words():
    untimed = Ear("ear-ig")
    untimed.abilities = replace(untimed.abilities, word_times=False)
    specialists = {"ig": AsyncMock(return_value=untimed)}
    options = TranscribeOptions(word_times=True, word_times_use=WordTimesUse.OPTIONAL)
    router = LanguageRouter(Ear("ear"), specialists, options, warnings := Warnings())
    route = asyncio.run(router.route("ig"))
    assert (route.recognizer, route.options.word_times, warnings) == (untimed, False, [])
    assert router.main.options.word_times


def test_past_the_limit_an_idle_model_goes_and_a_busy_one_stays(loaded):
    with SpeechKit(**SETTINGS, max_loaded_models=1) as kit:
        kit.speak("Hi", model="deep")
        loaded[0].gates["Wait."] = asyncio.Event()
        with kit.stream("a" * 79 + ". Wait.", model="deep") as busy:
            next(busy)
            with pytest.raises(SpeechKitError, match="SPEECHKIT_MAX_LOADED_MODELS") as raised:
                kit.speak("Hi", model="choir")
            assert raised.value.code == "overloaded" and kit.speak("Hi").duration
            with in_thread(kit) as server:  # Other errors reach this caller with status 200.
                legacy = {"inputs": "Hi", "parameters": {"model": "choir"}}
                assert server.post("/", json=legacy).status_code == 429
        eventually(
            lambda: (
                "error" not in handler_of(kit)({"inputs": "Hi", "parameters": {"model": "choir"}})
            )
        )
        assert kit.speak("Hi", model="choir", verify=True, language="ig").parts[0].check
        assert loaded[0].is_closed and hertz(kit.speak("Very well.", model="deep").samples) == 200


def test_on_a_gpu_a_recognizer_that_does_not_fit_is_refused_and_the_others_share(loaded):
    with (
        patch("speechkit.runtime.entries.has_gpu", lambda: True),
        patch("speechkit.runtime.entries.find_device", lambda: Device("cuda", memory_gib=16)),
    ):
        with SpeechKit(**SETTINGS) as kit:
            assert kit.transcribe(HELLO, language="ig").text == "ear-ig"
            with pytest.raises(UnsupportedError, match=r"needs 6\.5 GiB"):
                kit.transcribe(HELLO, language="pcm")
        models = ConfiguredModels(Settings(**SETTINGS))
        both = [
            entry for entry in models.entries("asr") if entry.is_default or entry.name == "igbo"
        ]
        shares = [16 * models.gpu_share(entry.spec) for entry in both]
    assert min(shares) >= 6 and sum(shares) <= 16 * 0.95 - 1


def test_further_models_work_where_the_default_is_off(loaded):
    with SpeechKit(**SETTINGS, tts_engine="none") as kit, in_thread(kit) as server:
        assert server.openai.audio.speech.create(model="deep", voice="nova", input="Hi").content
        assert hertz(kit.speak("Very well.", voice="deep").samples) == 200
        with pytest.raises(UnsupportedError, match="does not speak"):
            kit.speak("Hi")


def test_a_wrong_entry_stops_the_start(loaded, tiny_orpheus):
    for models, cause in (
        ("/no/folder", "neither a folder"),
        (tiny_orpheus, "only be the default"),
    ):
        with pytest.raises(SetupError, match=f"SPEECHKIT_MODELS: .*{cause}"):
            EndpointHandler(**SETTINGS | {"models": [models]})


@pytest.mark.slow
def test_real_voices_and_a_fine_tune_that_its_card_makes_igbo(tmp_path, other_voices):
    for file in find_checkpoint("openai/whisper-tiny").iterdir():
        if file.name != "README.md":
            (tmp_path / file.name).symlink_to(file)
    (tmp_path / "README.md").write_text("---\nlanguage: ig\n---\n")
    models = {"john": "en_US-john-medium", "igbo": tmp_path}
    with closing(kit := SpeechKit(models=models)):
        speech = kit.speak(STORY[0], voice="john", verify=True, language="ig")
        assert speech.duration == pytest.approx(len(other_voices[0](STORY[0])) / 16_000, abs=0.01)
        assert speech.parts[0].check.method == "words"
        transcript = kit.transcribe(wav16(other_voices[0](STORY[0])), language="Igbo")
        assert transcript.language == "ig" and "market" in comparable_words(transcript.text)
        assert (
            kit.runtime.catalog.loaded_synthesizer is kit.runtime.catalog.loaded_recognizer is None
        )


def test_a_mounted_recognizer_answers_to_the_name_that_it_is_served_by(tmp_path):
    folder = tmp_path / "repository"
    folder.symlink_to(snapshot_download("openai/whisper-tiny", allow_patterns=["*.json"]))
    with SpeechKit(asr_model=str(folder), served_model_name="ada/whisper-igbo") as kit:
        named = kit.runtime.catalog.named
        assert kit.bridge.call(named("asr", "Ada/Whisper-Igbo"))[0].is_default
        for task, name in (("tts", "ada/whisper-igbo"), ("asr", "ada/whisper-hausa")):
            with pytest.raises(SpeechKitError, match="There is no"):
                kit.bridge.call(named(task, name))


def test_the_log_names_each_model_with_its_engine_and_device(loaded, caplog):
    with caplog.at_level("INFO", "speechkit"), SpeechKit(**SETTINGS) as kit:
        kit.warm_up()
        kit.transcribe(HELLO, language="ig")
    lines = re.findall(r"Loaded (\S+) in .* s\. Engine: (\w+)\. Device: (.+)\.", caplog.text)
    expected = [("tone-100", "tone"), ("ear", "ear"), ("ear-ig", "ear")]
    assert lines == [(*each, device_name()) for each in expected]


def test_speaking_does_not_look_at_the_default_recognizer(loaded):
    with SpeechKit(tts_model="tone-100", asr_model="/no/folder") as kit:
        assert hertz(kit.speak("Very well.").samples) == 100
        with pytest.raises(SetupError, match="/no/folder"):
            kit.transcribe(HELLO)


class Detecting(Ear):
    """Takes all speech for Igbo, which only the recognizer that was made for it is trusted with."""

    detects_languages = True

    def __init__(self, name):
        super().__init__(name)
        trusted = tuple(name.split("-")[1:]) or ("en",)
        self.abilities = replace(self.abilities, languages=("en", "ig"), trusted_languages=trusted)

    async def recognize(self, samples, options, priority):
        return replace(await super().recognize(samples, options, priority), language="ig")

    def encode(self, samples, priority):
        return Mock(
            reuses_encoding=True,
            detect=AsyncMock(return_value={"ig": 1.0}),
            detect_parts=AsyncMock(side_effect=lambda spans: [{"ig": 1.0}] * len(spans)),
            recognize=lambda options: self.recognize(samples, options, priority),
        )


def test_enrolling_without_a_text_uses_the_recognizer_listed_for_the_language(scripted):
    with patch(f"{__name__}.Ear", Detecting), backends():
        handler, _ = scripted(asr_model="ear", models="ear-ig")
        assert handler.kit.enroll([(None, HELLO)]).texts == ("ear-ig",)


def test_a_default_recognizer_that_fails_is_tried_once_at_the_start():
    with patch(f"{__name__}.Ear", side_effect=SetupError("No memory.")) as ear, backends():
        with SpeechKit(**SETTINGS) as kit:
            kit.warm_up()
        assert ear.call_count == 1


@pytest.mark.slow
def test_a_dub_keeps_no_transcript_that_a_fallback_wrote(tmp_path):
    def without_room(name):
        if name == "ear-ig":
            raise UnsupportedError("There is no room.")
        return Detecting(name)

    texts = []
    for ear in (without_room, Detecting):
        with patch(f"{__name__}.Ear", ear), backends(), SpeechKit(**SETTINGS) as kit:
            dub = kit.dub(
                HELLO, to_language="en", translator="recognizer", parts=tmp_path / "parts"
            )
            texts.append(dub.lines[0].text)
    assert texts == ["ear", "ear-ig"]
