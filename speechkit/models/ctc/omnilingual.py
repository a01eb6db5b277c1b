"""Meta's Omnilingual CTC as sherpa-onnx exports it: a graph from samples to logits, and tokens."""

from functools import partial

from speechkit.audio.levels import standardized
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.models.checkpoints.files import card_languages, find_folder
from speechkit.models.checkpoints.source import Model
from speechkit.models.ctc.checkpoint import LanguageHead
from speechkit.models.ctc.languages import OMNILINGUAL_LANGUAGES
from speechkit.models.ctc.on_onnx import OnnxNetwork
from speechkit.models.ctc.recognizer import CtcModel
from speechkit.models.ctc.vocabulary import CtcVocabulary

TOKENS_FILE = "tokens.txt"
EXPORT_FILES = (("model.onnx", "model.weights"), ("model.int8.onnx",))
"""Each graph, and the file that holds its weights if they pass 2 GB. The exact one comes first."""
FRAME_SAMPLES = 320
VARIANCE_FLOOR = 1e-5


def is_export(model: Model) -> bool:
    """sherpa-onnx gives other models the same files, so the tokens decide."""
    if model.config or TOKENS_FILE not in model.file_names or not _graph_files(model):
        return False
    return _vocabulary(model).is_omnilingual


def export_languages(model: Model) -> tuple[str, ...]:
    return card_languages(find_folder(model.name, ["README.md"])) or OMNILINGUAL_LANGUAGES


def load_export(model: Model, takes_lead_in: bool) -> CtcModel:
    head, files = LanguageHead(_vocabulary(model), {}), _graph_files(model)
    network = OnnxNetwork(find_folder(model.name, files) / files[0])
    if network.outputs:
        head.vocabulary.check_fit(network.outputs, f"{model.name}'s {TOKENS_FILE}", files[0])
    return CtcModel(
        network,
        partial(standardized, floor=VARIANCE_FLOOR),
        RECOGNITION_RATE,
        FRAME_SAMPLES,
        export_languages(model),
        is_language_specific=False,
        read_head=lambda _: head,
        takes_lead_in=takes_lead_in,
    )


def _graph_files(model: Model) -> tuple[str, ...]:
    return next((files for files in EXPORT_FILES if files[0] in model.file_names), ())


def _vocabulary(model: Model) -> CtcVocabulary:
    return CtcVocabulary.from_lines(find_folder(model.name, [TOKENS_FILE]) / TOKENS_FILE)
