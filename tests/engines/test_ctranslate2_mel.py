import numpy as np
import pytest
from transformers import WhisperFeatureExtractor

from speechkit.audio.mel import log_mel
from speechkit.core.errors import LimitError


@pytest.mark.parametrize("bins", [80, 128])
@pytest.mark.parametrize("loudness", [0, 1e-4, 0.3])
@pytest.mark.parametrize(
    ("length", "frames"),
    [(0, 100), (1, 100), (7961, 100), (15_790, 100), (15_900, 100), (16_000, 100), (50_001, 3000)],
)
def test_equals_transformers(bins, loudness, length, frames):
    noise = np.random.default_rng(0).normal(size=length)
    samples = (loudness * (np.sin(np.arange(length) / 7) + noise / 20)).astype(np.float32)
    padded = np.pad(samples, (0, frames * 160 - length))
    extractor = WhisperFeatureExtractor(feature_size=bins)
    expected = extractor(padded, sampling_rate=16_000, max_length=len(padded)).input_features[0]
    mel = log_mel(samples, bins, frames)
    assert mel.flags.c_contiguous
    np.testing.assert_allclose(mel, expected, atol=2e-4, strict=True)


def test_audio_that_does_not_fit_is_refused():
    with pytest.raises(LimitError, match="3000 frames"):
        log_mel(np.zeros(480_001, np.float32), 80)
