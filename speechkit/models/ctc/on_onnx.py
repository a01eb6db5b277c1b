"""Runs a CTC model on a CPU with ONNX Runtime: our own graph of it, or sherpa-onnx's export."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechkit.core.errors import SetupError, describe
from speechkit.core.onnx_session import open_onnx
from speechkit.models.checkpoints.cache import cached_folder
from speechkit.models.checkpoints.tensor_file import StoredTensor, stamp
from speechkit.models.ctc.checkpoint import BERT, CtcCheckpoint, LanguageHead
from speechkit.models.ctc.decoding import BestPath, best_path
from speechkit.models.ctc.recognizer import CtcNetwork
from speechkit.models.int8_probe import safe_weight_bits

logger = logging.getLogger(__name__)

GRAPH_FILE = "model.onnx"
GRAPH_TYPES = ("wav2vec2", BERT, "hubert", "unispeech", "unispeech-sat")
ACTIVATIONS = ("gelu", "relu", "swish", "silu")
_REVISION = 2
"""Raise it when the graph changes, so that cached ones are made again."""


class OnnxNetwork(CtcNetwork):
    """A batch gains nothing on a CPU, so callers run side by side on the same weights."""

    batch_size, workers = 1, 2

    def __init__(self, file: Path) -> None:
        try:
            self._session = open_onnx(file)
        except Exception as error:  # ONNX Runtime's errors share no class.
            raise SetupError(f"Cannot load {file}: {describe(error)}") from error
        self._input = self._session.get_inputs()[0]
        shape = self._session.get_outputs()[0].shape
        self.outputs = shape[-1] if shape and isinstance(shape[-1], int) else None
        """The number of labels, if the graph states it."""

    def run(self, features: Sequence[NDArray[np.float32]], head: LanguageHead) -> list[BestPath]:
        return [best_path(self.logits(each, head)) for each in features]

    def logits(self, features: NDArray[np.float32], head: LanguageHead) -> NDArray[np.float32]:
        row = features.reshape((1, len(features), -1)[: len(self._input.shape)])
        return np.asarray(self._session.run(None, {self._input.name: row, **head.weights})[0][0])


def has_graph(config: Mapping[str, Any]) -> bool:
    """Whether `converted` can write this model."""
    names = ("hidden_act", "feat_extract_activation", "adapter_act")
    return (
        config["model_type"] in GRAPH_TYPES
        and all(config.get(name, "gelu") in ACTIVATIONS for name in names)
        and config.get("position_embeddings_type", "relative_key") == "relative_key"
        and not config.get("conv_pos_batch_norm")
    )


def converted(
    checkpoint: CtcCheckpoint, tensors: Mapping[str, StoredTensor], bits: int | None
) -> Path:
    """The cached graph, with weights of this many bits, or in float32 with none."""

    def write(folder: Path) -> None:
        from speechkit.models.ctc.graph import write_graph

        logger.info("Converting %s for ONNX Runtime, into %s", checkpoint.model.name, folder.parent)
        write_graph(checkpoint, tensors, bits, folder / GRAPH_FILE)

    stamps = sorted(map(stamp, {tensor.path for tensor in tensors.values()}))
    source = [_REVISION, checkpoint.model.identity, bits]
    return cached_folder("ctc", [source, stamps, checkpoint.config], write, source) / GRAPH_FILE


def weight_bits() -> int:
    def write(folder: Path) -> None:
        from speechkit.models.onnx_graph import write_probe

        write_probe(folder)

    return safe_weight_bits(cached_folder("ctc", [_REVISION, "probe"], write, [_REVISION]))
