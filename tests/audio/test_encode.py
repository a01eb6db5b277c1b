import io

import numpy as np
import pytest
import soundfile

from speechkit.audio.pcm import decode_g711, from_pcm16, to_pcm16
from speechkit.audio.write.encode import StreamEncoder, encode
from speechkit.audio.write.formats import FORMATS, check_format, format_for_path
from speechkit.core.errors import EngineError, InvalidRequestError
from tests.audio.signals import noise, read, rms, sndfile_bytes, tone

STREAMABLE = [name for name, format in FORMATS.items() if format.streamable]


def decode(data, format, rate, is_whole=True):
    if format == "pcm":
        return from_pcm16(data), rate
    if format in ("mulaw", "alaw"):
        return decode_g711(data, format), rate
    samples, reader = read(data)
    assert not (is_whole and reader.warnings)
    return samples, reader.sample_rate


@pytest.mark.parametrize("rate", [8000, 22050, 24000, 48000])
@pytest.mark.parametrize("format", FORMATS)
def test_a_whole_file_holds_the_sound(format, rate):
    data = encode(tone(1.234, rate), rate, format)
    samples, decoded_rate = decode(data, format, rate)
    expected = tone(1.234, decoded_rate)
    if format == "aac":
        # ADTS cannot mark the codec's delay.
        samples = samples[1024:]
    assert -1 <= len(samples) - len(expected) <= (1024 if format in ("aac", "m4a") else 1)
    assert rms(samples[: len(expected) - 1] - expected[:-1]) < 0.05
    if format in ("wav", "flac", "mp3", "opus", "ogg", "m4a"):
        assert read(data)[1].declared_seconds == pytest.approx(1.234, abs=0.001)


@pytest.mark.parametrize("length", [0, 1, 5001])
def test_wav_equals_soundfile(length):
    samples = noise(length) * 3
    assert encode(samples, 24000, "wav") == sndfile_bytes(samples, subtype="PCM_16")


def test_flac_is_lossless():
    data = encode(noise(5001), 24000, "flac")
    assert soundfile.read(io.BytesIO(data), dtype="<i2")[0].tobytes() == to_pcm16(noise(5001))


@pytest.mark.parametrize("format", FORMATS)
def test_loud_samples_clip_and_nan_is_refused(format):
    loud = tone(0.3, level=40)
    decoded = [decode(encode(x, 24000, format), format, 24000)[0] for x in (loud, loud.clip(-1, 1))]
    np.testing.assert_array_equal(*decoded)
    with pytest.raises(EngineError, match="NaN"):
        encode(loud * np.nan, 24000, format)


@pytest.mark.parametrize("format", FORMATS)
def test_tiny_clips(format):
    assert len(decode(encode(tone(0.001), 24000, format), format, 24000)[0]) >= 24
    assert len(encode(tone(0), 24000, format)) < 1000


@pytest.mark.parametrize("rate", [22050, 24000])
@pytest.mark.parametrize("format", STREAMABLE)
def test_a_stream_is_prompt_and_complete(format, rate):
    encoder = StreamEncoder(format, rate)
    pieces = [encoder.push(piece) for piece in np.array_split(tone(2.01, rate), 20)]
    early, early_rate = decode(b"".join(pieces[:5]), format, rate, is_whole=False)
    assert len(early) / early_rate > 0.3
    samples, decoded_rate = decode(b"".join(pieces) + encoder.finish(), format, rate)
    assert 2.0099 <= len(samples) / decoded_rate < 2.12
    assert np.sum(samples**2) / decoded_rate == pytest.approx(2.01 * 0.125, rel=0.11)
    encoder.close()
    assert encoder.finish() == b""
    with pytest.raises(ValueError, match="ended"):
        encoder.push(tone(0.1))


def test_a_wav_stream_has_one_header_of_unknown_length():
    encoder = StreamEncoder("wav", 24000)
    first = encoder.push(tone(0.1))
    assert first[4:8] == first[40:44] == b"\xff" * 4
    assert first[44:] == encoder.push(tone(0.1)) == to_pcm16(tone(0.1))


def test_raw_samples():
    every_value = np.arange(-32768, 32768, dtype="<i2").tobytes()
    assert to_pcm16(from_pcm16(every_value)) == every_value
    assert list(decode_g711(b"\xff\x80\x00", "mulaw") * 32768) == [0, 32124, -32124]
    assert list(decode_g711(b"\xd5\xaa\x2a", "alaw") * 32768) == [8, 32256, -32256]
    assert len(decode_g711(b"", "alaw")) == 0


@pytest.mark.parametrize("format", ["wav", "flac", "opus"])
@pytest.mark.parametrize("rate", [1000, 12345, 96001, 768000])
def test_odd_rates_that_pass_the_check_encode(format, rate):
    samples, reader = read(encode(tone(0.1, rate), rate, format))
    assert len(samples) / reader.sample_rate == pytest.approx(0.1, abs=0.001)


def test_formats_by_suffix():
    assert [format_for_path(f"a.b.{name.upper()}") for name in FORMATS] == list(FORMATS)


@pytest.mark.parametrize(
    ("call", "arguments", "message"),
    [
        (format_for_path, ["a.txt"], r"a\.txt.*\.wav.*\.mp3"),
        (check_format, ["wma", 24000], "Unknown audio format 'wma'.*wav"),
        (check_format, ["mp3", 96000], "96000 Hz.*48000"),
        (check_format, ["wav", 0], "0 Hz"),
        (StreamEncoder, ["m4a", 24000], "cannot be streamed"),
        (from_pcm16, [b"odd"], "even number"),
        (decode_g711, [b"", "blaw"], "blaw"),
    ],
)
def test_refusals(call, arguments, message):
    with pytest.raises(InvalidRequestError, match=message):
        call(*arguments)
