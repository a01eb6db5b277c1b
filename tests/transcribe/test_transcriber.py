"""The pipeline's guards, with real audio and VAD, and a recognizer that misbehaves on purpose."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from scripts.test_models.stand_ins import load_stand_in
from speechkit import SpeechKit
from speechkit.audio.write.file_writer import AudioFileWriter
from speechkit.core.errors import LimitError, SpeechKitError
from speechkit.core.options import TranscribeOptions, WordTimesUse
from speechkit.core.priority import Priority
from speechkit.core.protocols import Recognizer
from speechkit.core.thresholds import RecoveryThresholds
from speechkit.core.transcript import Abilities, Recognition, Segment
from tests.helpers import STORY, silence, wav16


class Scripted(Recognizer):
    abilities = Abilities(
        "Scripted",
        ("en", "zh"),
        ("en",),
        False,
        decoding_options=True,
    )
    parallel_windows = 4

    def __init__(self, script):
        self.script, self.calls = script, []

    async def recognize(self, samples, options, priority):
        self.calls.append(options)
        return self.script(len(samples) / 16000, options)

    def close(self):
        pass


def words_until(seconds, start=0.0):
    text = "".join(
        f" word{chr(97 + i % 26)}{chr(97 + i // 26)}"
        for i in range(int(2 * (seconds - start) + 0.5))
    )
    return Segment(text, start, seconds)


@pytest.fixture
def listening():
    kits = []

    def make(script, **settings):
        kits.append(kit := SpeechKit(**settings))
        recognizer = Scripted(script)
        load_stand_in(kit, "asr", recognizer)
        return kit, recognizer

    yield make
    for kit in kits:
        kit.close()


@pytest.fixture
def talk(spoken):
    return wav16(np.concatenate([spoken(text) for text in STORY])[: 28 * 16000])


def covered(transcript):
    return sum(segment.end - segment.start for segment in transcript.segments)


@pytest.mark.parametrize(
    "fault",
    [
        lambda seconds: Recognition((words_until(21),)),
        lambda seconds: Recognition((words_until(8), words_until(seconds, start=15))),
        lambda seconds: Recognition((Segment(" The end.", 0, seconds),)),
        lambda seconds: Recognition((words_until(seconds),), truncated=True),
    ],
    ids=["stops early", "skips", "says too little", "truncated"],
)
def test_a_faulty_window_is_decoded_again(fault, listening, talk):
    kit, _ = listening(lambda s, _: fault(s) if s > 25 else Recognition((words_until(s),)))
    transcript = kit.transcribe(talk)
    assert 26 < covered(transcript) <= 28
    assert transcript.text.count("word") >= 54
    assert (transcript.finish_reason, transcript.warnings) == ("stop", [])


def test_a_model_s_own_thresholds_can_leave_a_window_whole(listening, talk):
    thresholds = RecoveryThresholds(max_retries=0)
    kit, recognizer = listening(lambda *_: Recognition((words_until(21),)))
    recognizer.abilities = replace(recognizer.abilities, recovery_thresholds=thresholds)
    heard = kit.transcribe(talk)
    assert covered(heard) <= 21 and len(recognizer.calls) == 1
    assert "Words may be missing between 21" in heard.warnings[0]


def test_a_caller_cannot_set_how_word_times_are_used():
    assert "word_times_use" not in TranscribeOptions.declared()
    with pytest.raises(SpeechKitError, match="word_times_use is not one of"):
        TranscribeOptions.of({"word_times_use": WordTimesUse.OPTIONAL})


def test_a_window_that_may_not_be_retried_is_marked_as_cut_instead(listening, spoken):
    kit, recognizer = listening(lambda s, _: Recognition((Segment(" The end.", 0, s),)))
    samples = np.concatenate([spoken(text) for text in STORY[:2]])
    heard = kit.bridge.call(
        kit.runtime.transcription.live_recognizer().decode(samples, Priority(may_retry=False))
    )
    assert (heard.finish_reason, len(recognizer.calls)) == ("length", 1)
    assert heard.may_lack_words and heard.confidence is None


def test_a_loop_that_halving_cannot_end_is_cut_and_reported(listening, spoken):
    loop = Recognition((Segment(" Go" + " and so" * 60, 0, 1),), truncated=True)
    transcript = listening(lambda *_: loop)[0].transcribe(wav16(spoken("Go on then.")))
    assert (transcript.text, transcript.finish_reason) == ("Go and so", "length")
    assert "may be missing" in transcript.warnings[0]


@pytest.mark.parametrize(
    ("text", "joined"), [(" 你好。", "你好。你好。"), ("Hello.", "Hello. Hello.")]
)
def test_windows_join_as_their_script_does(text, joined, listening, spoken):
    kit, _ = listening(lambda seconds, _: Recognition((Segment(text, 0, seconds),)))
    with kit.stream_transcript(wav16(spoken("Hi."), silence(4), spoken("Hi."))) as stream:
        assert "".join(segment.text for segment in stream) == stream.transcript.text == joined


@pytest.mark.parametrize("has_header", [True, False])
def test_the_length_limit_holds_while_decoding(has_header, listening):
    audio = bytearray(wav16(silence(100)))
    if not has_header:
        from speechkit.audio.write.encode import encode

        audio = encode(silence(100), 16000, "aac")
    with pytest.raises(LimitError, match="max is 20s"):
        listening(None, max_audio_seconds=20)[0].transcribe(bytes(audio))


@pytest.mark.slow
def test_an_hour_neither_drifts_nor_fills_memory(listening, spoken, tmp_path):
    period = np.concatenate([silence(1), spoken(STORY[0]), silence(115.0123)])
    with AudioFileWriter(tmp_path / "hour.flac", 16000) as writer:
        for _ in range(30):
            writer.write(period)
    kit, _ = listening(lambda seconds, _: Recognition((words_until(seconds),)))
    tracemalloc.start()
    transcript = kit.transcribe(tmp_path / "hour.flac")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    expected = [1 + minute * len(period) / 16000 for minute in range(30)]
    assert [segment.start for segment in transcript.segments] == pytest.approx(expected, abs=0.15)
    assert peak < 30 * 2**20  # The hour is 220 MiB.


def test_only_a_cap_that_was_reached_prevents_decoding_again(listening, talk):
    def script(seconds, options):
        cap = min(224, options.max_tokens)
        return Recognition((words_until(seconds),), truncated=seconds > 25, token_cap=cap)

    kit, _ = listening(script)
    endings = [kit.transcribe(talk, max_tokens=cap).finish_reason for cap in (1024, 100)]
    assert endings == ["stop", "length"]


def test_what_whisper_itself_takes_for_noise_is_left_out_with_a_warning(listening, talk):
    def script(seconds, options):
        figures = {"avg_logprob": -1.5, "no_speech_prob": 0.95}
        return Recognition((Segment(" Thank you.", 0, seconds, **figures),))

    transcript = listening(script)[0].transcribe(talk)
    assert transcript.text == "" and "or not be speech" in transcript.warnings[0]


def test_a_short_window_that_lacks_one_side_of_a_pause_is_decoded_again(listening, spoken):
    first, second = spoken(STORY[0]), spoken("Good night, my dear friend.")

    def script(seconds, options):
        text = "Good night, my dear friend." if seconds < 2.7 else STORY[0]
        return Recognition((Segment(f" {text}", 0, seconds),))

    kit, _ = listening(script)
    assert (
        kit.transcribe(wav16(first, silence(0.6), second)).text
        == f"{STORY[0]} Good night, my dear friend."
    )
