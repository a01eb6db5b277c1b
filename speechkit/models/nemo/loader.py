"""Finds and loads a .nemo file."""

from pathlib import Path

from huggingface_hub import list_repo_files

from speechkit.core.errors import SetupError
from speechkit.core.protocols import Recognizer
from speechkit.models.backend import Backend, LoadRequest
from speechkit.models.checkpoints.files import card_languages, find_folder, hub_errors
from speechkit.models.checkpoints.source import Model
from speechkit.models.memory import GpuNeed
from speechkit.models.nemo.tags import tagged_languages
from speechkit.text.recommended import SBPN

NEED = GpuNeed(fixed=4.0)
"""A Parakeet of 0.6 to 1.1 billion parameters, and a batch of windows."""
PUBLISHED_LANGUAGES = {each.model.lower(): ("en", "yo", "ha", "ig", "pcm") for each in SBPN}
"""A listed model is chosen by language before its file, which has the tags, is downloaded."""


def _is_nemo(model: Model) -> bool:
    if model.is_on_hub:
        # A file in the cache makes this work offline.
        if any(find_folder(model.name, ["config.json"]).glob("*.nemo")):
            return True
        with hub_errors(model.name):
            return any(name.endswith(".nemo") for name in list_repo_files(model.name))
    return model.path.suffix == ".nemo" if model.path.is_file() else any(model.path.glob("*.nemo"))


def _load(request: LoadRequest) -> Recognizer:
    model, device = request.model, "cpu" if request.gpu_share() is None else "cuda"
    from speechkit.models.nemo.recognizer import NemoRecognizer

    file = _file(model)
    languages = dict.fromkeys((*_stated_languages(model), *tagged_languages(file)))
    return NemoRecognizer(file, device, tuple(languages) or None)


def _file(model: Model) -> Path:
    if model.path.is_file():
        return model.path
    folder = find_folder(model.name, ["*.nemo"])
    if len(files := sorted(folder.glob("*.nemo"))) != 1:
        raise SetupError(f"{model.name} holds {len(files)} .nemo files. Name the one to use.")
    return files[0]


def _languages(model: Model) -> tuple[str, ...]:
    tagged = () if model.is_on_hub else tagged_languages(_file(model))
    return tuple(dict.fromkeys((*_stated_languages(model), *tagged)))


def _stated_languages(model: Model) -> tuple[str, ...]:
    if model.path.is_file():
        return ()
    published = PUBLISHED_LANGUAGES.get(model.identity)
    return published or card_languages(find_folder(model.name, ["README.md"]))


ON_NEMO = Backend(
    "nemo",
    "nemo",
    "asr",
    _is_nemo,
    _load,
    ("nemo",),
    extra="nemo",
    gpu_need=lambda *_: NEED,
    languages=_languages,
)
