import io
from contextlib import suppress

import av
import av.filter
import numpy as np
import pytest
import soxr

from speechkit.audio.loudness import levelled, measure_loudness
from speechkit.audio.resample import resample
from speechkit.audio.write.file_writer import AudioFileWriter
from tests.helpers import STORY, hiss, silence

RATE = 24_000


def sine(level, seconds=3):
    return (level * np.sin(2 * np.pi * 997 * np.arange(round(seconds * RATE)) / RATE)).astype("f")


def decoded(source):
    with av.open(source) as container:
        frames = list(container.decode(audio=0))
    return np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate


def by_ffmpeg(samples, rate):
    graph, readings = av.filter.Graph(), []
    source = graph.add_abuffer(sample_rate=rate, format="flt", layout="mono")
    graph.link_nodes(
        source, graph.add("ebur128", "metadata=1"), graph.add("abuffersink")
    ).configure()
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    graph.push(frame)
    with suppress(BlockingIOError):
        while True:
            readings.append(graph.pull().metadata.get("lavfi.r128.I"))
    return float([*filter(None, readings)][-1])


def true_peak(samples, rate):
    return 20 * np.log10(np.abs(soxr.resample(samples, rate, 8 * rate)).max())


def test_the_standard_s_own_tone_has_its_stated_loudness():
    assert measure_loudness(sine(1, 30), RATE) == pytest.approx(-3.01, abs=0.1)


@pytest.mark.parametrize("rate", [16_000, 24_000, 44_100])
def test_it_measures_as_ffmpeg_does(rate):
    noise = hiss(8, rate)
    rumble = np.convolve(noise, np.ones(200, "f") / 20, "same")
    samples = np.concatenate([silence(1, rate), noise, noise / 30, rumble, silence(1, rate)])
    assert measure_loudness(samples, rate) == pytest.approx(by_ffmpeg(samples, rate), abs=0.2)


@pytest.mark.parametrize("seconds", [0.1, 3])
@pytest.mark.parametrize("level", [0.01, 0.9])
def test_any_level_and_length_comes_to_the_target(level, seconds):
    result = levelled(tone := sine(level, seconds), RATE, -23.01)
    assert len(result) == len(tone)
    assert measure_loudness(np.pad(result, RATE), RATE) == pytest.approx(-23.01, abs=0.1)


def test_silence_stays_silent():
    assert not levelled(silence(1), RATE, -16).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kilobits"),
    [("a.mp3", 32), ("a.mp3", 64), ("a.mp3", 192), ("a.m4b", 48), ("a.opus", 32)],
)
def test_speech_keeps_its_loudness_and_its_peaks_through_a_codec(name, kilobits, spoken, tmp_path):
    parts = [resample(spoken(text), 16_000, RATE) for text in STORY[:4]]
    with AudioFileWriter(path := tmp_path / name, RATE, bit_rate=1000 * kilobits) as writer:
        for gain, part in zip((0.05, 1, 0.3, 1), parts, strict=True):
            writer.write(levelled(part * np.float32(gain), RATE, -16))
    samples, rate = decoded(str(path))
    assert by_ffmpeg(samples, rate) == pytest.approx(-16, abs=1)
    assert true_peak(samples, rate) < -1
    assert path.stat().st_size * 8 / (len(samples) / rate) == pytest.approx(
        1000 * kilobits, rel=0.15
    )


@pytest.mark.slow
def test_piper_s_mp3_peaks_under_minus_one_without_being_asked(cpu_kit):
    speech = cpu_kit.speak("She sells sea shells, and sits still as the ships pass us.")
    assert true_peak(*decoded(io.BytesIO(speech.encode("mp3")))) < -1
