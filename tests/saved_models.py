"""Checkpoints as transformers 4 and 5 save them, and the tokens that they should give."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from speechkit.models.orpheus.vocabulary import STOP_IDS
from tests.helpers import ROOT

OTHER_TRANSFORMERS = Path(sys.prefix, "other-transformers")
"""scripts/test installs here the major version that this environment lacks."""


@pytest.fixture(scope="session")
def saved_by(tiny_orpheus, tmp_path_factory):
    """For 4 or 5, a folder that holds `plain`, `merged` and `whisper`."""
    import transformers

    from tests.resave import resave

    @cache
    def folder(major):
        out = tmp_path_factory.mktemp(f"transformers{major}")
        if transformers.__version__.startswith(f"{major}."):
            resave(tiny_orpheus, out)
        else:
            command = [sys.executable, "-m", "tests.resave", tiny_orpheus, out]
            environment = os.environ | {"PYTHONPATH": str(OTHER_TRANSFORMERS)}
            subprocess.run(command, cwd=ROOT, env=environment, check=True)
        config = json.loads((out / "plain/config.json").read_text())
        assert config["transformers_version"].startswith(f"{major}."), "Run scripts/test."
        return out

    return folder


@pytest.fixture(scope="session")
def merged_model(tiny_orpheus):
    """The model in `merged`, made from the older spelling and never saved."""
    from tests.resave import fine_tuned

    return fine_tuned(tiny_orpheus)


def greedy_tokens(model, prompt, count=1200, penalty=1.1):
    """By transformers alone."""
    import torch

    ids = torch.tensor([prompt])
    return model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        do_sample=False,
        max_new_tokens=count,
        repetition_penalty=penalty,
        eos_token_id=list(STOP_IDS),
        pad_token_id=0,
    )[0, len(prompt) :].tolist()
