import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from speechkit.audio.loudness import measure_loudness
from speechkit.cli import app
from speechkit.core.errors import ConflictError, InvalidRequestError
from speechkit.speak.journal import Journal
from tests import tones
from tests.books import CHAPTERS, epub, picture
from tests.helpers import STORY, eventually

BOOK = "# One\n\nThe first of them.\n\nThe second.\n\n# Two\n\n{}\n\nThe last."


@pytest.fixture
def say(tmp_path, monkeypatch):
    """Runs the command here on the tone voice, and gives the texts that it was asked to make."""
    made, synthesize = [], tones.Tones.synthesize

    def recording(self, text, *arguments):
        made.append(text)
        return synthesize(self, text, *arguments)

    def run(*arguments):
        made.clear()
        command = ["say", "--tts-model", "tones", "--language", "en", *map(str, arguments)]
        app(command, standalone_mode=False)
        return list(made)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPEECHKIT_ASR_ENGINE", "none")
    monkeypatch.setattr(tones.Tones, "synthesize", recording)
    with tones.tone_backends():
        yield run


def listing(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def contents(path):
    """Its tags, its chapters' titles and times, its cover, and its length."""
    with av.open(str(path)) as container:
        chapters = [
            (
                each["metadata"]["title"],
                *(float(each[k] * each["time_base"]) for k in ("start", "end")),
            )
            for each in container.chapters()
        ]
        covers = [bytes(next(container.demux(stream))) for stream in container.streams.video]
        return container.metadata, chapters, covers, container.duration / 1e6


@pytest.mark.parametrize("name", ["book.m4b", "book.mp3"])
def test_an_epub_becomes_an_audiobook(name, say, tmp_path):
    (tmp_path / "book.epub").write_bytes(epub())
    made = say("--file", "book.epub", "-o", name)
    assert len(made) == 7 and {"one.", "It cost five dollars.", "A note."} < set(made)
    tags, chapters, covers, seconds = contents(tmp_path / name)
    assert (tags["title"], tags["artist"], covers) == ("Ọjà & River", "Ada Obi", [picture()])
    assert [title for title, *_ in chapters] == list(CHAPTERS)
    times = [time for _, *span in chapters for time in span]
    assert times == pytest.approx([0, 1.9, 1.9, 4.85, 4.85, seconds], abs=0.1)
    assert listing() == sorted(["book.epub", name, "book.parts"])


def test_each_chapter_can_have_a_file_and_captions(say, tmp_path):
    (tmp_path / "book.epub").write_bytes(epub())
    (tmp_path / "art.bmp").write_bytes(picture("bmp", "bgr24"))
    options = ["--split-chapters", "--cover", "art.bmp", "--author", "Obi", "--timestamps", "b.srt"]
    say("--file", "book.epub", "-o", "out", *options)
    names = ["book-01-One.mp3", "book-02-Two-2.mp3", "book-03-Three.mp3"]
    assert listing("out") == [*names, "book.parts"]
    tags, _, (cover,), _ = contents(tmp_path / "out" / names[1])
    expected = {"title": "Two / 2", "album": "Ọjà & River", "artist": "Obi", "track": "2"}
    assert expected.items() <= tags.items() and cover.startswith(b"\x89PNG")
    cues = (tmp_path / "b-02-Two-2.srt").read_text().split("\n")
    assert cues[1].startswith("00:00:01,0") and (cues[2], cues[6]) == ("Two", "It cost $5.")


def test_a_second_run_makes_only_what_changed(say, tmp_path):
    (book := tmp_path / "book.md").write_text(BOOK.format("It is 5."))
    command = ["--file", book, "-o", "book.wav"]
    assert len(say(*command)) == 6
    first = soundfile.read("book.wav", dtype="float32")[0]
    assert measure_loudness(first, 24_000) == pytest.approx(-18, abs=0.6)
    assert say(*command) == []
    np.testing.assert_allclose(soundfile.read("book.wav")[0], first, atol=1e-4)
    assert say(*command, "--speed", 2, "--loudness", -23) == []
    book.write_text(BOOK.format("It is 6."))
    assert say(*command) == ["It is six."]
    (tmp_path / "names").write_text("last = final")
    assert say(*command, "--lexicon", "names") == ["The final."]
    parts = list(tmp_path.glob("book.parts/*.part"))
    newest = max(parts, key=lambda part: part.stat().st_mtime_ns)
    newest.write_bytes(newest.read_bytes()[:-50])
    assert len(say(*command, "--lexicon", "names")) == 1
    assert (
        len(say(*command, "--voice", "high"))
        == len(say(*command, "--voice", "high", "--fresh"))
        == 6
    )


def test_a_failed_run_keeps_its_parts_and_a_shorter_one_keeps_its_partial_file(say, tmp_path):
    book, partial = tmp_path / "book.md", tmp_path / "book.partial.wav"

    def fail(text):
        book.write_text(text)
        with pytest.raises(RuntimeError, match="broke"):
            say("--file", book, "-o", "book.wav")
        return soundfile.info(partial).duration

    longest = fail(BOOK.format("Fail."))
    assert fail("Fail.") == fail("# One\n\nFail.") == longest > 3
    assert fail(BOOK.format("More.\n\nFail.")) > longest
    book.write_text(BOOK.format("More."))
    assert set(say("--file", book, "-o", "book.wav")) <= {"The last."}
    assert listing() == ["book.md", "book.parts", "book.wav"]


def test_the_speech_so_far_is_kept_if_it_was_edited_or_is_of_another_text(say, tmp_path):
    (tmp_path / "other.md").write_text(BOOK.format("More."))
    (book := tmp_path / "book.md").write_text(BOOK.format("Fail."))
    with pytest.raises(RuntimeError, match="broke"):
        say("--file", book, "-o", "book.wav")
    partial = tmp_path / "book.partial.wav"
    assert "The second." not in say("--file", "other.md", "-o", "book.wav") and partial.exists()
    partial.write_bytes(edited := partial.read_bytes()[:-100])
    with pytest.raises(RuntimeError, match="broke"):
        say("--file", book, "-o", "book.wav")
    assert soundfile.info("book.partial-2.wav").duration > 3
    book.write_text(BOOK.format("More."))
    say("--file", book, "-o", "book.wav")
    assert [*tmp_path.glob("*.partial*")] == [partial] and partial.read_bytes() == edited


def test_a_typed_text_leaves_only_its_audio(say):
    say("Hello there. " * 200, "-o", "long.wav")
    assert say("Hello.", "-o", "a.wav") == say("Hello.", "-o", "a.wav") == ["Hello."]
    assert listing() == ["a.wav", "long.wav"]


def test_another_text_with_the_same_output_costs_a_book_no_parts(say, tmp_path):
    (tmp_path / "book.md").write_text(BOOK.format("More."))
    (tmp_path / "sample.txt").write_text("A sample.")
    say("--file", "book.md", "-o", "book.wav")
    say("--file", "sample.txt", "-o", "book.wav")
    assert say("--file", "book.md", "-o", "book.wav") == []


def test_the_file_of_a_chapter_that_is_gone_is_pointed_out(say, tmp_path, capsys):
    for title in ("Two", "Second"):
        (tmp_path / "book.md").write_text(f"# One\nA.\n# {title}\nB.")
        say("--file", "book.md", "-o", "book.wav", "--split-chapters")
    assert "as it is now: book-02-Two.wav\n" in capsys.readouterr().err


def test_two_runs_do_not_share_an_output(say, tmp_path):
    (tmp_path / "book.txt").write_text("Hello.")
    with Journal(tmp_path / "book.parts", None), pytest.raises(ConflictError):
        say("--file", "book.txt", "-o", "book.wav")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "a.mp3", "--bit-rate", "70"], "32, 40"),
        (["-o", "a.wav", "--bit-rate", "64k"], "no bit rate"),
        (["-o", "a.mp3", "--bit-rate", "high"], "kbit/s"),
        (["-o", "a.mp3", "--cover", "book.txt"], "not a picture"),
        (["-o", "-", "--split-chapters"], "file's name"),
        (["--loudness", "18"], "--loudness must be between"),
    ],
)
def test_a_mistake_is_refused_before_any_work(arguments, cause, say, tmp_path):
    (tmp_path / "book.txt").write_text("Hello.")
    with pytest.raises(InvalidRequestError, match=cause):
        say("--file", "book.txt", *arguments)
    assert listing() == ["book.txt"]


@pytest.mark.slow
def test_a_dry_run_prints_only_the_words_and_writes_nothing(speechkit, tmp_path):
    done = speechkit("say", "--dry-run", "## Order\n\nIt is **$5M**, due 03/04/2025.")
    said = "Order.\nIt is five million dollars, due the third of April twenty twenty-five.\n"
    assert done.stdout.decode() == said and b"SPEECHKIT_DATE_ORDER" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_after_a_kill_no_part_is_made_again_and_the_book_is_whole(
    speechkit, steady_piper, tmp_path
):
    chapters = (f"# Chapter {number}\n\n{text}" for number, text in enumerate(STORY[:6], 1))
    (tmp_path / "book.md").write_text("\n\n".join(chapters))
    command = ["say", "--file", "book.md", "--model", steady_piper, "-o"]
    arguments = [sys.executable, "-m", "speechkit", *command, "book.m4b"]
    with subprocess.Popen(arguments, cwd=tmp_path) as first:
        eventually(lambda: len(list(tmp_path.glob("book.parts/*.part"))) >= 2)
        first.kill()
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("book.parts/*.part")}
    assert f"took {len(kept)} from" in speechkit(*command, "book.m4b").stderr.decode()
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    speechkit(*command, "whole.m4b")
    assert contents(tmp_path / "book.m4b") == contents(tmp_path / "whole.m4b")
    assert not list(tmp_path.glob("*.partial*"))
