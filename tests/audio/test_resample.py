import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechkit.audio.resample import Resampler, resample
from tests.audio.signals import noise

RATES = [8000, 11025, 16000, 22050, 24000, 44100, 48000]


@pytest.mark.slow
@pytest.mark.parametrize("rate", RATES)
def test_equals_librosa(rate):
    import librosa

    for length in (1, 147, 4410, 12345, rate):
        expected = librosa.resample(noise(length), orig_sr=rate, target_sr=24000)
        np.testing.assert_array_equal(resample(noise(length), rate, 24000), expected, strict=True)


@settings(max_examples=50)
@given(st.sampled_from(RATES), st.sampled_from(RATES), st.lists(st.integers(0, 3000), max_size=6))
def test_a_stream_equals_the_whole_and_can_be_reused(from_rate, to_rate, sizes):
    samples = noise(sum(sizes))
    resampler = Resampler(from_rate, to_rate)
    for _ in range(2):
        pieces = [resampler.push(piece) for piece in np.split(samples, np.cumsum(sizes, dtype=int))]
        joined = np.concatenate([*pieces, resampler.flush()])
        np.testing.assert_allclose(joined, resample(samples, from_rate, to_rate), atol=1e-6)
