"""Runs wherever SPEECHKIT_TEST_ORPHEUS names real weights. SPEECHKIT_CODEC_MODEL names SNAC."""

import os

import numpy as np
import pytest

from speechkit import SpeechKit
from tests.helpers import snr_db

MODEL = os.environ.get("SPEECHKIT_TEST_ORPHEUS")
TEXT = "The children walked to the market early in the morning."

pytestmark = [
    pytest.mark.skipif(not MODEL, reason="SPEECHKIT_TEST_ORPHEUS is not set"),
    pytest.mark.slow,
    pytest.mark.timeout(3600),
]


def assert_is_the_text(speech):
    assert (speech.report.finish_reason, speech.report.resyncs) == ("stop", 0)
    assert 1.5 < speech.duration < 8
    assert 0.01 < np.sqrt(np.mean(speech.samples**2)) < 0.5


@pytest.mark.parametrize("tuned", [True, False])
def test_real_orpheus_speaks_streams_and_clones(tuned):
    with SpeechKit(tts_model=MODEL, tuned=tuned) as kit:
        kit.speak(TEXT, seed=1)  # From here on the prompt is cached, which can change rounding.
        speech = kit.speak(TEXT, seed=1)
        assert_is_the_text(speech)
        assert snr_db(np.concatenate(list(kit.stream(TEXT, seed=1))), speech.samples) > 60
        for method in ("m1", "m2"):
            voice = kit.enroll([(TEXT, speech.encode())], method=method)
            assert_is_the_text(kit.speak(TEXT, voice=voice, seed=2))
