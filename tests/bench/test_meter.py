import io

import numpy as np
import pytest
import soundfile

from speechkit.bench.client import AudioMeter
from speechkit.core.errors import EngineError


@pytest.mark.parametrize("size", [1, 7, 100_000])
@pytest.mark.parametrize(("subtype", "channels"), [("PCM_16", 1), ("FLOAT", 2)])
def test_a_wav_header_is_not_audio_however_it_is_split(size, subtype, channels):
    file = io.BytesIO()
    soundfile.write(file, np.zeros((800, channels)), 8000, subtype, format="WAV")
    data, meter = file.getvalue(), AudioMeter(24_000)
    seconds = [meter.push(data[start : start + size]) for start in range(0, len(data), size)]
    assert sum(seconds) == pytest.approx(0.1)


def test_pcm_is_counted_at_the_given_rate():
    meter = AudioMeter(8000)
    assert meter.push(b"\0") + meter.push(bytes(15_999)) + meter.push(bytes(8000)) == 1.5


@pytest.mark.parametrize(
    ("rate", "data", "words"),
    [
        (None, bytes(8), "not WAV"),
        (8000, b"OggS", "compressed"),
        (8000, b"RIFF....WAVEdata....", "no data rate"),
        (8000, b"RIFF....WAVELIST\xff\xff\xff\xff", "does not end"),
    ],
)
def test_what_cannot_be_measured_is_refused(rate, data, words):
    with pytest.raises(EngineError, match=words):
        AudioMeter(rate).push(data)
