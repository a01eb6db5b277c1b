import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

ADDED = ["<spk_kavya>", "<spk_agastya>", "<laugh>", "<laugh_harder>"]
"""From 156940 on. Veena has the first there; no source shows the ids of the others."""


@pytest.fixture(scope="session")
def wider_orpheus(tiny_orpheus, tmp_path_factory):
    """The tiny checkpoint with added tokens, as Veena and Maya1 have them."""
    folder = shutil.copytree(tiny_orpheus, tmp_path_factory.mktemp("wider"), dirs_exist_ok=True)
    weights = load_file(folder / "model.safetensors")
    rows = weights["model.embed_tokens.weight"]
    weights["model.embed_tokens.weight"] = torch.cat([rows, rows[: len(ADDED)]])
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    config, spec = (
        json.loads((folder / n).read_bytes()) for n in ("config.json", "tokenizer.json")
    )
    for at, token in enumerate(ADDED, len(rows)):
        spec["added_tokens"].append(spec["added_tokens"][0] | {"id": at, "content": token})
        spec["model"]["vocab"][token] = at
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    config["vocab_size"] += len(ADDED)
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture
def model_named(wider_orpheus, tmp_path):
    """Makes a folder of those weights, with a card's metadata and a profile if they are given."""

    def make(name, card=None, profile=None):
        (folder := tmp_path / name).mkdir(parents=True)
        for file in wider_orpheus.iterdir():
            (folder / file.name).symlink_to(file)
        if card is not None:
            (folder / "README.md").write_text(f"---\n{card}\n---\n")
        if profile is not None:
            (folder / "speechkit.json").write_text(json.dumps(profile))
        return folder

    return make
