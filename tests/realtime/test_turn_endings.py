"""`semantic_vad` with the real Smart Turn, and `idle_timeout_ms`."""

import sys
from pathlib import Path

import numpy as np
import pytest

from scripts.test_data.corpus import trimmed
from speechkit.core.errors import SetupError
from speechkit.core.transcript import Segment, Transcript
from speechkit.models.smart_turn import HUB_FILE, SmartTurn
from speechkit.transcribe.live.endings import Endings
from tests.helpers import STORY, silence
from tests.realtime.parts import HEARD, calling

MODEL = Path(sys.prefix, "pipecat-wheel/pipecat/audio/turn/smart_turn/data", HUB_FILE)
STOPPED = "input_audio_buffer.speech_stopped"
TIMEOUT = "input_audio_buffer.timeout_triggered"


def detect(caller, **detection):
    return caller.update(audio={"input": {"turn_detection": detection}})


@pytest.mark.parametrize(("kind", "turns"), [("server_vad", 2), ("semantic_vad", 1)])
def test_a_pause_in_mid_sentence(serve, spoken, kind, turns):
    with calling(serve(turn_model=MODEL, chat_url=None)) as caller:
        assert detect(caller, type=kind)["warnings"] == []
        opening, rest = map(spoken, ("My account number is, um,", "four five six seven."))
        caller.say(trimmed(opening), silence(0.9), trimmed(rest), pause=4)
        heard = " ".join(caller.until(HEARD)["transcript"] for _ in range(turns))
        caller.settle()
    assert "logprobs" not in caller.of(HEARD)[0]
    assert len(caller.of(STOPPED)) == turns and "account number" in heard


def test_a_finished_sentence_ends_no_later_and_an_unfinished_one_ends_too(serve, spoken):
    def silence_needed(kind, text):
        with calling(server) as caller:
            detect(caller, type=kind)
            caller.say(speech := trimmed(spoken(text)), pause=4)
            return caller.until(STOPPED)["audio_end_ms"] - len(speech) / 16

    server, question = serve(turn_model=MODEL.parent, chat_url=None), "Where is the station?"
    assert silence_needed("semantic_vad", question) <= silence_needed("server_vad", question)
    assert 900 < silence_needed("semantic_vad", "I would like to order, um,") < 3300


def test_without_its_model_the_session_works_and_warns(serve, spoken, tmp_path):
    with calling(serve(turn_model=tmp_path, chat_url=None)) as caller:
        (warning,) = detect(caller, type="semantic_vad")["warnings"]
        assert "700 ms" in warning and "SPEECHKIT_TURN_MODEL" in warning
        caller.say(spoken(STORY[0]))
        assert "children" in caller.until(HEARD)["transcript"]


def test_a_file_that_is_not_the_model_is_named(tmp_path):
    (file := tmp_path / "turn.onnx").write_text("version https://git-lfs")
    with pytest.raises(SetupError, match=r"turn\.onnx is not a Smart Turn"):
        SmartTurn(str(file))


def test_the_model_hears_what_its_makers_feature_extractor_gives(spoken):
    from transformers import WhisperFeatureExtractor

    model, extract = SmartTurn(str(MODEL)), WhisperFeatureExtractor(chunk_length=8)
    seen, run = [], model._session.run
    model._session.run = lambda names, inputs: seen.append(inputs) or run(names, inputs)
    model._predict(speech := spoken(STORY[0]))
    model.close()
    padded = np.pad(speech, (128_000 - len(speech), 0))
    theirs = extract(padded, sampling_rate=16000, do_normalize=True, return_tensors="np")
    np.testing.assert_allclose(seen[0]["input_features"], theirs.input_features, atol=1e-3)


@pytest.mark.parametrize(
    ("text", "chance", "wait"),
    [
        ("Where is it?", 0.9, 0),
        ("Where is it?", 0.01, 1),
        ("My number is, um.", 0.99, 3),
        ("My number is...", 0.99, 3),
        ("I would like to", 0.9, 1),
        ("I would like to", 0.1, 3),
        ("It is 4567", 0.9, 0),
        ("Take plan A.", 0.9, 0),
        ("a recognizer that never punctuates", 0.9, 0),
        ("", 0.1, 1),
    ],
)
def test_the_words_weigh_in(text, chance, wait):
    heard = Transcript([Segment(text, 0, 1)], "en")
    assert Endings(SmartTurn, 1, 3).wait(chance, heard) == wait


def test_a_silent_caller_is_prompted_once_the_answer_has_played(caller, chat):
    chat.scripts = [[STORY[0]], ["Are you still there?"]]
    assert detect(caller, idle_timeout_ms=2000)["warnings"] == []
    caller.ask()
    playing = len(caller.samples(caller.answer())) / 24_000
    caller.say(pause=playing + 1.8)
    caller.settle()
    assert not caller.of(TIMEOUT)
    caller.say(pause=0.5)
    timeout = caller.until(TIMEOUT)
    assert timeout["audio_start_ms"] == pytest.approx(1000 * playing, abs=20)
    assert timeout["audio_end_ms"] - timeout["audio_start_ms"] == pytest.approx(2000, abs=100)
    assert caller.until("input_audio_buffer.committed")["item_id"] == timeout["item_id"]
    assert caller.answer()["status"] == "completed"
    assert [role for role, _ in chat.history] == ["user", "assistant", "user"]


def test_speech_and_a_null_hold_the_timeout_off(listener, spoken):
    detect(listener, idle_timeout_ms=2000)
    listener.say(silence(1.5), spoken(STORY[0]), pause=1.5)
    listener.until(HEARD)
    detect(listener, idle_timeout_ms=None)
    listener.say(pause=5)
    listener.settle()
    assert not listener.of(TIMEOUT)
