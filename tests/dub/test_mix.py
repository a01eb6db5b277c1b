"""Times, sound and files, with tones for speech so that each can be measured."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
from av.stream import Disposition

from scripts.test_data.videos import write_video
from speechkit import SpeechKitError
from speechkit.audio.write.containers import CONTAINERS
from speechkit.dub.fitting import MAX_SPEED
from tests.dub.parts import (
    HUM_HZ,
    HUM_LEVEL,
    RATE,
    hum,
    lasting,
    level,
    packets,
    script,
    sound_of,
    spans_of,
)
from tests.tones import PITCHES, pitch

LOW, HIGH = PITCHES["low"], PITCHES["high"]
ONE_LINE = script((2, 4, lasting(1)))


@pytest.fixture
def dub(tones, humming, tmp_path):
    kit = tones()

    def run(lines=ONE_LINE, name="out.mp4", source=humming, **options):
        result = kit.dub(source, tmp_path / name, script=lines, to_language="en", **options)
        return result, tmp_path / name

    return run


def test_a_long_line_takes_the_silence_then_speed_and_the_delay_is_caught_up(dub):
    lines = script(
        (0.5, 1.5, lasting(1.8), "A"),  # The silence after it is enough.
        (2.5, 4.0, lasting(2.4), "B"),  # It has 2 s.
        (4.5, 5.4, lasting(2.7), "A"),  # It has 1 s, and takes 2 s at the most speed.
        (5.5, 6.0, lasting(1.35), "B"),
        (9.0, 10.0, lasting(1), "A"),
    )
    result, path = dub(lines, "out.wav", original=False)
    assert [line.speed for line in result.lines] == pytest.approx([1, 1.2, MAX_SPEED, 1, 1], 0.01)
    sound = sound_of(path)
    assert spans_of(sound, LOW) == pytest.approx(
        np.array([[0.5, 2.3], [4.5, 6.5], [9, 10]]), abs=0.04
    )
    assert spans_of(sound, HIGH) == pytest.approx(np.array([[2.5, 4.5], [6.5, 7.85]]), abs=0.04)
    assert pitch(sound[5 * RATE : 6 * RATE, 0], RATE) == pytest.approx(LOW, abs=2)
    assert [line.original_start for line in result.late_lines] == [5.5]
    assert "1 of 5 lines start late" in result.warnings[0] and "5.5s by 1.0s" in result.warnings[0]
    assert len(sound) / RATE == pytest.approx(12, abs=0.03)
    assert level(sound, HUM_HZ, 10.5, 11.5) < 1e-4


def test_lines_that_were_spoken_at_once_follow_each_other(dub):
    result, _ = dub(script((1, 3, lasting(2), "A"), (1, 2, lasting(1), "B")))
    first, second = result.lines
    assert (first.start, first.speed, second.start) == (1, MAX_SPEED, first.end)


def test_the_original_is_lowered_under_a_line_and_under_its_own_words(dub):
    sound = sound_of(dub()[1])
    shares = [level(sound, HUM_HZ, at, at + 0.5) / HUM_LEVEL for at in (1, 2.2, 3.3, 4.4, 11)]
    assert shares == pytest.approx([1, 0.1, 0.1, 1, 1], abs=0.02)
    assert sound.shape[1] == 2 and np.abs(np.diff(sound[:, 0])).max() < 0.05  # No click.


def test_the_last_line_runs_on_only_when_it_must(dub):
    result, path = dub(script((10, 11, lasting(2.6))))
    assert len(sound_of(path)) / RATE == pytest.approx(12, abs=0.05) and not result.warnings
    result, path = dub(script((10, 11, lasting(5.4))))
    assert spans_of(sound_of(path), LOW) == pytest.approx(np.array([[10, 14]]), abs=0.05)
    assert result.warnings == ["The speech runs on for 2.0s after the recording's end."]


@pytest.mark.parametrize(
    ("given", "codecs", "wanted"),
    [
        ("mp4", ("libx264", "aac"), "mp4"),
        ("mp4", ("libx264", "aac"), "mkv"),
        ("mkv", ("libx264", "flac"), "mp4"),
        ("mov", ("libx264", "pcm_s16le"), "mov"),
        ("ts", ("libx264", "ac3"), "mp4"),
        ("ts", ("libx264", "aac"), "mkv"),
        ("avi", ("mpeg4", "libmp3lame"), "mkv"),
        ("webm", ("libvpx-vp9", "libopus"), "webm"),
    ],
)
def test_the_picture_is_copied_and_stays_in_time(given, codecs, wanted, dub, tmp_path):
    source = write_video(tmp_path / f"in.{given}", hum(5), RATE, codecs=codecs)
    _, path = dub(name=f"out.{wanted}", source=source, second_track=True)

    def pictures(file):
        with av.open(str(file)) as container:
            return [(f.time, f.to_ndarray().tobytes()) for f in container.decode(video=0)]

    old, new = pictures(source), pictures(path)
    assert [picture for _, picture in new] == [picture for _, picture in old]
    if given != "ts":  # Its packets are framed in another way.
        assert [data for data, _ in packets(path)] == [data for data, _ in packets(source)]
    assert spans_of(sound_of(path, 1), LOW)[0, 0] - new[0][0] == pytest.approx(2, abs=0.07)
    assert level(sound_of(path, 2), HUM_HZ, 2.2, 2.8) == pytest.approx(HUM_LEVEL, 0.06)


def test_the_new_track_is_the_default_and_the_second_is_the_original_itself(dub, humming):
    _, path = dub(second_track=True)
    assert packets(path, "audio", 1) == packets(humming, "audio")
    with av.open(str(path)) as container:
        new, old = container.streams.audio
        assert (new.language, new.disposition, old.disposition) == (
            "eng",
            Disposition.default,
            Disposition(0),
        )


def test_a_second_track_is_encoded_where_the_file_cannot_hold_its_codec(dub, tmp_path):
    source = write_video(tmp_path / "in.mkv", hum(5), RATE, codecs=("libvpx-vp9", "flac"))
    _, path = dub(name="out.webm", source=source, second_track=True)
    assert level(sound_of(path, 2), HUM_HZ, 2.2, 2.8) == pytest.approx(HUM_LEVEL, 0.06)


def test_a_phone_s_video_keeps_its_rotation(dub, tmp_path):
    _, path = dub(source=write_video(tmp_path / "in.mp4", hum(5), RATE, rotation=90))
    with av.open(str(path)) as container:
        assert next(container.decode(video=0)).rotation == 90


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_sound_that_starts_late_and_ends_early_keeps_the_picture_s_clock(suffix, dub, tmp_path):
    source = write_video(tmp_path / f"in.{suffix}", hum(2), RATE, sound_from=3, picture_seconds=9)
    result, path = dub(script((7, 8, lasting(1.5))), f"out.{suffix}", source)
    sound = sound_of(path)
    assert spans_of(sound, HUM_HZ, 0.04) == pytest.approx(np.array([[3, 5]]), abs=0.08)
    assert spans_of(sound, LOW) == pytest.approx(np.array([[7, 8.5]]), abs=0.06)
    assert len(sound) / RATE == pytest.approx(9, abs=0.06) and not result.warnings


def test_chapters_tags_and_subtitles_are_kept_or_named(dub, humming, tmp_path):
    (tmp_path / "own.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nHola\n")
    with (
        av.open(str(humming)) as video,
        av.open(str(tmp_path / "own.srt")) as text,
        av.open(str(source := tmp_path / "in.mkv"), "w") as film,
    ):
        streams = [*video.streams, *text.streams]
        copies = {each: film.add_stream_from_template(each) for each in streams}
        film.add_attachment("font.ttf", "font/ttf", b"glyphs")
        film.metadata["title"] = "La película"
        chapter = {"id": 1, "start": 0, "end": 12, "time_base": Fraction(1)}
        film.set_chapters([chapter | {"metadata": {"title": "Uno"}}])
        for packet in (*text.demux(), *video.demux()):
            if packet.size:
                packet.stream = copies[packet.stream]
                film.mux(packet)
    result, path = dub(name="out.mkv", source=source)
    assert not result.warnings and packets(path, "subtitles")[0][0] == b"Hola"
    with av.open(str(path)) as kept:
        assert kept.metadata["title"] == "La película" and len(kept.streams.attachments) == 1
        assert kept.chapters()[0]["metadata"] == {"title": "Uno"}
    assert "2 of the recording's tracks of subtitles" in dub(source=source)[0].warnings[0]


@pytest.mark.parametrize("tags", [{}, {"timecode": "01:00:00:00"}])
def test_a_track_of_data_is_named_unless_it_is_the_chapters(tags, dub, humming, tmp_path):
    with av.open(str(humming)) as video, av.open(str(source := tmp_path / "in.mov"), "w") as film:
        copies = {each: film.add_stream_from_template(each) for each in video.streams}
        film.metadata.update(tags)
        chapter = {"id": 1, "start": 0, "end": 12, "time_base": Fraction(1)}
        film.set_chapters([chapter | {"metadata": {"title": "Uno"}}])
        for packet in video.demux():
            if packet.size:
                packet.stream = copies[packet.stream]
                film.mux(packet)
    assert ["time codes" in each for each in dub(source=source)[0].warnings] == [True] * len(tags)


def test_a_picture_that_no_file_holds_is_refused_with_advice_that_works(dub, tmp_path):
    source = write_video(tmp_path / "old.wmv", hum(5), RATE, codecs=("wmv2", "aac"))
    with pytest.raises(SpeechKitError, match=r"cannot hold wmv2 video.* the sound alone"):
        dub(name="out.mkv", source=source)
    assert spans_of(sound_of(dub(name="out.m4a", source=source)[1]), LOW).shape == (1, 2)


@pytest.mark.parametrize(
    "suffix", [name for name, each in CONTAINERS.items() if not each.has_video]
)
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (44_100, 2), (48_000, 3), (96_000, 6)])
def test_sound_alone(suffix, rate, channels, dub):
    soundfile.write(source := io.BytesIO(), np.zeros((5 * rate, channels)), rate, format="WAV")
    result, path = dub(name=f"out.{suffix}", source=source.getvalue())
    sound = sound_of(path)
    assert spans_of(sound.sum(axis=1), LOW) == pytest.approx(np.array([[2, 3]]), abs=0.06)
    assert len(sound) / RATE == pytest.approx(5, abs=0.06)
    is_mixed = channels == 3 or (channels, suffix) == (6, "mp3")
    assert sound.shape[1] == (2 if is_mixed else channels) and bool(result.warnings) == is_mixed
    if sound.shape[1] == 6:
        assert np.flatnonzero(np.abs(sound).max(axis=0) > 0.01).tolist() == [2]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.webm", {}, "cannot hold h264 video.* one of: .mp4, .m4v, .mov, .mkv"),
        ("out.docx", {}, "End it in one of: .mp4"),
        ("nowhere/out.mp4", {}, "Could not write out.mp4: No such file"),
        ("out.wav", {"second_track": True}, "second_track needs a file with tracks"),
        ("out.mp4", {"source": b"words"}, "Could not read the audio"),
        ("out.mp4", {"audio_track": 2}, "the file has 1 audio track"),
        ("out.mp4", {"lines": script((20_000, 20_001, "Hello."))}, "MAX_AUDIO_SECONDS"),
        ("out.mp4", {"lines": script((1, 2, "word " * 5000))}, "MAX_TEXT_CHARACTERS"),
        ("out.mp4", {"lines": script((1, 2, "[music]"))}, "no words to speak"),
        ("out.mp4", {"voices": {"A": "lwo"}}, "There is no voice 'lwo'"),
        ("out.mp4", {"clone": True}, "cannot clone"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_no_file(name, options, message, dub, tmp_path):
    with pytest.raises(SpeechKitError, match=message):
        dub(name=name, **options)
    assert not [*tmp_path.iterdir()]


def test_a_failure_leaves_the_earlier_dub_and_the_recording_as_they_were(dub, tmp_path):
    before = (path := dub()[1]).read_bytes()
    with pytest.raises(RuntimeError, match="broke"):
        dub(script((1, 2, "Hello."), (5, 6, "Fail.")))
    with pytest.raises(SpeechKitError, match="overwrite the recording"):
        dub(source=path)
    assert [*tmp_path.iterdir()] == [path] and path.read_bytes() == before


def test_other_people_s_files(corpora, dub):
    for source in [*corpora.glob("formats/*.*"), *corpora.glob("recordings/*.m[kp][v4]")]:
        if source.suffix != ".jsonl" and not source.stem.endswith(("36bit", "45bit", "53bit")):
            result, path = dub(script((0, 0.1, "Hello.")), "out.mkv", source, second_track=True)
            assert result.duration >= len(sound_of(source)) / RATE - 0.001, source.name
            assert len(sound_of(path, 1)) / RATE == pytest.approx(result.duration, abs=0.1)
