"""Finds and loads a CTC model: with torch on a GPU, and with ONNX Runtime on a CPU."""

from functools import partial

from speechkit.core.protocols import Recognizer
from speechkit.core.settings import Settings
from speechkit.models.backend import Backend, LoadRequest
from speechkit.models.checkpoints.source import Model
from speechkit.models.checkpoints.tensor_file import index_checkpoint
from speechkit.models.ctc.checkpoint import BERT, HEAD, MODEL_TYPES, CtcCheckpoint
from speechkit.models.ctc.omnilingual import export_languages, is_export, load_export
from speechkit.models.ctc.on_onnx import OnnxNetwork, converted, has_graph, weight_bits
from speechkit.models.ctc.recognizer import CtcModel, CtcNetwork, CtcRecognizer
from speechkit.models.device import GIB, device_name, require
from speechkit.models.memory import GpuNeed

GPU_BATCH_SIZE = 8
WORKING_GIB = 1.5
"""The convolutions' weights and a batch's activations, in half precision."""
ADVICE = "Choose a smaller SPEECHKIT_ASR_MODEL, fewer SPEECHKIT_MODELS, or a larger card."


def _is_checkpoint(model: Model) -> bool:
    return model.config.get("model_type") in MODEL_TYPES


def _languages(model: Model) -> tuple[str, ...]:
    return CtcCheckpoint(model).languages if _is_checkpoint(model) else export_languages(model)


def _gpu_need(model: Model, settings: Settings) -> GpuNeed:
    if not _is_checkpoint(model):
        return GpuNeed()
    config = model.config
    width, inner = config["hidden_size"], config["intermediate_size"]
    is_conformer = config["model_type"] in (BERT, "wav2vec2-conformer")
    layer = 8 * width + 4 * inner if is_conformer else 4 * width + 2 * inner
    weights = (config["num_hidden_layers"] * layer + (config.get("vocab_size") or 0)) * width
    in_half = 2 * weights / GIB + WORKING_GIB
    return GpuNeed(fixed=in_half * (2 if settings.asr_dtype == "float32" else 1), advice=ADVICE)


def _load(request: LoadRequest) -> Recognizer:
    is_exact = request.settings.asr_dtype == "float32"
    if not _is_checkpoint(request.model):
        return CtcRecognizer(load_export(request.model, takes_lead_in=not is_exact))
    checkpoint, on_gpu = CtcCheckpoint(request.model), request.gpu_share() is not None
    languages = checkpoint.languages
    if uses_torch := on_gpu or not has_graph(checkpoint.config):
        require("transformers", "transformers")
        require("torch", "transformers")
    tensors = index_checkpoint(folder := request.checkpoint_folder())
    if f"{HEAD}.weight" not in tensors:
        raise checkpoint.no_head(f"Its weights have no {HEAD}")
    network: CtcNetwork
    if uses_torch:
        from speechkit.models.ctc.on_torch import TorchNetwork

        device, batch_size = ("cuda", GPU_BATCH_SIZE) if on_gpu else ("cpu", 1)
        dtype = "float16" if on_gpu and not is_exact else "float32"
        network = TorchNetwork(checkpoint, folder, device, dtype, batch_size)
    else:
        network = OnnxNetwork(converted(checkpoint, tensors, None if is_exact else weight_bits()))
    return CtcRecognizer(
        CtcModel(
            network,
            checkpoint.features,
            checkpoint.sample_rate,
            checkpoint.frame_samples,
            languages,
            is_language_specific=bool(checkpoint.adapters),
            read_head=partial(checkpoint.head, trunk=tensors),
            # The logarithm of silence would skew the mean of w2v-BERT's filter banks.
            takes_lead_in=not (is_exact or checkpoint.is_bert),
        )
    )


CTC = Backend(
    "ctc",
    "ctc",
    "asr",
    lambda model: _is_checkpoint(model) or is_export(model),
    _load,
    device=lambda model, _: device_name() if _is_checkpoint(model) else "CPU",
    gpu_need=_gpu_need,
    languages=_languages,
)
