"""Which models an endpoint will load, told from its variables and from lists of files."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from huggingface_hub import HfApi

from speechkit.core.setting_lists import read_models
from speechkit.core.settings import MOUNTED_REPOSITORY, variable
from speechkit.deploy.bundle import Contents
from speechkit.deploy.hub_repository import Repository
from speechkit.models.checkpoints.files import HUB_ID
from speechkit.models.piper.loader import PIPER_NAME
from speechkit.runtime.registry import BACKENDS


def speaks_with_orpheus(contents: Contents, env: Mapping[str, str]) -> bool:
    engines = ["auto", *(row.engine for row in BACKENDS if row.family == "orpheus")]
    if (env.get(variable("tts_engine")) or "auto") not in engines:
        return False
    if model := env.get(variable("tts_model")):
        return not (PIPER_NAME.fullmatch(model) or model.endswith(".onnx"))
    is_piper = any(path.endswith(".onnx.json") and "/" not in path for path in contents.blobs)
    has_model = "config.json" in contents.blobs or contents.has_adapter
    return has_model and not (contents.has_recognizer or is_piper)


def names_nemo_model(api: HfApi, contents: Contents, env: Mapping[str, str]) -> bool:
    """Whether the variables ask for NeMo. Raises if they name a repository that cannot be read."""
    if (engine := env.get(variable("asr_engine")) or "auto") == "nemo":
        return True
    default = [env.get(variable("asr_model"), "")] if engine == "auto" else []
    further = [source for _, source in read_models(env.get(variable("models"), ""))]
    return any(_is_nemo(api, contents, model) for model in [*default, *further])


def _is_nemo(api: HfApi, contents: Contents, model: str) -> bool:
    if model.endswith(".nemo"):
        return True
    if HUB_ID.fullmatch(model):
        return Repository(api, model).read().has_nemo_model
    files = (PurePosixPath(MOUNTED_REPOSITORY, path) for path in contents.blobs)
    return any(file.suffix == ".nemo" and file.parent == PurePosixPath(model) for file in files)
