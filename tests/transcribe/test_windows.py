from itertools import pairwise

import numpy as np
import pytest

from speechkit.audio.vad import FRAME, VoiceDetector
from speechkit.transcribe.windows import Window, Windower
from tests.helpers import STORY, hiss, silence


def windows_of(audio, block):
    windower = Windower()
    found = [w for i in range(0, len(audio), block) for w in windower.push(audio[i : i + block])]
    return found + windower.push(audio[:0], final=True)


def test_the_detector_does_not_depend_on_chunking(spoken):
    audio = np.concatenate([silence(1), spoken(STORY[0]), silence(1)])
    whole, detector = VoiceDetector().push(audio), VoiceDetector()
    pieces = [detector.push(audio[i : i + 333]) for i in range(0, len(audio), 333)]
    assert np.array_equal(np.concatenate(pieces), whole)
    assert not whole[:28].any() and whole[40:-45].mean() > 0.9


@pytest.mark.parametrize("block", [7_001, 160_000])
def test_windows_hold_all_speech_at_true_offsets(block, spoken):
    gaps = [3.3, 0.6, 0, 0.6, 0, 0.2, 0.6, 0, 0.6, 0.3] + [9, 0, 0.6] * 3
    sentences = [spoken(text) for text in STORY * 2]
    audio = np.concatenate(
        [p for g, s in zip(gaps, sentences, strict=False) for p in (silence(g), s)]
    )
    covered = np.zeros(len(audio), bool)
    windows = windows_of(audio, block)
    for window in windows:
        span = slice(window.first_frame * FRAME, window.first_frame * FRAME + len(window.samples))
        assert np.array_equal(window.samples, audio[span])
        assert window.duration <= 30 and not covered[span].any()
        covered[span] = True
    assert np.abs(audio[~covered]).max() < 0.01
    assert covered.mean() < 0.8
    for before, after in pairwise(windows):
        assert not before.is_speech[-1] and not after.is_speech[0]


@pytest.mark.parametrize(("last_frames", "count"), [(1, 1), (2, 1), (6, 2)])
def test_a_click_is_not_heard_as_a_half_of_its_own(last_frames, count):
    flags = np.repeat([True, False, True], [150, 20, last_frames])
    halves = Window(0, hiss(len(flags) * FRAME / 16000, 16000), flags).halves()
    assert len(halves) == count and halves[0].is_speech.sum() == 150


def test_without_a_pause_the_cut_is_at_the_quietest_point():
    audio = hiss(20, 16000)
    audio[400 * FRAME : 406 * FRAME] *= 0.2
    window = Window(0, audio, np.ones(len(audio) // FRAME, bool))
    assert 400 <= window.best_cut(100, 600) <= 406
