"""Calls are heard a channel at a time, and ordinary stereo once."""

import asyncio

import numpy as np
import pytest

from scripts.accuracy.channels import all_windows, score
from scripts.test_data.channel_scenes import CALLS, ORDINARY, Stage
from speechkit import Settings
from speechkit.core.errors import LimitError
from speechkit.formats.transcripts import render
from speechkit.text.scoring import comparable_words, word_error_rate
from speechkit.transcribe.window_reader import WindowReader
from tests.helpers import STORY, wav, wav16
from tests.serving import borrowing

pytestmark = pytest.mark.slow


@pytest.fixture
def stage(spoken, other_voices):
    voices = (spoken, *other_voices)
    times = np.arange(5 * 16000) / 16000
    chords = [sum(np.sin(2 * np.pi * f * n * times) / n for n in (1, 2, 3)) for f in (196, 330)]
    music = np.column_stack(chords) * np.exp(-4 * (times % 0.5))[:, None]
    return Stage([voices[n % 3](text) for n, text in enumerate(STORY[:6])], [music], seed=0)


def windows_of(scene):
    return asyncio.run(all_windows(WindowReader(scene.file, Settings())))


@pytest.mark.parametrize("make", CALLS.values(), ids=CALLS)
def test_a_call_is_split_and_each_channel_keeps_its_own_speech(make, stage):
    windows = windows_of(scene := make(stage))
    total, missing, stray = score(scene, windows)
    assert max(missing, stray) <= 0.03 * total
    assert [each.start for each in windows] == sorted(each.start for each in windows)


@pytest.mark.parametrize("make", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_stereo_is_heard_once(make, stage):
    assert {window.channel for window in windows_of(make(stage))} == {None}


@pytest.fixture(scope="module")
def call(spoken, other_voices):
    """The right channel starts, and the left talks over it."""
    frames = np.zeros((12 * 16000, 2), np.float32)
    turns = [(1, 0, other_voices[0](STORY[0])), (0, 1, spoken(STORY[1]))]
    for channel, start, speech in [*turns, (1, 7, other_voices[0](STORY[2]))]:
        frames[start * 16000 :, channel][: len(speech)] = speech
    return wav(frames, 16000)


def test_both_parties_are_written_in_order_of_time(cpu_kit, call):
    heard = cpu_kit.transcribe(call, diarize=True)
    assert word_error_rate([" ".join(STORY[:3])], [heard.text]) <= 0.1
    origins = [(each.channel, each.speaker, round(each.start)) for each in heard.segments]
    assert (origins, heard.warnings) == ([(1, "A", 0), (0, "B", 1), (1, "A", 7)], [])
    assert "<v B>Their mother" in render(heard, "vtt")


def test_a_channel_can_be_a_known_speaker(cpu_kit, call, spoken):
    heard = cpu_kit.transcribe(call, known_speakers={"Ada": wav16(spoken(STORY[8]))})
    assert [each.speaker for each in heard.segments] == ["A", "Ada", "A"]


def test_mixing_and_splitting_can_be_forced(cpu_kit, call, spoken):
    assert {each.channel for each in cpu_kit.transcribe(call, channels="mix").segments} == {None}
    same = wav(np.column_stack([spoken(STORY[0])] * 2), 16000)
    assert [each.channel for each in cpu_kit.transcribe(same, channels="split").segments] == [0, 1]


def test_too_many_channels_are_refused_or_announced(cpu_kit, call):
    with borrowing(cpu_kit, max_split_channels=1) as kit:
        assert "They were mixed" in kit.transcribe(call).warnings[-1]
        with pytest.raises(LimitError, match="SPEECHKIT_MAX_SPLIT_CHANNELS"):
            kit.transcribe(call, channels="split")


@pytest.mark.parametrize(
    ("name", "words"),
    [("opposite-phase.flac", ["dinosaurs"]), ("one-party-a-channel.flac", ["block", "feathers"])],
)
def test_people_s_recordings(name, words, cpu_kit, corpora):
    heard = comparable_words(cpu_kit.transcribe(corpora / "recordings" / name).text)
    assert [heard.count(word) for word in words] == [1] * len(words)
