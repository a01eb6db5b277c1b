import numpy as np
import pytest

from speechkit import EndpointHandler
from speechkit.core.errors import UnsupportedError
from speechkit.models.piper.synthesizer import MAX_PHONEMES
from tests.helpers import REFERENCE, heard


def test_a_handler_without_a_model_speaks_with_piper(tmp_path):
    handler = EndpointHandler(str(tmp_path))
    reply = handler({"inputs": "Hello there, how are you today?"})
    handler.close()
    assert (reply["sample_rate"], reply["warnings"]) == (24000, [])
    assert 1 < reply["duration_seconds"] < 4
    assert 0.5 < np.abs(heard(reply)).max() < 1


def test_what_it_cannot_do_names_orpheus(cpu_kit):
    with pytest.raises(UnsupportedError, match="Orpheus can"):
        cpu_kit.enroll([("Hello world", REFERENCE / "hello.wav")])
    with pytest.raises(UnsupportedError, match="Orpheus can"):
        cpu_kit.speak("Hi", translate_to="yo")


@pytest.mark.parametrize(
    ("text", "options", "warning"),
    [
        ("Hi", {"voice": "Eniola"}, "no voice 'Eniola'"),
        ("Hi", {"seed": 1}, "ignores"),
        ("Hi <laugh>", {}, "emotion tags"),
        ("Ẹ káàárọ̀", {}, "English voice"),
    ],
)
def test_what_it_ignores_is_told(text, options, warning, cpu_kit):
    (told,) = cpu_kit.speak(text, **options).report.warnings
    assert warning in told


@pytest.mark.parametrize("text", ["Go\0 {}", "Go [[ {} ]]"])
def test_markup_loses_no_words(text, cpu_kit):
    words = "and 1234567 more words follow"
    assert cpu_kit.speak(text.format(words)).duration > 0.75 * cpu_kit.speak(words).duration


def test_the_tests_hear_the_same_speech_every_time(cpu_kit):
    first, second = (cpu_kit.speak("Good morning, my friend.").samples for _ in range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("text", ["中" * 99, "𝐛𝐨𝐥𝐝 " * 57], ids=["Chinese", "bold"])
def test_no_inference_is_longer_than_the_bound_and_no_phoneme_is_lost(text, cpu_kit, monkeypatch):
    voice, given = cpu_kit.bridge.call(cpu_kit.runtime.synthesizer.get())._voice, []
    monkeypatch.setattr(voice, "phonemes_to_ids", lambda phonemes: given.append(phonemes) or [1])
    monkeypatch.setattr(voice, "phoneme_ids_to_audio", lambda *_: np.ones(100, np.float32))
    parts = cpu_kit.speak(text, normalize=False).parts
    whole = [each for part in parts for sentence in voice.phonemize(part.text) for each in sentence]
    assert sorted(each for piece in given for each in piece) == sorted(whole)
    assert max(map(len, given)) <= MAX_PHONEMES < len(whole)
