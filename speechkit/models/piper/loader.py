"""Finds and loads a Piper voice."""

import re
from pathlib import Path

from huggingface_hub import hf_hub_download

from speechkit.core.errors import SetupError
from speechkit.core.protocols import Synthesizer
from speechkit.core.settings import Settings
from speechkit.models.backend import Backend, LoadRequest, Model
from speechkit.models.files import hub_errors, read_config
from speechkit.text.languages import language_code

DEFAULT_PIPER_VOICE = "en_US-ljspeech-medium"
SPARE_PIPER_VOICES = ("en_US-john-medium", "en_GB-cori-high")
"""For a second and a third speaker beside the default."""
DEEPER_PIPER_VOICES = ("en_US-john-medium",)
PIPER_REPOSITORY = "rhasspy/piper-voices"
PIPER_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")


def find_piper_voice(model: str) -> Path:
    """The voice's .onnx file, with its .onnx.json beside it."""
    return _find(model, ".onnx.json", ".onnx")


def _find(model: str, *suffixes: str) -> Path:
    """Downloads the voice's files of these kinds, and gives the last."""
    if found := _piper_file(Path(model).expanduser()):
        return found if suffixes[-1] == ".onnx" else Path(f"{found}.json")
    if not (name := PIPER_NAME.fullmatch(model)):
        raise SetupError(
            f"{model!r} is neither a Piper voice's name, such as {DEFAULT_PIPER_VOICE}, "
            "nor an .onnx file with its .onnx.json beside it."
        )
    locale, language, speaker, quality = name.groups()
    stem = f"{language}/{locale}/{speaker}/{quality}/{model}"
    with hub_errors(model):
        try:  # A voice never changes, so the cache saves a request at each start.
            return _download_piper(stem, suffixes, cached=True)
        except FileNotFoundError:
            return _download_piper(stem, suffixes, cached=False)


def _piper_file(path: Path) -> Path | None:
    candidates = sorted(path.glob("*.onnx")) if path.is_dir() else [path]
    return next((f for f in candidates if f.is_file() and Path(f"{f}.json").is_file()), None)


def _download_piper(stem: str, suffixes: tuple[str, ...], cached: bool) -> Path:
    files = [hf_hub_download(PIPER_REPOSITORY, stem + s, local_files_only=cached) for s in suffixes]
    return Path(files[-1])


def _voices(model: Model, _: Settings) -> tuple[str, ...]:
    file = _find(model.name, ".onnx.json")
    speakers = read_config(file.parent, file.name).get("speaker_id_map")
    return tuple(speakers or [Path(file.stem).stem])


def _languages(model: Model) -> tuple[str, ...]:
    if not _piper_file(model.path) and (name := PIPER_NAME.fullmatch(model.name)):
        return (name[2],)
    file = _find(model.name, ".onnx.json")
    config = read_config(file.parent, file.name)
    codes = (config.get("language", {}).get("family"), config.get("espeak", {}).get("voice"))
    return tuple(filter(None, (language_code(code.split("-")[0]) for code in codes if code)))[:1]


def _is_piper(model: Model) -> bool:
    is_named = model.path.suffix == ".onnx" or PIPER_NAME.fullmatch(model.name)
    return bool(is_named or _piper_file(model.path))


def _load(request: LoadRequest) -> Synthesizer:
    from speechkit.models.piper.synthesizer import Piper

    return Piper(find_piper_voice(request.model.name), *_languages(request.model))


ON_ONNX = Backend(
    "piper",
    "piper",
    "tts",
    _is_piper,
    _load,
    modules=("piper",),
    extra="cpu",
    voices=_voices,
    languages=_languages,
)
