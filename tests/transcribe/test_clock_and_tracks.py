"""Times follow the container, and the caller chooses among its audio tracks."""

import io
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest

from speechkit import SpeechKit
from speechkit.audio.read.reference import read_reference
from speechkit.core.errors import InvalidRequestError
from tests.helpers import STORY
from tests.tones import SETTINGS, tone_backends

pytestmark = pytest.mark.slow

PACKET = 1024


@pytest.fixture(scope="module")
def parrot():
    with tone_backends(), SpeechKit(**SETTINGS) as kit:
        yield kit


def video(muxer, codec, tracks):
    """A picture from 0 s. `tracks` has, by language, the sounds that start at each time."""
    with av.open(buffer := io.BytesIO(), "w", format=muxer) as container:
        picture = container.add_stream("mpeg4", 25, width=32, height=32)
        streams = [container.add_stream(codec, 16000, layout="mono") for _ in tracks]
        for stream, language in zip(streams, tracks, strict=True):
            stream.metadata["language"] = language
        for number in range(5):
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            frame.pts = number
            container.mux(picture.encode(frame))
        container.mux(picture.encode(None))
        for stream, sounds in zip(streams, tracks.values(), strict=True):
            for start, sound in sounds.items():
                for number, row in enumerate(np.resize(sound, (len(sound) // PACKET, 1, PACKET))):
                    frame = av.AudioFrame.from_ndarray(row, "flt", "mono")
                    frame.sample_rate, frame.time_base = 16000, Fraction(1, 16000)
                    frame.pts = start * 16000 + number * PACKET
                    container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("muxer", "codec"), [("mp4", "aac"), ("matroska", "pcm_s16le"), ("mpegts", "aac")]
)
@pytest.mark.parametrize("starts", [(5,), (0, 10), (2, 45)])
def test_speech_is_timed_as_a_player_shows_it(muxer, codec, starts, parrot, spoken):
    sound = np.pad(spoken(STORY[0]), (0, 8000))
    heard = parrot.transcribe(video(muxer, codec, {"eng": dict.fromkeys(starts, sound)}))
    assert [each.start for each in heard.segments] == pytest.approx(starts, abs=0.3)
    assert heard.duration == pytest.approx(starts[-1] + len(sound) / 16000, abs=0.3)
    assert heard.warnings == []


def test_a_gap_of_hours_takes_no_memory(parrot, spoken):
    file = video("matroska", "pcm_s16le", {"eng": dict.fromkeys((0, 10_000), spoken(STORY[0]))})
    tracemalloc.start()
    heard = parrot.transcribe(file)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert heard.segments[1].start == pytest.approx(10_000, abs=0.3)
    assert "timestamps skip" in heard.warnings[0] and peak < 30 * 2**20


def test_a_voice_to_clone_gets_no_silence_from_the_clock(spoken):
    file = video("matroska", "pcm_s16le", {"eng": {40: (sound := spoken(STORY[0]))}})
    assert len(read_reference(file, 16000, 30)[0]) == pytest.approx(len(sound), abs=PACKET)


@pytest.fixture(scope="module")
def dubbed(spoken):
    """A track's speech starts at its number of seconds."""
    languages = enumerate(("eng", "fre", "yor"), 1)
    return video("matroska", "aac", {code: {n: spoken(STORY[0])} for n, code in languages})


@pytest.mark.parametrize(
    ("options", "track"),
    [
        ({"language": "fr"}, 2),
        ({"language": ["de", "Yoruba", "en"]}, 3),
        ({"language": "fr", "audio_track": 3}, 3),
    ],
)
def test_the_language_or_the_number_picks_a_track(options, track, parrot, dubbed):
    heard = parrot.transcribe(dubbed, **options)
    assert round(heard.segments[0].start) == track
    assert not any("track" in warning for warning in heard.warnings)


def test_tracks_that_were_not_read_are_named(parrot, dubbed):
    (warning,) = parrot.transcribe(dubbed).warnings
    assert "only track 1 (eng) was read" in warning and "2 (fre), 3 (yor)" in warning
    with pytest.raises(InvalidRequestError, match="audio_track is 4, but the file has 3"):
        parrot.transcribe(dubbed, audio_track=4)


@pytest.mark.parametrize(
    ("name", "start"), [("audio-starts-at-5s.mp4", 5), ("6s-gap-in-timestamps.mkv", 11.1)]
)
def test_videos_that_ffmpeg_made(name, start, parrot, corpora):
    heard = parrot.transcribe(corpora / "recordings" / name)
    assert start <= heard.segments[-1].start < start + 1.5 and heard.warnings == []
