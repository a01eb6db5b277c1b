"""The package as a user gets it: installed outside the checkout, with the `cpu` extra alone."""

import re
import shutil
import subprocess
import sys

import pytest
import requests

from scripts.harness.servers import serving
from speechkit.deploy.bundle import MANIFEST, OPT_IN_PACKAGES, bundle_files
from tests.helpers import ROOT
from tests.installing import ENVIRONMENT, commit, run, snapshot

pytestmark = pytest.mark.slow

PIN = re.compile(r"(?m)^\S+==\S+")


@pytest.fixture(scope="module")
def uv():
    return run("bash", "-c", "source scripts/environments.sh && find_uv", cwd=ROOT).strip()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    snapshot(folder := tmp_path_factory.mktemp("source"))
    commit(folder)
    return folder


@pytest.fixture(scope="module", params=["wheel", pytest.param("git", marks=pytest.mark.full)])
def programs(request, uv, source, tmp_path_factory):
    """The bin folder of a new environment."""
    folder = tmp_path_factory.mktemp(request.param)
    url = f"git+{source.as_uri()}"
    if request.param == "wheel":
        run(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", folder, cwd=source)
        url = next(folder.glob("*.whl")).as_uri()
    run(uv, "venv", "--python", sys.executable, "venv", cwd=folder)
    pins = ["--constraint", source / "constraints/main.txt"]
    run(
        uv,
        "pip",
        "install",
        "-p",
        "venv/bin/python",
        *pins,
        f"speechkit-endpoint[cpu] @ {url}",
        cwd=folder,
    )
    yield folder / "venv/bin"
    shutil.rmtree(folder)


@pytest.mark.parametrize("extras", [[], *([extra] for extra in OPT_IN_PACKAGES), OPT_IN_PACKAGES])
def test_the_container_s_lock_leaves_no_version_to_be_chosen(extras, uv, tmp_path):
    requirements = bundle_files(set(extras))["requirements.txt"].decode()
    (tmp_path / "requirements.txt").write_text(requirements)
    container = ["--python-version", "3.11", "--python-platform", "x86_64-manylinux_2_35"]
    resolved = run(uv, "pip", "compile", "requirements.txt", *container, cwd=tmp_path)
    assert set(PIN.findall(resolved)) == set(PIN.findall(requirements)), "Run scripts/pin."
    for extra, package in OPT_IN_PACKAGES.items():
        assert (f"\n{package}==" in resolved) == (extra in extras)


def test_it_stands_alone_without_torch(programs, tmp_path):
    code = "from importlib.util import find_spec as f; print(f('torch'), f('speechkit').origin)"
    assert run(programs / "python", "-c", code, cwd=tmp_path).startswith(f"None {programs.parent}")


def test_it_hears_what_it_says(programs, tmp_path):
    run(programs / "speechkit", "say", "Good morning, and welcome.", "-o", "a.mp3", cwd=tmp_path)
    assert "morning" in run(programs / "speechkit", "transcribe", "a.mp3", cwd=tmp_path).lower()


def test_it_serves_speech_and_the_playground(programs, source, tmp_path):
    command = str(programs / "speechkit"), "serve"
    with serving(*command, start_seconds=120, cwd=tmp_path, env=ENVIRONMENT) as server:
        url = server.url
        assert re.search(r"Listening on (\S+)", server.log.read_text())[1] == url
        version = next(programs.parent.glob("lib/*/*/speechkit_endpoint-*")).stem.split("-")[1]
        assert server.log.read_text().partition("\n")[0].endswith(f"speechkit {version}")
        assert requests.get(f"{url}/health").json() == {"status": "ok", "version": version}
        assert requests.get(f"{url}/openapi.json").json()["info"]["version"] == version
        assert f'build_info{{version="{version}"}} 1' in requests.get(f"{url}/metrics").text
        request = {"input": "Hello", "response_format": "wav"}
        assert requests.post(f"{url}/v1/audio/speech", json=request).content.startswith(b"RIFF")
        playground = source / "speechkit/server/playground"
        assert requests.get(url).content == (playground / "index.html").read_bytes()
        for file in playground.iterdir():
            assert requests.get(f"{url}/playground/{file.name}").content == file.read_bytes()


def test_it_writes_the_same_bundle_as_the_checkout(programs, source, tmp_path):
    run(programs / "speechkit", "deploy", "--to", "model", cwd=tmp_path)
    folder = tmp_path / "model"
    written = {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}
    assert written == {*bundle_files(set()), MANIFEST}
    assert (folder / "README.md").read_bytes() == (source / "model_card.md").read_bytes()
    for name in ("handler.py", "requirements.txt"):
        assert (folder / name).read_bytes() == (source / name).read_bytes()
    asked = [sys.executable, "-m", "speechkit", "--version"]
    assert run(*asked, cwd=folder) == run(*asked, cwd=source)


def test_the_advice_to_install_an_extra_works(programs, tmp_path):
    code = "from speechkit.models.device import require; require('aiohttp', 'bench')"
    command = [programs / "python", "-c", code]
    refused = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    run("sh", "-c", refused.stderr.rpartition("Run: ")[2], cwd=tmp_path)
    run(*command, cwd=tmp_path)
