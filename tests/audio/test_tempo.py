import numpy as np
import pytest

from speechkit.audio.tempo import Tempo
from tests.audio.signals import noise, rms, tone

RATE = 24000
every_speed = pytest.mark.parametrize("speed", [0.25, 0.4, 0.5, 0.9, 1.25, 2, 3, 4])


def stretch(speed, *chunks, rate=RATE):
    tempo = Tempo(speed, rate)
    return np.concatenate([*map(tempo.push, chunks), tempo.flush()])


@every_speed
@pytest.mark.parametrize("rate", [8000, 22050, 48000])
def test_pitch_and_level_stay(speed, rate):
    out = stretch(speed, tone(1, rate), rate=rate)
    assert out.dtype == np.float32
    assert np.abs(np.fft.rfft(out, 4 * rate)).argmax() / 4 == pytest.approx(440, abs=4)
    assert rms(out) == pytest.approx(rms(tone(1)), rel=0.05)


@every_speed
@pytest.mark.parametrize("count", [0, 1, 3, 100, 1023, 5000, 24001])
def test_length_is_exact_and_sound_lasts_to_the_end(speed, count):
    out = stretch(speed, np.full(count, 0.5, "f4"))
    assert len(out) == round(count / speed)
    assert (out > 0.4).all()


@every_speed
def test_a_sound_at_the_very_end_survives(speed):
    for silence in range(0, 12000, 1700):
        out = stretch(speed, np.zeros(silence, "f4"), tone(0.01))
        assert np.abs(out[-240:]).max() > 0.4


@every_speed
def test_chunking_leaves_no_trace(speed):
    sound = noise(20000)
    chunks = np.split(sound, [0, 1, 2, 2, 239, 700, 9000, 19999])
    assert np.array_equal(stretch(speed, *chunks), stretch(speed, sound))


@every_speed
def test_little_is_held_back(speed):
    assert len(Tempo(speed, RATE).push(tone(1))) > RATE / speed - 0.25 * RATE


def test_a_flush_starts_a_new_stream():
    tempo = Tempo(1.5, RATE)
    first, second = (np.concatenate([tempo.push(noise(5000)), tempo.flush()]) for _ in range(2))
    assert np.array_equal(first, second)


def test_speed_one_passes_through():
    tempo, sound = Tempo(1, RATE), noise(100)
    assert tempo.push(sound) is sound
    assert len(tempo.flush()) == 0
