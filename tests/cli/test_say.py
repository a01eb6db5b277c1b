import io

import pytest
import soundfile

from tests.helpers import REFERENCE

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


def test_an_enrolled_voice_speaks(speechkit, tiny_orpheus, narrow_codec, tmp_path):
    model = ["--model", tiny_orpheus, "--codec-model", narrow_codec, "--engine", "transformers"]
    speechkit("enroll", REFERENCE / "hello.wav", "-t", "Hello world", "-o", "voice.b64", *model)
    say = ["say", "Hi there", "--features", "voice.b64", "--temperature", "0", *model]
    cut = speechkit(*say, "--max-new-tokens", "21", status=3)
    assert b"cut short" in cut.stderr
    assert soundfile.info(tmp_path / "speech.wav").frames == 3 * 2048


def test_a_stored_voice_is_made_used_listed_and_deleted(speechkit, tiny_orpheus, narrow_codec):
    model = ["--model", tiny_orpheus, "--codec-model", narrow_codec, "--engine", "transformers"]
    store = ["--voice-store", "store"]
    made = speechkit("enroll", REFERENCE / "hello.wav", "--name", "Adé", *model, *store)
    spoken = speechkit("say", "Hi there", "--voice", "adé", "--top-k", "1", *model, *store)
    assert b"Heard in" in made.stderr and b"warning" not in spoken.stderr
    assert speechkit("voices", *store).stdout.split() == [made.stdout.strip(), "Adé".encode()]
    speechkit("voices", "--delete", "Adé", *store)
    assert not speechkit("voices", *store).stdout


def test_it_verifies_and_writes_captions(speechkit, steady_piper, tmp_path):
    options = ["--verify", "--timestamps", "a.srt", "--model", steady_piper]
    done = speechkit("say", "Good morning, my friend.", *options)
    assert b"score 1.00" in done.stderr
    assert (tmp_path / "a.srt").read_text().splitlines()[2] == "Good morning, my friend."
    assert b".vtt" in speechkit("say", "Hello", "--timestamps", "a.txt", status=1).stderr
