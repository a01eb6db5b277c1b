"""tests/test_install.py runs the advice for real, in a wheel's and a git install."""

import shlex
import subprocess
import sys
from types import SimpleNamespace

import pytest

from speechkit.core import extras
from speechkit.core.errors import SetupError
from speechkit.models.device import require
from tests.helpers import ROOT


def advice(extra):
    with pytest.raises(SetupError, match="The absent package is not installed") as raised:
        require("absent", extra)
    return str(raised.value).partition("installed. ")[2]


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A folder with a space in its name, on a machine with neither pip nor uv."""
    (root := tmp_path / "my code").mkdir()
    monkeypatch.setattr(extras, "ROOT", root)
    monkeypatch.setattr(extras, "PathFinder", SimpleNamespace(find_spec=lambda name: None))
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    monkeypatch.delenv("UV_DEFAULT_INDEX", raising=False)
    return root


def test_a_checkout_without_pip_uses_its_private_uv(root, monkeypatch):
    (root / "pyproject.toml").touch()
    (root / "model_card.md").touch()
    assert "-m ensurepip && " in advice("bench")
    (uv := root / ".venv-uv/1.0/uv").parent.mkdir(parents=True)
    uv.touch()
    command = [str(uv), "pip", "install", "--python", sys.executable]
    assert shlex.split(advice("bench")) == ["Run:", *command, "--editable", f"{root}[bench]"]
    monkeypatch.setenv("PIP_INDEX_URL", "https://user:secret@mirror.invalid")
    assert '"$PIP_INDEX_URL"' in advice("bench") and "secret" not in advice("bench")


def test_a_deployed_copy_points_to_what_the_container_installs(root):
    (root / "pyproject.toml").touch()  # The repository's owner may have one.
    assert advice("nemo") == "Run `speechkit deploy` again, with --nemo."
    assert advice("cpu").startswith("Add piper-tts to requirements.txt")


@pytest.mark.slow
def test_giving_advice_leaves_setuptools_importable_for_vllm():
    code = "from speechkit.core import extras; extras.install_advice('bench'); import setuptools"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
