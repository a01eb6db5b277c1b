"""A synthesizer at 16 kHz, known only by its row, is heard rightly by every way in."""

import asyncio
import io
from contextlib import closing
from unittest.mock import patch

import pytest
import soundfile
from huggingface_hub import InferenceClient

from speechkit import EndpointHandler, Settings, SpeechKit
from speechkit.audio.pcm import decode_g711, from_pcm16
from speechkit.cli import app
from speechkit.core.errors import SetupError
from speechkit.core.options import SpeechOptions
from speechkit.core.priority import LIVE
from speechkit.runtime.registry import choose
from speechkit.speak.script import Say
from tests.helpers import eventually, heard
from tests.realtime.parts import calling, chat_server
from tests.serving import in_thread
from tests.tones import PITCHES, SECONDS_PER_CHARACTER, SETTINGS, pitch, tone_backends

TEXT = "This is forty characters of plain speech"


@pytest.fixture(scope="module")
def server():
    with (
        tone_backends(),
        chat_server() as chat,
        SpeechKit(**SETTINGS, chat_url=chat.url) as kit,
        in_thread(kit) as live,
    ):
        live.chat = chat
        yield live


def assert_is_the_tone(samples, rate):
    assert pitch(samples, rate) == pytest.approx(PITCHES["low"], abs=1)
    assert len(samples) / rate == pytest.approx(len(TEXT) * SECONDS_PER_CHARACTER, abs=0.001)


def read(data):
    return soundfile.read(io.BytesIO(data), dtype="float32")


def test_python(server):
    assert_is_the_tone(*read(server.kit.speak(TEXT).encode("wav")))
    with server.kit.stream(TEXT) as stream:
        samples = [sample for chunk in stream for sample in chunk]
    assert_is_the_tone(samples, stream.report.sample_rate)


def test_the_handler(server):
    with closing(EndpointHandler("tones", asr_engine="none")) as handler:
        reply = handler({"inputs": TEXT})
    assert_is_the_tone(heard(reply), reply["sample_rate"])
    assert_is_the_tone(reply["audio_sample"], reply["sample_rate"])


def test_hugging_face_s_client(server):
    assert_is_the_tone(*read(InferenceClient(server.url).text_to_speech(TEXT)))
    raw = server.post("/?response_format=pcm", json={"inputs": TEXT}).content
    assert_is_the_tone(from_pcm16(raw), 24_000)


@pytest.mark.parametrize("stream", [True, False])
def test_openai_s_client(server, stream):
    def speak(format):
        return server.openai.audio.speech.create(
            model="tts-1", voice="alloy", input=TEXT, response_format=format,
            extra_body={"stream": stream},
        ).content  # fmt: skip

    assert_is_the_tone(from_pcm16(speak("pcm")), 24_000)
    assert_is_the_tone(decode_g711(speak("mulaw"), "mulaw"), 8000)
    assert_is_the_tone(*read(speak("wav")))


def test_a_conversation_which_the_metrics_count_too(server, spoken):
    names = [f'speechkit_audio_seconds_total{{task="{task}"}}' for task in ("speak", "transcribe")]
    names.append("speechkit_time_to_first_audio_seconds_count")
    before = list(map(server.metric, names))
    server.chat.scripts = [[TEXT]]
    with calling(server) as caller:
        caller.say(question := spoken("Say something."))
        assert_is_the_tone(caller.samples(caller.answer()), 24_000)
    said, transcribed, answers = (server.metric(n) - b for n, b in zip(names, before, strict=True))
    assert (said, answers) == (pytest.approx(len(TEXT) * SECONDS_PER_CHARACTER), 1)
    assert transcribed == pytest.approx(len(question) / 16_000, abs=1)


def test_the_command_line(server, tmp_path, capfdbinary):
    command = ["say", TEXT, "--model", "tones", "--tts-engine", "tones", "-o"]
    app([*command, str(tmp_path / "a.wav")], standalone_mode=False)
    assert_is_the_tone(*read((tmp_path / "a.wav").read_bytes()))
    app([*command, "-", "--format", "pcm"], standalone_mode=False)
    assert_is_the_tone(from_pcm16(capfdbinary.readouterr().out), 24_000)


def test_the_table_gives_the_messages_their_choices(server, tmp_path):
    with pytest.raises(
        SetupError, match=r"SPEECHKIT_TTS_ENGINE: .*transformers, llama, tones, none"
    ):
        SpeechKit(tts_engine="parrot")
    with (
        pytest.raises(SetupError, match="which is a tones model"),
        SpeechKit(asr_model="tones") as kit,
    ):
        kit.transcribe(b"")


def test_a_conversation_s_next_phrase_does_not_wait_behind_other_work(server):
    tones, phrases = server.kit.runtime.catalog.loaded_synthesizer, ["One.", "Two.", "Three."]
    server.chat.scripts = [[" ".join(phrases)]]
    with (
        patch.object(tones, "gates", {text: asyncio.Event() for text in phrases}),
        calling(server) as caller,
    ):
        caller.ask()
        eventually(lambda: len(tones.running) == 2)
        assert {text: rank.value for text, rank in tones.running.items()} == {
            "One.": LIVE,
            "Two.": LIVE,
        }


def test_the_voice_store_is_asked_once_for_each_name_in_a_request(server):
    # A stored voice might have this spelling, so the built-in one is tried only after the store.
    store, options = server.kit.runtime.library.store, SpeechOptions("HIGH")

    async def script():
        for _ in range(3):
            yield Say("Hi", options)

    with patch.object(store, "find", wraps=store.find) as find:
        server.kit.bridge.call(server.kit.runtime.speech.speak(script()))
        server.post("/", json={"inputs": ["Hi"] * 3, "parameters": {"voice": "HIGH"}})
        server.post("/v1/audio/speech", json={"input": "Hi", "voice": "HIGH"})
        assert find.call_count == 3
        server.chat.scripts = [["One. Two. Three."]]
        with calling(server) as caller:
            caller.update(audio={"output": {"voice": "HIGH"}})
            find.reset_mock()
            caller.ask()
            assert caller.answer()["status"] == "completed" and find.call_count == 1


def test_a_cached_nemo_model_is_recognised_offline(tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--someone--parakeet", "a" * 40
    (snapshot := repository / "snapshots" / commit).mkdir(parents=True)
    (snapshot / "model.nemo").touch()
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert choose("asr", Settings(asr_model="someone/parakeet")).backend.engine == "nemo"
