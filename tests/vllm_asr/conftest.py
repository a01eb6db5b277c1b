import os
import runpy
from pathlib import Path

import pytest

from scripts.test_models.qwen3_asr import write_qwen3_asr


@pytest.fixture(scope="session")
def tiny_qwen(tmp_path_factory):
    write_qwen3_asr(folder := tmp_path_factory.mktemp("qwen3-asr"))
    return folder


@pytest.fixture(scope="module")
def importable_qwen():
    """In this process, and in those that it starts."""
    folder = Path(__file__).with_name("no_torchvision")
    runpy.run_path(str(folder / "sitecustomize.py"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        yield
