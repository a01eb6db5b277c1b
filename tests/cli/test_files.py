"""No command costs the user a file, and none passes off a part as the whole."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from scripts.test_data.videos import write_video
from speechkit import SpeechKit, SpeechKitError
from speechkit.audio.read.reference import read_reference
from speechkit.audio.write.formats import FORMATS
from speechkit.cli import app
from speechkit.core.speech import PartResult
from speechkit.runtime import registry
from tests import tones
from tests.books import picture
from tests.dub.parts import RATE, hum, script
from tests.helpers import REFERENCE, ROOT, wav

ON_TONES = """
import resource, sys
from speechkit.cli import main
from tests.tones import tone_backends

if most := int(sys.argv.pop(1)):
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
with tone_backends():
    main()
"""
DUB = "dub film.mp4 --to en --script en.vtt"


@pytest.fixture(scope="module")
def belongings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("belongings")
    speech, rate = soundfile.read(REFERENCE / "hello.wav")
    for name in ("a.wav", "a.flac", "b.flac"):
        soundfile.write(folder / name, speech, rate)
    write_video(folder / "film.mp4", hum(3), RATE)
    shutil.copy(folder / "film.mp4", folder / "film.m4a")
    (folder / "en.vtt").write_bytes(script((0.5, 1, "Hello."), (2, 2.5, "Bye.")))
    (folder / "ms.txt").write_text("My only manuscript.")
    (folder / "names.json").write_text('{"Ada": "Aida"}')
    (folder / "profile.json").write_text('{"extends": "canopy"}')
    (folder / "notes.wav").write_text("Not sound at all.")
    (folder / "cover.png").write_bytes(picture())
    (folder / "voice.onnx").write_bytes(b"Weights")
    (folder / "voice.onnx.json").write_text("{}")
    return folder


@pytest.fixture
def run(belongings, tmp_path, monkeypatch, capfd, dead_address):
    """Runs a command here on the tones, among a user's files. Gives what it printed."""
    monkeypatch.chdir(shutil.copytree(belongings, tmp_path / "work"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name, value in tones.SETTINGS.items():
        monkeypatch.setenv(f"SPEECHKIT_{name.upper()}", value)

    def command(line, status=0):
        words = shlex.split(line.replace("URL", f"http://{dead_address}"))
        assert (app(words, standalone_mode=False) or 0) == status
        return "".join(capfd.readouterr())

    with tones.tone_backends():
        yield command


def in_a_shell(line, most_bytes=0):
    """With its redirections, in a process that can write no file larger than `most_bytes`."""
    command = shlex.join([sys.executable, "-B", "-c", ON_TONES, str(most_bytes)])
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run(f"{command} {line}", shell=True, env=environment, capture_output=True)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(run, line, cause):
    before = files()
    with pytest.raises(SpeechKitError, match=cause):
        run(line)
    assert files() == before


@pytest.mark.parametrize("way", ["name", "detour", "symbolic link", "hard link"])
@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("say --file ms.txt --format wav -o", "ms.txt"),
        ("say Hi --lexicon names.json --timestamps", "names.json"),
        ("say Hi --profile profile.json --timestamps", "profile.json"),
        ("say Hi --model voice.onnx --timestamps", "voice.onnx.json"),
        ("say --file en.vtt --timestamps", "en.vtt"),
        ("say Hi --reference-audio a.wav -o", "a.wav"),
        ("say Hi --features ms.txt --format wav -o", "ms.txt"),
        ("say Hi --cover cover.png --format mp3 -o", "cover.png"),
        ("transcribe a.flac -o", "a.flac"),
        ("transcribe a.flac --speaker Ada=b.flac -o", "b.flac"),
        (f"{DUB} -o", "film.mp4"),
        (f"{DUB} --write-script", "en.vtt"),
        (f"{DUB} --subtitles", "en.vtt"),
        (f"{DUB} --speaker Ada=a.wav -o", "a.wav"),
        ("enroll a.wav -o", "a.wav"),
        ("bench URL --texts ms.txt --json", "ms.txt"),
    ],
)
def test_no_output_is_an_input_even_with_overwrite(line, name, way, run):
    path = Path(f"link{Path(name).suffix}")
    if way.endswith("link"):
        (path.symlink_to if way == "symbolic link" else path.hardlink_to)(name)
    else:
        path = name if way == "name" else f"../{Path.cwd().name}/{name}"
    assert_refused(run, f"{line} {path} --overwrite", "this run reads it")


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", ["say --format wav -o ms.txt --overwrite < ms.txt", "transcribe a.wav >> a.wav"]
)
def test_a_redirected_stream_counts_as_its_file(line, run):
    before, done = files(), in_a_shell(line)
    assert done.returncode == 1 and b"this run reads it" in done.stderr
    assert files() == before


@pytest.mark.slow
def test_a_transcript_that_is_sent_to_standard_output_by_name_arrives_there(run):
    assert in_a_shell("transcribe a.wav -o /dev/stdout >> ms.txt").returncode == 0
    assert Path("ms.txt").read_text() == "My only manuscript.Hello\n"


@pytest.mark.parametrize(
    "line",
    [
        "transcribe a.wav a.flac -o .",
        "say Hi --format wav -o new.srt --timestamps ./new.srt",
        f"{DUB} -o new.mp4 --write-script new.vtt --subtitles new.vtt",
    ],
)
def test_two_outputs_are_not_one_file(line, run):
    assert_refused(run, line, "by another output")


@pytest.mark.parametrize(
    ("line", "name", "cause"),
    [
        ("transcribe a.flac -o", "b.flac", "is a recording"),
        ("transcribe a.flac -o", "ms.txt", "own work"),
        ("say Hi --format wav -o", "ms.txt", "is not audio"),
        ("say Hi --format pcm -o", "ms.txt", "is not audio"),
        ("say Hi -o", "notes.wav", "is not audio"),
        ("say Hi -o", "film.m4a", "is a video"),
        ("say Hi --timestamps", "names.json", "own work"),
        (f"{DUB} -o", "notes.wav", "is not audio"),
        (f"{DUB} -o", "film.m4a", "is a video"),
    ],
)
def test_a_file_of_another_kind_is_replaced_only_with_overwrite(line, name, cause, run):
    old = Path(name).read_bytes()
    assert_refused(run, f"{line} {name}", f"{cause}.*--overwrite")
    run(f"{line} {name} --overwrite")
    assert Path(name).read_bytes() != old


@pytest.mark.parametrize("line", ["enroll a.wav -o", "bench URL --json"])
@pytest.mark.parametrize("name", ["b.flac", "names.json"])
def test_features_and_figures_replace_no_other_file(line, name, run):
    assert_refused(run, f"{line} {name}", "--overwrite")


@pytest.mark.parametrize("format", [*FORMATS, "m4b"])
def test_speaking_to_the_same_file_again_just_works(format, run):
    tags = "--cover cover.png" * (format in ("mp3", "m4b"))
    run(f"say I -o take.{format} {tags}")
    first = Path(f"take.{format}").stat().st_size
    run(f"say 'A much longer sentence.' -o take.{format} {tags}")
    assert Path(f"take.{format}").stat().st_size > first


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("say Hello --timestamps a.srt", "a.srt"),
        (DUB, "film.en.srt"),
        (f"{DUB} --subtitles mine.vtt", "mine.vtt"),
        (f"{DUB} --write-script script.vtt", "script.vtt"),
    ],
)
def test_subtitles_and_scripts_are_written_again_until_they_are_corrected(line, name, run):
    run(line)
    run(line)
    written = (path := Path(name)).read_text()
    path.write_text(written.replace("Hello", "Hallo"))
    assert_refused(run, line, f"{name}.*--overwrite")
    run(f"{line} --overwrite")
    assert path.read_text() == written


def test_a_correction_that_is_saved_during_the_run_is_kept(run, monkeypatch):
    plan = tones.Tones.plan

    def correcting(*arguments):
        Path("a.srt").write_text("Corrected")
        return plan(*arguments)

    monkeypatch.setattr(tones.Tones, "plan", correcting)
    with pytest.raises(SpeechKitError, match="--overwrite"):
        run("say Hello --timestamps a.srt")
    assert Path("a.srt").read_text() == "Corrected"


def test_a_batch_skips_the_transcripts_that_are_there(run):
    batch = "transcribe a.flac b.flac --format srt -o out"
    run(batch)
    written = Path("out/a.srt").read_text()
    Path("out/a.srt").write_text("Corrected")
    Path("out/b.srt").unlink()
    assert "Skipped a.flac" in run(batch)
    assert [Path(f"out/{each}.srt").read_text() for each in "ab"] == ["Corrected", written]
    assert run(batch).count("Skipped") == 2
    assert "Skipped" not in run(f"{batch} --overwrite")
    assert Path("out/a.srt").read_text() == written


def test_a_book_skips_the_captions_that_were_corrected(run):
    Path("book.md").write_text("# One\n\nFirst.\n\n# Two\n\nSecond.")
    run(line := "say --file book.md -o book.wav --split-chapters --timestamps book.srt")
    Path("book-01-One.srt").write_text("Corrected")
    said = run(line)
    assert "Skipped book-01-One.srt" in said and "Wrote book-02-Two.srt" in said
    assert Path("book-01-One.srt").read_text() == "Corrected"


def test_a_file_named_as_a_partial_one_is_the_user_s(run):
    mine = Path(shutil.copy("a.wav", "take.partial.wav")).read_bytes()
    run("dub take.partial.wav --to en -o take.wav")
    assert soundfile.info("take.wav").duration >= soundfile.info("a.wav").duration - 0.01
    with pytest.raises(SpeechKitError):
        run("dub a.wav --to en --voice nobody -o take.wav")
    run("say Hello -o take.wav")
    run("say --file ms.txt -o take.wav")
    run("say --file ms.txt -o take.wav")
    with SpeechKit() as kit:
        kit.speak("Hello").save("take.wav")
        kit.dub("take.partial.wav", "take.wav", to_language="en")
    assert Path("take.partial.wav").read_bytes() == mine


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "dub film.mp4 --to en --script long.vtt --write-script old.vtt",
        "say --file long.vtt -o - --timestamps old.vtt",
    ],
)
def test_a_full_disk_leaves_the_old_text(line, run):
    Path("long.vtt").write_bytes(script(*[(n, n + 1, "Hello there.") for n in range(40)]))
    Path("old.vtt").write_text("The old script")
    before, done = files(), in_a_shell(f"{line} --overwrite", most_bytes=1024)
    assert done.returncode == 1 and b"Could not write old.vtt: File too large" in done.stderr
    assert files() == before


@pytest.mark.slow
def test_a_full_disk_leaves_the_old_audio_and_is_one_line(run):
    run("say Hello -o old.mp3")
    old, text = Path("old.mp3").read_bytes(), "Hello there. " * 40
    done = in_a_shell(f"say '{text}' -o old.mp3", most_bytes=50_000)
    assert done.returncode == 1 and Path("old.mp3").read_bytes() == old
    assert b"old.mp3: File too large" in done.stderr and b"Traceback" not in done.stderr


def test_a_piped_text_deletes_none_of_a_book_s_parts(run, monkeypatch):
    Path("b.txt").write_text("The first part.\n\nThe second.\n\n" * 80)
    run("say --file b.txt -o b.wav --no-loudness")
    parts = {*Path("b.parts").iterdir()}
    for flags in ("", "--fresh", "--voice high"):
        with Path("b.txt").open() as text:
            monkeypatch.setattr(sys, "stdin", text)
            run(f"say -o b.ulaw {flags}")
        assert {*Path("b.parts").iterdir()} == parts
    assert "Made 0 parts" in run("say --file b.txt -o b.wav --no-loudness")


def test_a_folder_named_as_that_of_the_parts_loses_nothing(run):
    Path("long.parts").mkdir()
    for name in ("lock", "video.part"):
        Path("long.parts", name).write_text("Mine")
    run(f"say '{'Hello there. ' * 200}' -o long.wav")
    assert {path.name for path in Path("long.parts").iterdir()} == {"lock", "video.part"}


def test_two_short_runs_on_one_output_both_finish(run, monkeypatch):
    plan = tones.Tones.plan

    def meanwhile(*arguments):
        monkeypatch.setattr(tones.Tones, "plan", plan)
        app(["say", "Hi.", "-o", "take.wav"], standalone_mode=False)
        return plan(*arguments)

    before = {*files()}
    monkeypatch.setattr(tones.Tones, "plan", meanwhile)
    assert run("say 'The one that ends last.' -o take.wav").count("Wrote") == 2
    assert soundfile.info("take.wav").duration == pytest.approx(23 * 0.05, abs=0.01)
    assert {*files()} == before | {Path("take.wav")}


@pytest.mark.slow
def test_a_piper_voice_s_new_settings_make_new_parts(run, steady_piper):
    Path("own.onnx").symlink_to(steady_piper)
    config, seconds = json.loads(Path(f"{steady_piper}.json").read_text()), []
    for scale in (1, 2):
        config["inference"]["length_scale"] = scale
        Path("own.onnx.json").write_text(json.dumps(config))
        run("say --file ms.txt --tts-model own.onnx")
        seconds.append(soundfile.info("speech.wav").duration)
    assert seconds[1] > 1.4 * seconds[0]
    assert "Made 0 parts" in run("say --file ms.txt --tts-model own.onnx")


@pytest.mark.parametrize(
    "line", ["say --file ms.txt --timestamps a.json", "say --file ms.txt --verify", "dub a.wav"]
)
def test_what_a_recognizer_heard_is_reused_only_from_that_recognizer(line, run, monkeypatch):
    heard, recognize = [], tones.Parrot.recognize

    def counting(*arguments):
        heard.append(arguments)
        return recognize(*arguments)

    def is_heard_by(model):
        heard.clear()
        monkeypatch.setenv("SPEECHKIT_ASR_MODEL", model)
        app(
            [*line.split(), "--language", "en", *["--to", "en"] * ("dub" in line)],
            standalone_mode=False,
        )
        return bool(heard)

    row = registry.BACKENDS[-1]
    registry.BACKENDS[-1] = replace(row, recognises=lambda model: "parrot" in model.name)
    monkeypatch.setattr(tones.Parrot, "recognize", counting)
    monkeypatch.setenv("SPEECHKIT_ASR_TRUSTED_LANGUAGES", "en")
    monkeypatch.setattr(tones.Tones, "synthesize", saying_hello)
    Path("ms.txt").write_text("Hello.")
    Path("parrot-2").mkdir()
    (weights := Path("parrot-2/model.safetensors")).write_text("First")
    assert [*map(is_heard_by, ["parrot", "parrot", "parrot-2", "parrot-2"])] == [True, False] * 2
    weights.write_text("Trained further")
    assert is_heard_by("parrot-2")


async def saying_hello(self, *_):
    """Real speech, since no recognizer is asked about a tone."""
    yield read_reference(REFERENCE / "hello.wav", self.sample_rate, 30)[0]
    yield PartResult()


@pytest.fixture
def cut(run):
    """Recordings that lack the second half of what their headers promise."""
    speech, rate = soundfile.read("a.wav")
    for format in ("wav", "flac", "ogg"):
        whole = wav(np.tile(speech, 8), rate, format)
        Path(f"cut.{format}").write_bytes(whole[: len(whole) * 2 // 3])


@pytest.mark.parametrize("format", ["json", "verbose_json"])
@pytest.mark.parametrize("name", ["cut.wav", "cut.flac", "cut.ogg"])
def test_a_cut_recording_is_exit_status_3_and_its_json_says_so(name, format, run, cut):
    run(f"transcribe {name} b.flac --format {format} -o out", status=3)
    short, whole = (json.loads(Path(f"out/{n}.json").read_text()) for n in ("cut", "b"))
    assert "Hello" in short["text"] and short["finish_reason"] == "length"
    assert any("cut short" in warning for warning in short["warnings"])
    assert (whole["finish_reason"], whole["warnings"]) == ("stop", [])


@pytest.mark.parametrize("flags", ["", "--script en.vtt", "--write-script new.vtt"])
def test_the_dub_of_a_cut_recording_is_exit_status_3(flags, run, cut):
    assert "cut short" in run(f"dub cut.wav --to en {flags}", status=3)


@pytest.mark.parametrize("flags", ["-o page.wav", "--dry-run"])
def test_a_page_that_hides_its_own_end_is_exit_status_3(flags, run):
    Path("page.html").write_text('<p>One.</p><p title="a>Two.</p><p>Three.</p>')
    assert "never closed" in run(f"say --file page.html {flags}", status=3)


def test_a_raw_file_is_audio_only_if_a_run_wrote_it(run):
    Path("photo.raw").write_bytes(b"A camera's own")
    assert_refused(run, "say Hello -o photo.raw", "is not audio")
    for _ in range(2):
        run("say Hello -o speech.raw")


def test_a_warning_that_only_informs_is_no_cut(run):
    whole = bytearray(Path("a.wav").read_bytes())
    whole[40:44] = (len(whole) // 4 * 2).to_bytes(4, "little")
    Path("longer.wav").write_bytes(whole)
    run("transcribe longer.wav -o a.json")
    body = json.loads(Path("a.json").read_text())
    assert body["finish_reason"] == "stop" and "header" in body["warnings"][0]


def test_json_captions_say_how_the_speech_ended(run, monkeypatch):
    monkeypatch.setattr(tones, "PartResult", lambda: PartResult(ending="cap"))
    run("say Hello --timestamps a.json", status=3)
    body = json.loads(Path("a.json").read_text())
    assert body["finish_reason"] == "length" and "was cut short" in "".join(body["warnings"])


@pytest.mark.parametrize("name", ["recording", "script", "speaker", "open file"])
def test_a_dub_in_python_replaces_none_of_its_inputs(name, run):
    shutil.copy("en.vtt", "en.wav")
    output = {"script": "en.wav", "speaker": "b.flac"}.get(name, "a.wav")
    before = files()
    with (
        SpeechKit() as kit,
        Path("a.wav").open("rb") as opened,
        pytest.raises(SpeechKitError, match="would overwrite"),
    ):
        source, known = opened if name == "open file" else "a.wav", {"Ada": "b.flac"}
        kit.dub(source, output, to_language="en", script="en.wav", known_speakers=known)
    assert files() == before
