import shutil

import pytest
import typer

from speechkit.cli.check import check, run_check
from speechkit.deploy import check as module
from speechkit.deploy import comparison
from speechkit.deploy.check import Result
from speechkit.deploy.comparison import GreedyRun, compare
from speechkit.deploy.diagnosis import diagnose
from speechkit.kit import SpeechKit
from speechkit.server.run import listen
from tests.serving import in_thread

pytestmark = pytest.mark.slow


def rows(text):
    return {line[1:17].strip(): line[17:].split() for line in text.splitlines() if line[0] == " "}


def test_the_cpu_default_passes(speechkit, steady_piper):
    table = rows(speechkit("check", "--model", steady_piper).stdout.decode())
    for client in ("Legacy JSON", "InferenceClient", "OpenAI stream"):
        outcome, wer, first_audio, _, factor = table[client]
        assert outcome == "ok" and int(wer[:-1]) <= 30 and int(first_audio.replace(",", "")) > 0
        assert float(factor) > 0
    assert table["Cloned voice"][0] == "skipped"


def test_a_model_that_makes_noise_fails_with_a_diagnosis(scripted, capsys):
    with in_thread(scripted()[0].kit) as server:
        assert not run_check(server.url, None)
    output = capsys.readouterr().out
    assert rows(output)["Cloned voice"][:2] == ["failed", "100%"]
    assert "does not say the text" in output


def test_an_asr_endpoint_passes_with_its_key_only(capsys):
    with SpeechKit(tts_engine="none", api_key="key") as kit, in_thread(kit) as server:
        assert run_check(server.url, "key")
        assert not run_check(server.url, None)
    assert "The token was refused" in capsys.readouterr().out


def test_a_dead_url_is_told(capsys):
    with listen("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
    assert not run_check(f"http://127.0.0.1:{port}", None)
    assert "Nothing answers" in capsys.readouterr().out


def test_locally_it_compares_the_paths_and_notes_adapters(
    tiny_orpheus, narrow_codec, tmp_path, monkeypatch, capsys
):
    for owner in (module, comparison):  # The tiny model takes 7 tokens a letter.
        monkeypatch.setattr(owner, "SENTENCES", ("Hi",) * 4)
    folder = shutil.copytree(tiny_orpheus, tmp_path / "model")
    (folder / "adapter_config.json").write_text("{}")
    with pytest.raises(typer.Exit) as ending:
        check(None, None, str(folder), "transformers", str(narrow_codec), None, "none")
    output = capsys.readouterr()
    assert ending.value.exit_code == 0, output.out
    assert "All 71 greedy tokens equal" in output.out and "adapters too" in output.err


def test_a_tuned_path_that_alone_garbles_fails():
    def run(tokens, wer):
        return GreedyRun(tokens, 0, Result("", wer=wer))

    tuned, _ = compare(run([1, 2, 3], 0.9), run([1, 2, 4], 0.0))
    assert tuned.outcome == "failed" and "after 2" in tuned.notes[0]


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ("canopylabs/orpheus-3b-0.1-ft is gated.", "HF_TOKEN"),
        ("Bfloat16 is only supported on GPUs with compute capability of at least 8.0", "L4"),
        ("CUDA out of memory. Tried to allocate 96.00 MiB", "too little memory"),
        ("/repository holds only a LoRA adapter.", "merged weights"),
    ],
)
def test_the_usual_failures_have_advice(message, advice):
    (given,) = diagnose(message)
    assert advice in given
