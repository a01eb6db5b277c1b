"""Finds and loads a Piper voice."""

import re
from pathlib import Path

from huggingface_hub import hf_hub_download

from speechkit.core.errors import SetupError
from speechkit.core.protocols import Synthesizer
from speechkit.core.speech_abilities import BuiltInVoice, SpeechAbilities
from speechkit.models.backend import Backend, LoadRequest
from speechkit.models.checkpoints.files import hub_errors, read_config
from speechkit.models.checkpoints.source import Model
from speechkit.text.languages import language_code

DEFAULT_PIPER_VOICE = "en_US-ljspeech-medium"
HIDDEN_PIPER_VOICES = ("en_US-john-medium", "en_GB-cori-high")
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


def _abilities(model: Model, *_: object) -> SpeechAbilities:
    file = _find(model.name, ".onnx.json")
    config = read_config(file.parent, file.name)
    speakers = config.get("speaker_id_map") or {Path(file.stem).stem: 0}
    default = config.get("default_speaker_id", 0)
    codes = (config.get("language", {}).get("family"), config.get("espeak", {}).get("voice"))
    languages = filter(None, (language_code(code.split("-")[0]) for code in codes if code))
    return _with_voices(
        sorted(speakers, key=lambda n: speakers[n] != default), next(languages, None)
    )


def _with_voices(names: list[str], language: str | None) -> SpeechAbilities:
    languages = (language,) if language else ()
    voices = tuple(BuiltInVoice(name, languages, name in DEEPER_PIPER_VOICES) for name in names)
    return SpeechAbilities(voices, names[0], is_monolingual=bool(language))


def _is_piper(model: Model) -> bool:
    is_named = model.path.suffix == ".onnx" or PIPER_NAME.fullmatch(model.name)
    return bool(is_named or _piper_file(model.path))


def _load(request: LoadRequest) -> Synthesizer:
    from speechkit.models.piper.synthesizer import Piper

    return Piper(find_piper_voice(request.model.name), _abilities(request.model))


ON_ONNX = Backend(
    "piper",
    "piper",
    "tts",
    _is_piper,
    _load,
    modules=("piper",),
    extra="cpu",
    device=lambda *_: "CPU",
    abilities=_abilities,
    hidden_models={name: _with_voices([name], "en") for name in HIDDEN_PIPER_VOICES},
)
