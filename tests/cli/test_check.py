import shutil
import time

import pytest
import typer

from speechkit.check import comparison
from speechkit.check import round_trips as module
from speechkit.check.clients import Connection
from speechkit.check.comparison import GreedyRun, compare
from speechkit.check.diagnosis import STORE_ADVICE, diagnose
from speechkit.check.round_trips import Result
from speechkit.cli.check import check, run_check
from speechkit.core.errors import InvalidRequestError, StoreError
from speechkit.deploy.rollout import Rollout
from speechkit.kit import SpeechKit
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
    assert table["Cloned voice"][0] == "skipped" and table["Voice store"][0] == "ok"


def test_a_model_that_makes_noise_fails_with_a_diagnosis(scripted, capsys):
    with in_thread(scripted()[0].kit) as server:
        assert not run_check(server.url, None)
    output = capsys.readouterr().out
    assert rows(output)["Cloned voice"][:2] == ["failed", "100%"]
    assert "does not say the text" in output


def check_store(kit):
    with in_thread(kit) as server:
        return module._check_store(Connection(server.url, None))


def test_a_voice_is_stored_and_deleted(scripted, tmp_path, monkeypatch):
    kit = scripted(voice_store=tmp_path / "voices", asr_engine="none")[0].kit
    assert check_store(kit) == Result("Voice store")
    assert not list((tmp_path / "voices").iterdir())  # Only a write makes the folder.

    def refuse(_):
        raise StoreError("Could not delete from the voice store (PermissionError: 403).")

    monkeypatch.setattr(kit.runtime.library.store, "delete", refuse)
    result = check_store(kit)
    (left,) = kit.stored_voices()
    assert result.outcome == "failed" and f"{left.name} was not deleted" in result.notes[0]
    assert diagnose(result.notes[0], result.code) == [STORE_ADVICE]


def test_a_store_that_lists_as_empty_but_cannot_be_written_fails(scripted, tmp_path):
    (tmp_path / "voices").symlink_to(tmp_path / "unmounted")
    result = check_store(scripted(voice_store=tmp_path / "voices", asr_engine="none")[0].kit)
    assert (result.outcome, result.code) == ("failed", "store_error")
    assert "Could not write to the voice store" in result.notes[0]


def test_an_endpoint_without_a_store_passes(scripted, tmp_path, monkeypatch):
    monkeypatch.delenv("SPEECHKIT_VOICE_STORE")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("HF_MODEL_DIR", str(tmp_path))
    result = check_store(scripted(asr_engine="none")[0].kit)
    assert result.outcome == "ok" and "only read" in result.notes[0]


@pytest.mark.parametrize("way", ["MODEL_ID", "HF_MODEL", "argument"])
def test_the_model_is_found_as_serve_finds_it(way, tmp_path, monkeypatch, capsys):
    (tmp_path / "adapter_config.json").write_text("{}")
    (tmp_path / "adapter_model.safetensors").touch()
    if way != "argument":
        monkeypatch.setenv(way, str(tmp_path))
    with pytest.raises(typer.Exit) as ending:
        check(str(tmp_path) if way == "argument" else None)
    assert ending.value.exit_code == 1
    assert f"{tmp_path} holds only a LoRA adapter" in capsys.readouterr().out


def test_what_is_neither_a_url_nor_a_model_is_refused():
    with pytest.raises(InvalidRequestError, match="not an http or https URL"):
        check("localhost:8000")


def test_an_asr_endpoint_passes_with_its_key_only(capsys):
    with SpeechKit(tts_engine="none", api_key="key") as kit, in_thread(kit) as server:
        assert run_check(server.url, "key")
        assert not run_check(server.url, None)
    assert "The token was refused" in capsys.readouterr().out


def test_a_real_server_tells_whether_it_started_after_an_update(scripted):
    before = time.time() - 1
    with in_thread(scripted(api_key="key", asr_engine="none")[0].kit) as server:
        assert Rollout("running", before, True, "key").is_done(server.url)
        assert not Rollout("running", time.time() + 1, True, "key").is_done(server.url)


def test_a_dead_url_is_told(dead_address, capsys):
    assert not run_check(f"http://{dead_address}", None)
    assert "Nothing answers" in capsys.readouterr().out


def test_locally_it_compares_the_paths_and_notes_adapters(
    tiny_orpheus, narrow_codec, tmp_path, monkeypatch, capsys
):
    for owner in (module, comparison):  # The tiny model takes 7 tokens a letter.
        monkeypatch.setattr(owner, "SENTENCES", ("Hi",) * 4)
    folder = shutil.copytree(tiny_orpheus, tmp_path / "model")
    (folder / "adapter_config.json").write_text("{}")
    monkeypatch.setenv("MODEL_ID", str(folder))
    with pytest.raises(typer.Exit) as ending:
        check(None, None, None, "transformers", str(narrow_codec), None, "none")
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
        ("vLLM could not start: Engine core initialization failed.", "do not fit config.json"),
    ],
)
def test_the_usual_failures_have_advice(message, advice):
    (given,) = diagnose(message)
    assert advice in given


@pytest.mark.parametrize(
    "message",
    [
        "bitsandbytes weights are refused. Merge the LoRA adapter into its base, in bfloat16.",
        "config.json has a vocabulary of 156,403 tokens, and the weights have 128,503 rows.",
    ],
)
def test_a_refusal_that_holds_its_advice_gets_no_other(message):
    assert diagnose(message) == []
