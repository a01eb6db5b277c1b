"""What the commands share, and `voices`."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from typer.testing import CliRunner

from speechkit.cli import app
from speechkit.core import settings
from speechkit.core.version import version
from speechkit.deploy.bundle import Changes, bundle_files, write_folder
from speechkit.voices.store import VoiceStore
from tests.helpers import REFERENCE


def run(*arguments, **environment):
    return CliRunner().invoke(app, list(map(str, arguments)), env={"COLUMNS": "200"} | environment)


def test_the_version_needs_no_installation(tmp_path):
    write_folder(tmp_path, Changes(write=bundle_files(set())))
    (libraries := tmp_path / "libraries").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "speechkit" not in entry.name and entry.stem not in sys.stdlib_module_names:
            (libraries / entry.name).symlink_to(entry)
    command = [sys.executable, "-S", "-m", "speechkit", "--version"]
    shown = subprocess.check_output(command, cwd=tmp_path, env={"PYTHONPATH": libraries}, text=True)
    assert shown == f"speechkit {version()}\n"


@pytest.mark.parametrize(
    ("arguments", "suggestion"),
    [
        ("trascribe", "Did you mean 'transcribe'?"),
        ("say --sped 2", "(Possible options: --speed)"),
        ("--verison", "(Possible options: --version)"),
        ("translate", None),
        ("say --min-new-tokens 2", None),
        ("--verbose", None),
    ],
)
def test_only_near_misses_are_suggested(arguments, suggestion):
    result = run(*arguments.split())
    assert result.exit_code == 2 and "No such" in result.output
    if suggestion:
        assert suggestion in result.output
    else:
        assert "Did you mean" not in result.output and "Possible" not in result.output


@pytest.mark.parametrize("command", ["voices", "bench not-a-url"])
def test_a_command_warns_once_of_an_unknown_variable(command, monkeypatch, caplog):
    monkeypatch.setattr(settings, "_reported", set())
    result = run(*command.split(), SPEECHKIT_TTS_MODLE="secret")
    assert result.stderr.count("warning: SPEECHKIT_TTS_MODLE") == 1 and not caplog.messages
    assert "secret" not in result.output


def test_kubernetes_s_address_is_not_taken_for_the_port():
    result = run("serve", "--tts-engine", "?", SPEECHKIT_PORT="tcp://127.0.0.1:8000")
    assert "SPEECHKIT_TTS_ENGINE" in str(result.exception)  # It got past the options.


def test_all_lists_orpheus_s_voices_without_its_weights(tiny_orpheus, tmp_path):
    shutil.copy(tiny_orpheus / "config.json", tmp_path)
    profile = '{"extends": "canopy", "voices": {"yo": ["Bola", "Femi"], "en": ["Femi"]}}'
    (tmp_path / "speechkit.json").write_text(profile)
    store = str(tmp_path / "voices")
    voice = VoiceStore(store).create("Ada", [("Hi", (REFERENCE / "hello.wav").read_bytes())])
    command = "voices", "--voice-store", store, "--model", tmp_path
    stored = [f"{voice.id}\tAda"]
    built_in = ["built-in\tBola\tyo", "built-in\tFemi\tyo,en"]
    assert run(*command).stdout.splitlines() == stored
    assert run(*command, "--all").stdout.splitlines() == built_in + stored
    assert run(*command, "--all", "--tts-engine", "none").stdout.splitlines() == stored


def test_each_voice_is_listed_with_its_consent(tmp_path):
    store, clip = VoiceStore(str(tmp_path)), [("Hi", (REFERENCE / "hello.wav").read_bytes())]
    for name, consent in {"Ada": "cons_" + "0" * 32, "Bo": "By letter,\n\x1b[2Jtoday"}.items():
        store.create(name, clip, consent)
    lines = run("voices", "--voice-store", tmp_path).stdout.splitlines()
    listed = dict(line.split("\t")[1:] for line in lines)
    assert listed == {"Ada": "cons_" + "0" * 32, "Bo": "By letter,  [2Jtoday"}


def test_all_lists_piper_s_voice(tmp_path):
    result = run("voices", "--all", "--voice-store", tmp_path)
    assert result.stdout == "built-in\ten_US-ljspeech-medium\ten\n"


INTERRUPTED_LOAD = """
import signal, threading, torch
from speechkit.cli import main
from speechkit.runtime.entries import ConfiguredModels

def load(*_):
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    while True:
        torch.ones(300, 300) @ torch.ones(300, 300)

signal.signal(signal.SIGINT, signal.default_int_handler)
ConfiguredModels.load = load
main()
"""


@pytest.mark.slow
def test_ctrl_c_while_a_model_loads_is_no_crash(tmp_path):
    command = [sys.executable, "-c", INTERRUPTED_LOAD, "say", "Hello.", "-o", tmp_path / "a.wav"]
    done = subprocess.run(command, capture_output=True, timeout=120)
    assert done.returncode == 130, done.stderr.decode()
    assert not [*tmp_path.iterdir()]
