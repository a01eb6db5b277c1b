import json
import signal
import subprocess
import sys
from subprocess import PIPE

import numpy as np
import pytest

from speechkit.audio.write.encode import StreamEncoder
from speechkit.text.scoring import comparable_words, word_error_rate
from tests.helpers import STORY, silence, wav16

pytestmark = pytest.mark.slow


def test_it_prints_text_and_goes_on_after_a_bad_file(speechkit, spoken, tmp_path):
    (tmp_path / "bad.wav").write_text("words")
    done = speechkit("transcribe", "bad.wav", "-", stdin=wav16(spoken(STORY[0])), status=1)
    assert comparable_words(done.stdout.decode()) == comparable_words(STORY[0])
    assert b"bad.wav: Could not read the audio" in done.stderr


def test_it_writes_the_other_formats(speechkit, spoken, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.mp3").write_bytes(wav16(silence(2), spoken(STORY[0])))
    speechkit("transcribe", "a.mp3", "b.mp3", "-o", "out", "--format", "srt")
    assert (tmp_path / "out/b.srt").read_text().startswith("1\n00:00:0")
    speechkit("transcribe", "a.mp3", "-o", "a.json", "--word-times")
    body = json.loads((tmp_path / "a.json").read_text())
    assert (body["language"], body["words"][1]["word"]) == ("en", "children")
    assert b"overwrite" in speechkit("transcribe", "a.mp3", "-o", "a.mp3", status=1).stderr


def test_it_says_who_spoke(speechkit, spoken, other_voices, tmp_path):
    (tmp_path / "talk.wav").write_bytes(wav16(spoken(STORY[0]), other_voices[0](STORY[2])))
    (tmp_path / "ada.wav").write_bytes(wav16(spoken(STORY[5])))
    lines = speechkit("transcribe", "talk.wav", "--speaker", "Ada=ada.wav").stdout.splitlines()
    assert [line.lower().split()[:2] for line in lines] == [[b"ada:", b"the"], [b"a:", b"on"]]
    assert b"NAME=FILE" in speechkit("transcribe", "talk.wav", "--speaker", "Ada", status=1).stderr


@pytest.mark.parametrize("format", ["wav", "mp3"])
def test_it_follows_a_live_pipe_and_ctrl_c_loses_no_word(spoken, format):
    command = [sys.executable, "-m", "speechkit", "transcribe", "-"]
    encoder = StreamEncoder(format, 16000)
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0) as process:
        speech = [spoken(STORY[0]), silence(2), spoken(STORY[2]), silence(0.5)]
        process.stdin.write(encoder.push(np.concatenate(speech)))
        first = process.stdout.readline()  # While the pipe is open.
        process.send_signal(signal.SIGINT)
        rest, errors = process.stdout.read(), process.stderr.read()
    assert (process.returncode, errors) == (0, b"")
    assert word_error_rate([STORY[0], STORY[2]], [first.decode(), rest.decode()]) <= 0.1


def test_what_cannot_be_live_is_refused(speechkit):
    assert b"--live" in speechkit("transcribe", "-", "--live", "--diarize", status=1).stderr
