import base64
import contextlib
import io
import json
import os
import struct
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from speechkit.audio.read.decode import AudioReader
from speechkit.audio.read.pipe import Pipe
from speechkit.audio.read.sniff import HEAD_BYTES, looks_like_audio
from speechkit.core.errors import InvalidRequestError
from tests.audio.signals import ffmpeg_bytes, mono_blocks, noise, read, rms, sndfile_bytes, tone

CONTAINERS = [
    ("webm", "libopus"),
    ("mp4", "aac"),
    ("adts", "aac"),
    ("mpegts", "aac"),
    ("asf", "wmav2"),
    ("matroska", "flac"),
    ("mp3", "libmp3lame"),
    ("ogg", "libopus"),
    ("flac", "flac"),
    ("wav", "pcm_s16le"),
]


def refusal(source):
    with pytest.raises(InvalidRequestError, match=r"^Could not read the audio") as caught:
        read(source)
    return str(caught.value)


@pytest.mark.parametrize("format", ["WAV", "FLAC", "MP3", "OGG", "AIFF"])
def test_blocks_equal_one_soundfile_read(format):
    data = sndfile_bytes(noise(96000, 2), format=format)
    samples, reader = read(data)
    expected = soundfile.read(io.BytesIO(data), dtype="float32")[0].mean(axis=1)
    np.testing.assert_array_equal(samples, expected, strict=True)
    assert (reader.sample_rate, reader.declared_seconds, reader.warnings) == (24000, 4, [])


@pytest.mark.parametrize(("muxer", "codec"), CONTAINERS)
def test_containers(muxer, codec):
    data = ffmpeg_bytes(tone(1, 48000), 48000, muxer, codec, bit_rate=64000)
    samples, reader = read(data)
    assert len(samples) / reader.sample_rate == pytest.approx(1, abs=0.06)
    assert rms(samples) == pytest.approx(0.354, abs=0.02)
    assert not reader.warnings
    assert looks_like_audio(data[:HEAD_BYTES])


def test_every_file_in_the_corpus(corpora):
    folder = corpora / "formats"
    for entry in map(json.loads, (folder / "manifest.jsonl").read_text().splitlines()):
        path = folder / entry["file"]
        assert looks_like_audio(path.read_bytes()[:HEAD_BYTES]), path
        if path.stem.endswith(("36bit", "45bit", "53bit")):
            assert "codec is not supported" in refusal(path)
            continue
        samples, reader = read(path)
        assert len(samples), path
        assert bool(reader.warnings) == (path.name == "media3-bear-id3.mp3"), path
        if isinstance(entry["av"], float) and entry["av"]:
            assert len(samples) / reader.sample_rate == pytest.approx(entry["av"], abs=0.02), path
        if isinstance(entry["soundfile"], float):
            expected = soundfile.read(path, dtype="float32", always_2d=True)[0].mean(axis=1)
            np.testing.assert_array_equal(samples, expected, err_msg=path.name)


def test_surround_sound_is_the_plain_mean():
    channels = noise(4800, 8)
    samples, _ = read(ffmpeg_bytes(channels, 48000, "matroska", "flac", layout="7.1"))
    np.testing.assert_allclose(samples, channels.mean(axis=1), atol=1e-4)


def test_paths_files_and_pipes_are_read_by_content(tmp_path):
    data = sndfile_bytes(tone(0.5))
    path = tmp_path / "misnamed.raw"
    path.write_bytes(data)
    out, into = os.pipe()
    os.write(into, data)
    os.close(into)
    with path.open("rb") as file, os.fdopen(out, "rb") as pipe:
        for source in (path, file, pipe):
            np.testing.assert_array_equal(read(source)[0], read(data)[0])
        assert not file.closed


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF])
@pytest.mark.parametrize("seconds", [0.01, 1])
def test_a_streamed_wav(size, seconds):
    whole = sndfile_bytes(tone(seconds))
    field = struct.pack("<I", size)
    samples, reader = read(whole[:4] + field + whole[8:40] + field + whole[44:])
    np.testing.assert_array_equal(samples, read(whole)[0])
    assert (reader.declared_seconds, reader.warnings) == (None, [])


def test_an_mp3_longer_than_its_first_frame_suggests():
    data = b"".join(
        ffmpeg_bytes(
            tone(2), 24000, "mp3", "libmp3lame", bit_rate=bits, write_xing="0", id3v2_version="0"
        )
        for bits in (160_000, 16_000)
    )
    assert looks_like_audio(data)
    assert soundfile.info(io.BytesIO(data)).duration < 3
    samples, reader = read(data)
    assert len(samples) / 24000 == pytest.approx(4, abs=0.2)
    assert reader.declared_seconds is None


@pytest.mark.parametrize(
    ("muxer", "codec"), [("mp3", "libmp3lame"), ("adts", "aac"), ("ogg", "libopus")]
)
def test_rate_and_layout_change_in_mid_stream(muxer, codec):
    data = ffmpeg_bytes(tone(1, 48000), 48000, muxer, codec)
    data += ffmpeg_bytes(tone(2, 16000).repeat(2), 16000, muxer, codec, layout="stereo")
    samples, reader = read(data)
    assert len(samples) / reader.sample_rate == pytest.approx(3, abs=0.25)
    second = samples[-reader.sample_rate :]
    assert np.abs(np.fft.rfft(second)).argmax() == 440


@pytest.mark.parametrize("format", ["WAV", "AIFF", "FLAC", "MP3"])
def test_a_cut_file_is_read_with_a_warning(format):
    data = sndfile_bytes(noise(240000), format=format)
    samples, reader = read(data[: len(data) // 2])
    assert len(samples) / 24000 == pytest.approx(5, abs=0.3)
    assert "header says 10.0s" in reader.warnings[-1]


def test_reading_goes_on_past_damage():
    data = bytearray(sndfile_bytes(noise(240000), format="FLAC"))
    whole, _ = read(bytes(data))
    data[len(data) // 2 : len(data) // 2 + 500] = bytes(500)
    samples, reader = read(bytes(data))
    np.testing.assert_array_equal(samples[:100000], whole[:100000])
    np.testing.assert_array_equal(samples[-100000:], whole[-100000:])
    assert len(samples) <= len(whole)
    assert "damaged" in reader.warnings[0]


def test_an_mp3_with_a_closing_tag_equals_soundfile():
    data = sndfile_bytes(noise(24000), format="MP3") + b"TAG" + b"Title".ljust(125, b"\0")
    samples, reader = read(data)
    np.testing.assert_array_equal(samples, soundfile.read(io.BytesIO(data), dtype="float32")[0])
    assert not reader.warnings


def test_an_ogg_chain_with_a_broken_link():
    link = ffmpeg_bytes(tone(1), 24000, "ogg", "libopus")
    samples, reader = read(link + link + link[:30])
    assert len(samples) == 2 * reader.sample_rate
    assert "a damaged one was not read" in reader.warnings[0]


def test_a_second_track_is_mentioned():
    _, reader = read(ffmpeg_bytes(tone(1), 24000, "matroska", "flac", tracks=2))
    assert reader.warnings == ["The file has 2 audio tracks; only track 1 was read."]


def test_refusals_name_the_cause(tmp_path):
    video = io.BytesIO()
    with av.open(video, "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", 10, width=16, height=16)
        container.mux(stream.encode(av.VideoFrame(16, 16, "yuv420p")) + stream.encode(None))
    assert "video has no audio track" in refusal(video.getvalue())
    assert "is empty" in refusal(b"")
    assert "not in a known" in refusal(b"Just some words. " * 100)
    assert "gone.wav: No such file" in refusal(tmp_path / "gone.wav")
    assert "directory" in refusal(tmp_path)
    assert "sample rate is 1 Hz" in refusal(sndfile_bytes(tone(1), 1))
    assert "NaN" in refusal(sndfile_bytes(np.full(99, np.nan), subtype="FLOAT"))


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile own.aac\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{path}\n#EXT-X-ENDLIST\n",
    ],
)
def test_playlists_are_not_followed(playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.aac").write_bytes(ffmpeg_bytes(tone(1), 24000, "adts", "aac"))
    path = tmp_path / "list.m3u8"
    path.write_text(playlist.format(path=tmp_path / "own.aac"))
    assert "not in a known" in refusal(path)


def test_memory_is_flat():
    data = sndfile_bytes(np.zeros(24000 * 300, "i2"), format="FLAC")
    tracemalloc.start()
    with AudioReader(data) as reader:
        count = sum(map(len, mono_blocks(reader)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 24000 * 300
    assert peak < 3_000_000


@pytest.mark.parametrize(("muxer", "codec"), CONTAINERS)
def test_damaged_files_raise_only_our_errors(muxer, codec):
    whole = ffmpeg_bytes(tone(0.2, 48000), 48000, muxer, codec, bit_rate=64000)
    places = st.integers(0, 100) | st.integers(0, len(whole) - 1)

    @settings(max_examples=60)
    @given(st.dictionaries(places, st.integers(0, 255), max_size=8), st.none() | places)
    def check(changes, end):
        data = bytes(changes.get(place, byte) for place, byte in enumerate(whole))
        with contextlib.suppress(InvalidRequestError):
            assert np.isfinite(read(data[:end])[0]).all()

    check()


@pytest.mark.parametrize(
    "start",
    ["RIFF or WAVE", "ID3 tags", "OggS", "fLaC", "The ftyp box", "FORM an AIFF", "//the", "G"],
)
def test_text_is_not_audio(start):
    text = start + " is how this sentence goes" * 400
    letters = text.replace(" ", "")[:4000]
    for data in (text.encode(), text.encode("utf-16"), base64.b64decode(letters)):
        assert not looks_like_audio(data)
        assert not looks_like_audio(data[:16])


@pytest.mark.parametrize(("opening", "stays_open", "is_live"), [
    (b"OggS", True, True), (b"OggS", False, False), (b"\0\0\0\x18ftypM4A ", True, False),
])  # fmt: skip
def test_a_pipe_is_live_if_it_stays_open_and_gives_back_what_was_probed(
    opening, stays_open, is_live
):
    reading, writing = os.pipe()
    with Pipe(reading) as pipe, os.fdopen(writing, "wb", 0) as writer:
        writer.write(opening)
        if not stays_open:
            writer.close()
        assert pipe.is_live() == is_live
        writer.close()
        assert pipe.read() == opening
    os.close(reading)
