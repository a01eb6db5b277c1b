"""Files that were joined end to end are read whole, and those that were cut say so."""

import numpy as np
import pytest

from speechkit.audio.read.reference import read_reference
from tests.audio.signals import ffmpeg_bytes, noise, read, rms, sndfile_bytes, tone

FILES = {
    "wav": lambda sound, rate: sndfile_bytes(sound, rate),
    "aiff": lambda sound, rate: sndfile_bytes(sound, rate, "AIFF"),
    "flac": lambda sound, rate: sndfile_bytes(sound, rate, "FLAC"),
    "vorbis": lambda sound, rate: sndfile_bytes(sound, rate, "OGG"),
    "opus": lambda sound, rate: ffmpeg_bytes(sound, rate, "ogg", "libopus"),
    "webm": lambda sound, rate: ffmpeg_bytes(sound, rate, "webm", "libopus"),
    "m4a": lambda sound, rate: ffmpeg_bytes(sound, rate, "mp4", "aac"),
    "mp3": lambda sound, rate: ffmpeg_bytes(sound, rate, "mp3", "libmp3lame"),
}


def seconds_and_warnings(data):
    samples, reader = read(data)
    return len(samples) / reader.sample_rate, reader.warnings


@pytest.mark.parametrize("second_rate", [24000, 16000])
@pytest.mark.parametrize("write", FILES.values(), ids=FILES)
def test_joined_files_are_read_whole(write, second_rate):
    data = write(tone(2), 24000) + write(tone(3, second_rate), second_rate)
    assert seconds_and_warnings(data)[0] == pytest.approx(5, abs=0.25)


@pytest.mark.parametrize("share", [0.5, 0.73, 0.96])
@pytest.mark.parametrize("name", ["opus", "vorbis", "wav", "flac", "webm"])
def test_a_cut_file_gives_what_it_holds_and_a_warning(name, share):
    data = FILES[name](noise(20 * 24000), 24000)
    assert seconds_and_warnings(data) == (pytest.approx(20, abs=0.05), [])
    seconds, warnings = seconds_and_warnings(data[: int(share * len(data))])
    assert seconds == pytest.approx(20 * share, abs=0.6)
    assert any("cut short" in warning for warning in warnings)


def test_a_wav_whose_header_says_too_little_is_read_whole():
    data = bytearray(sndfile_bytes(noise(48000)))
    data[40:44] = (48000).to_bytes(4, "little")
    seconds, (warning,) = seconds_and_warnings(bytes(data))
    assert seconds == 2 and "more than its header says" in warning


@pytest.mark.parametrize("gain", [-1, -0.7])
def test_channels_in_opposite_phase_do_not_cancel(gain):
    data = sndfile_bytes(np.column_stack([tone(2), gain * tone(2)]))
    for samples in (read(data)[0], read_reference(data, 24000, 30)[0]):
        assert rms(samples) == pytest.approx(0.354 * (1 - gain) / 2, abs=0.01)
