"""Words while the caller speaks: real VAD and Whisper, on Piper's speech."""

import asyncio

import numpy as np
import pytest

from scripts.test_data.corpus import trimmed
from speechkit.core.priority import BACKGROUND
from speechkit.core.transcript import Recognition, Segment
from speechkit.text.scoring import word_error_rate
from speechkit.transcribe.live import live_recognizer
from speechkit.transcribe.live.thresholds import PartialThresholds
from tests.helpers import STORY, eventually, hiss, silence
from tests.realtime.parts import HEARD, WORDS, calling

MANUAL = {"input": {"turn_detection": None}}
COMMITTED = "input_audio_buffer.committed"
HEARD_SECONDS = 'speechkit_audio_seconds_total{task="transcribe"}'


@pytest.fixture(autouse=True)
def _as_on_a_quick_machine(monkeypatch):
    eager = PartialThresholds(backoff_factor=0)
    monkeypatch.setattr(live_recognizer, "PartialThresholds", lambda: eager)


def talk(caller, samples, step=1.0):
    """As at a speaker's pace: the recognizer is done with each step before the next comes."""
    runtime = caller.server.kit.runtime
    for first in range(0, len(samples), size := round(step * 16000)):
        caller.say(samples[first : first + size], pause=0)
        caller.settle()
        eventually(lambda: not runtime.transcription.running)
    caller.settle()


def sent(caller):
    return "".join(event["delta"] for event in caller.of(WORDS))


@pytest.fixture
def hearings(cpu_kit, monkeypatch):
    """The seconds and the priority of each window, which is heard as one word at no cost."""
    calls = []

    async def write(encodings, options, priority):
        calls.append((seconds := len(encodings.samples) / 16000, priority.value))
        text = "word " * round(4 * seconds)
        return Recognition((Segment(text, 0, seconds),), "en", confidence=0.9)

    async def detect(job, priority):
        return [{"en": 1.0}] * len(job.spans or [0])

    cpu_kit.warm_up()
    monkeypatch.setattr(cpu_kit.runtime.catalog.loaded_recognizer, "write", write)
    monkeypatch.setattr(cpu_kit.runtime.catalog.loaded_recognizer, "detect", detect)
    return calls


@pytest.mark.parametrize("audio", [{}, MANUAL])
def test_words_come_during_the_turn_and_add_up_to_its_text(listener, spoken, audio):
    listener.update(type="transcription", audio=audio)
    text, before = f"{STORY[0]} {STORY[1]}", listener.server.metric(HEARD_SECONDS)
    speech = np.concatenate([trimmed(spoken(STORY[0])), trimmed(spoken(STORY[1]))])
    talk(listener, speech)
    early = sent(listener)
    assert not listener.of(COMMITTED) and len(early) > len(text) / 3
    listener.say(pause=0.3 if audio else 1)
    if audio:
        listener.send("input_audio_buffer.commit")
    done = listener.until(HEARD)
    assert sent(listener) == done["transcript"] != early
    assert word_error_rate([text], [done["transcript"]]) <= 0.1
    assert {e["item_id"] for e in listener.of(WORDS) + listener.of(COMMITTED)} == {done["item_id"]}
    counted = listener.server.metric(HEARD_SECONDS) - before
    assert counted == pytest.approx(len(speech) / 16000, abs=0.5)


def test_the_last_words_before_a_long_pause_need_no_commit(listener, spoken):
    listener.update(type="transcription", audio=MANUAL)
    talk(listener, np.concatenate([spoken("Please call me back."), silence(1.5)]))
    assert sent(listener) == "Please call me back"
    before = listener.server.metric(HEARD_SECONDS)
    listener.send("input_audio_buffer.clear")
    listener.settle()
    assert listener.server.metric(HEARD_SECONDS) > before + 0.5


def test_the_work_is_bounded_in_a_turn_without_a_pause(listener, spoken, hearings, monkeypatch):
    monkeypatch.setattr("speechkit.transcribe.live.turn_detector.PAUSE_FRAMES", 10**6)
    listener.update(type="transcription", audio=MANUAL)
    talk(listener, np.resize(trimmed(spoken(STORY[0])), 90 * 16000), step=3)
    listener.send("input_audio_buffer.commit")
    done = listener.until(HEARD)
    assert done["usage"]["seconds"] == pytest.approx(90, abs=0.1)
    assert sum(seconds for seconds, rank in hearings if rank < BACKGROUND) == pytest.approx(
        90, abs=2
    )
    assert max(seconds for seconds, _ in hearings) <= 29
    assert sent(listener) == done["transcript"] and len(listener.of(WORDS)) > 10


def test_partial_results_give_way_to_other_work(listener, spoken, hearings, monkeypatch):
    kit, speech = listener.server.kit, trimmed(spoken(STORY[0]))
    loop, piper = kit.bridge.loop, kit.runtime.catalog.loaded_synthesizer

    def blocked(*_):
        asyncio.run_coroutine_threadsafe(release.wait(), loop).result()
        yield np.zeros(100, np.float32)

    release = asyncio.Event()
    monkeypatch.setattr(piper, "_speak", blocked)
    other = kit.bridge.submit(kit.aspeak("Someone else is waiting."))
    try:
        eventually(lambda: kit.runtime.transcription.live_recognizer().free_windows() == 0)
        talk(listener, speech)
        assert all(priority < BACKGROUND for _, priority in hearings)
    finally:
        loop.call_soon_threadsafe(release.set)
    other.result()

    def is_heard_again():
        talk(listener, speech)
        return any(priority >= BACKGROUND for _, priority in hearings)

    eventually(is_heard_again)


def test_they_can_be_turned_off(serve, spoken, hearings):
    with calling(server := serve(partial_transcripts=False, chat_url=None)) as caller:
        caller.server = server
        talk(caller, trimmed(spoken(STORY[0])))
        assert not caller.of(WORDS) and all(priority < BACKGROUND for _, priority in hearings)
        caller.say()
        assert caller.until(HEARD)["transcript"] == sent(caller) != ""


@pytest.mark.parametrize("then_vad", [False, True])
def test_silence_without_a_commit_gives_no_words_and_fills_no_buffer(serve, spoken, then_vad):
    server = serve(max_turn_seconds=10, chat_url=None, partial_transcripts=not then_vad)
    with calling(server) as caller:
        caller.update(audio=MANUAL)
        caller.say(hiss(35, 16000, 0.003), pause=0)
        caller.settle()
        assert not caller.of(WORDS)
        if then_vad:
            caller.update(turn_detection={"type": "server_vad"})
        caller.say(spoken(STORY[0]), pause=1 if then_vad else 0.2)
        caller.send("input_audio_buffer.commit")
        assert word_error_rate([STORY[0]], [caller.until(HEARD)["transcript"]]) <= 0.1


def test_a_turn_s_words_wait_for_the_turn_before_it(listener, spoken):
    listener.say(*(each for text in STORY[:3] for each in (spoken(text), silence(1))))
    done = [listener.until(HEARD)["item_id"] for _ in range(3)]
    order = [each["item_id"] for each in listener.events if each["type"] in (WORDS, HEARD)]
    assert order == sorted(order, key=done.index)
