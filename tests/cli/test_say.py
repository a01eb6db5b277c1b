import io

import pytest
import soundfile

from speechkit.cli import app
from speechkit.core.errors import InvalidRequestError
from tests.helpers import REFERENCE, STORY, wav16

pytestmark = pytest.mark.slow


def test_text_comes_from_an_argument_a_file_or_a_pipe(speechkit, tmp_path):
    (tmp_path / "text.txt").write_text("Hello there,\r\nmy friend.", encoding="utf-16")
    speechkit("say", "Hello there, my friend.", "-o", "a.wav")
    speechkit("say", "--file", "text.txt", "-o", "b.mp3")
    piped = speechkit("say", "-o", "-", "--format", "opus", stdin=b"Hello there, my friend.")
    for audio in (tmp_path / "a.wav", tmp_path / "b.mp3", io.BytesIO(piped.stdout)):
        samples, rate = soundfile.read(audio)
        assert 1 < len(samples) / rate < 3


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ([" "], b"", "no text to speak"),
        ([], "café".encode("cp1252"), "--encoding"),
        (["Hi", "-o", "a.xyz"], b"", "Cannot tell the audio format"),
        (["Hi", "-o", "missing/a.wav"], b"", "Could not write"),
        (["-f", "missing.txt"], b"", "missing.txt"),
        (["Hi", "--translate-to", "yo"], b"", "Orpheus can"),
    ],
)
def test_a_mistake_is_one_clear_line_and_no_file(arguments, stdin, message, speechkit, tmp_path):
    assert message in speechkit("say", *arguments, stdin=stdin, status=1).stderr.decode()
    assert not list(tmp_path.iterdir())


@pytest.fixture
def on_orpheus(tiny_orpheus, narrow_codec, tmp_path, monkeypatch, capfd):
    """Runs the command here, since each new process would import transformers again."""
    model = ["--model", tiny_orpheus, "--codec-model", narrow_codec, "--tts-engine", "transformers"]

    def run(*arguments, status=None):
        assert app([*map(str, (*arguments, *model))], standalone_mode=False) == status
        return capfd.readouterr()

    monkeypatch.chdir(tmp_path)
    return run


def test_an_enrolled_voice_speaks(on_orpheus, tmp_path):
    on_orpheus("enroll", REFERENCE / "hello.wav", "-t", "Hello world", "-o", "voice.b64")
    say = ["say", "Hi there", "--features", "voice.b64", "--temperature", "0"]
    assert "cut short" in on_orpheus(*say, "--max-new-tokens", "21", status=3).err
    assert soundfile.info(tmp_path / "speech.wav").frames == 3 * 2048
    assert (tmp_path / "voice.b64").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "line",
    [
        "enroll a.wav -o voice.b64 --text",
        "enroll a.wav --name Ada --voice-store store --text",
        "say Hi --top-k 1 --method m1 --reference-audio a.wav --reference-text",
    ],
)
def test_a_wrong_transcript_is_refused_unless_the_user_insists(line, on_orpheus, spoken, tmp_path):
    (tmp_path / "a.wav").write_bytes(wav16(spoken(STORY[0])))
    with pytest.raises(InvalidRequestError, match=r"children.* give --no-check-transcript if"):
        on_orpheus(*line.split(), "Hi")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["a.wav"]
    assert "sounds like" not in on_orpheus(*line.split(), "Hi", "--no-check-transcript").err


def test_a_voice_from_a_cut_recording_is_exit_status_3(on_orpheus, spoken, tmp_path):
    (tmp_path / "a.wav").write_bytes(wav16(spoken(STORY[0]))[:32_000])
    for line in (
        "enroll a.wav --text",
        "say Hi --top-k 1 --method m1 --reference-audio a.wav --reference-text",
    ):
        done = on_orpheus(*line.split(), "The children", "--no-check-transcript", status=3)
        assert "the file may be cut short" in done.err


def test_a_stored_voice_is_made_used_listed_and_deleted(speechkit, on_orpheus):
    store = ["--voice-store", "store"]
    made = on_orpheus("enroll", REFERENCE / "hello.wav", "--name", "Adé", *store)
    spoken = on_orpheus("say", "Hi there", "--voice", "adé", "--top-k", "1", *store)
    assert "Heard in" in made.err and "warning" not in spoken.err
    assert speechkit("voices", *store).stdout.decode().split() == [made.out.strip(), "Adé"]
    speechkit("voices", "--delete", "Adé", *store)
    assert not speechkit("voices", *store).stdout


def test_it_verifies_and_writes_captions(speechkit, steady_piper, tmp_path):
    options = ["--verify", "--timestamps", "a.srt", "--model", steady_piper]
    done = speechkit("say", "Good morning, my friend.", *options)
    assert b"score 1.00" in done.stderr
    assert (tmp_path / "a.srt").read_text().splitlines()[2] == "Good morning, my friend."
    assert b".vtt" in speechkit("say", "Hello", "--timestamps", "a.txt", status=1).stderr
