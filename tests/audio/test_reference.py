import io

import numpy as np
import pytest
import soundfile

from speechkit.audio.read.reference import read_reference
from speechkit.audio.write.encode import StreamEncoder
from speechkit.core.errors import InvalidRequestError, LimitError
from tests.audio.signals import noise, sndfile_bytes, tone


@pytest.mark.slow
@pytest.mark.parametrize("format", ["WAV", "FLAC", "MP3", "OGG"])
def test_samples_equal_soundfile_then_librosa(format):
    import librosa

    data = sndfile_bytes(noise(100_001, 2), 44100, format)
    mono = soundfile.read(io.BytesIO(data), dtype="float32")[0].mean(axis=1)
    samples, warnings = read_reference(data, 24000, 30)
    expected = librosa.resample(mono, orig_sr=44100, target_sr=24000)
    np.testing.assert_array_equal(samples, expected, strict=True)
    assert warnings == []


REFUSALS = {
    "no bytes": (b"", "reference audio is empty."),
    "text": (b"not audio", "Could not read the audio"),
    "no samples": (tone(0), "Reference audio is empty or contains invalid samples."),
    "nan": (tone(1) * np.nan, "Reference audio is empty or contains invalid samples."),
    "short": (np.zeros(240), "The recording is too short"),
    "silent": (np.zeros(24000), "No speech in the recording"),
    "hum on an offset": (0.3 + tone(1, level=0.0005), "No speech in the recording"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals(case):
    source, message = REFUSALS[case]
    if not isinstance(source, bytes):
        source = sndfile_bytes(source, subtype="FLOAT")
    with pytest.raises(InvalidRequestError, match="^" + message):
        read_reference(source, 24000, 30)


@pytest.mark.parametrize("seconds", [0.2, 30])
def test_quiet_recordings_at_the_limits_pass(seconds):
    samples, _ = read_reference(sndfile_bytes(tone(seconds, 8000, 0.003), 8000), 24000, 30)
    assert len(samples) == seconds * 24000


@pytest.mark.parametrize("figure", ["31.0", "30.02", "30.0001"])
def test_the_figure_is_over_the_limit(figure):
    with pytest.raises(LimitError) as caught:
        read_reference(sndfile_bytes(tone(float(figure), 8000), 8000), 24000, 30.0)
    assert str(caught.value) == f"Reference audio is {figure}s; max is 30s."


def test_a_long_stream_is_refused_without_reading_the_rest():
    data = StreamEncoder("wav", 8000).push(tone(300, 8000))

    class Counted(io.BytesIO):
        count = 0

        def read(self, size):
            self.count += size
            return super().read(size)

    file = Counted(data)
    with pytest.raises(LimitError, match=r"^Reference audio is over 30s; max is 30s\.$"):
        read_reference(file, 24000, 30)
    # The first tenth is read twice: to look for a joined file, and to decode it.
    assert file.count < len(data) / 4


def test_a_cut_file_is_judged_by_what_it_holds():
    samples, warnings = read_reference(sndfile_bytes(tone(40))[: 44 + 48000], 24000, 30)
    assert len(samples) == 24000
    assert "header says 40.0s" in warnings[0]
