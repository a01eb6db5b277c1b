import numpy as np
import pytest

from speechkit.audio.mel import HOP
from speechkit.speak.verify.flaws import find_loop
from tests.helpers import STORY


@pytest.mark.slow
@pytest.mark.parametrize("text", STORY[:3])
def test_a_loop_is_found_whatever_its_length(spoken, text):
    speech = spoken(text)
    assert find_loop(speech) is None
    for length in range(20 * HOP, 21 * HOP, HOP // 8):
        looped = np.insert(speech, 16_000, speech[16_000 - length : 16_000])
        assert find_loop(looped) == pytest.approx(1.1, abs=0.12), length


@pytest.mark.parametrize("frames", [0, 1, 26, 27, 28])
def test_a_moment_of_sound_has_no_loop(frames):
    assert find_loop(np.random.default_rng(0).normal(0, 0.1, frames * HOP).astype("f")) is None
