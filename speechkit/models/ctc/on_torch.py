"""Runs transformers' own CTC models: on a GPU, and on a CPU those that have no ONNX graph."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCTC

from speechkit.core.errors import EngineError, SetupError
from speechkit.core.settings import variable
from speechkit.models.ctc.checkpoint import BERT, HEAD, CtcCheckpoint, LanguageHead, unpadded_rows
from speechkit.models.ctc.decoding import BestPath
from speechkit.models.ctc.recognizer import CtcNetwork

MASKED_TYPES = ("wav2vec2", BERT, "hubert", "wavlm", "unispeech", "unispeech-sat")
"""A mask hides padding from these encoders. The others' convolutions would spread it."""
TRAINING_WEIGHT = "masked_spec_embed"


class TorchNetwork(CtcNetwork):
    """Only the encoder takes a padded batch. The convolutions before and after it take each input
    alone, since group norm would count the padding, and a last frame would reach into it."""

    workers = 1

    def __init__(
        self, checkpoint: CtcCheckpoint, folder: Path, device: str, dtype: str, batch_size: int
    ) -> None:
        self._device, self._dtype = torch.device(device), getattr(torch, dtype)
        model, report = AutoModelForCTC.from_pretrained(
            folder, dtype=self._dtype, output_loading_info=True
        )
        if missing := sorted(n for n in report["missing_keys"] if TRAINING_WEIGHT not in n):
            raise SetupError(f"The checkpoint in {folder} has no tensor '{missing[0]}'.")
        self._model = model.to(self._device).eval().requires_grad_(False)
        self._parameters = dict(model.named_parameters())
        self._base = base = model.base_model
        self._is_bert = checkpoint.is_bert
        self._head: LanguageHead | None = None
        self._is_masked = checkpoint.config["model_type"] in MASKED_TYPES
        self.batch_size = batch_size if self._is_masked else 1
        self._downsampler = None
        if self._is_masked:
            self._downsampler, base.adapter = getattr(base, "adapter", None), None
        # A GPU loads its kernels on first use, which no caller should wait for.
        silence = checkpoint.features(np.zeros(checkpoint.sample_rate, np.float32))
        base(torch.tensor(silence[None], device=self._device, dtype=self._dtype))

    @torch.inference_mode()
    def run(self, features: Sequence[NDArray[np.float32]], head: LanguageHead) -> list[BestPath]:
        paths = []
        for logits in self.logits(features, head):
            best = logits.float().softmax(dim=-1).max(dim=-1)
            paths.append(BestPath(best.indices.cpu().numpy(), best.values.cpu().numpy()))
        if not all(np.isfinite(path.probabilities).all() for path in paths):
            raise EngineError(
                f"The recognizer's numbers overflowed. Set {variable('asr_dtype')}=float32."
            )
        return paths

    @torch.inference_mode()
    def logits(self, features: Sequence[NDArray[np.float32]], head: LanguageHead) -> list[Any]:
        self._take(head)
        inputs = [torch.tensor(each, device=self._device, dtype=self._dtype) for each in features]
        if not self._is_masked:
            return [self._model(each[None]).logits[0] for each in inputs]
        if self._is_bert:
            rows = self._encode_bert(inputs, [*map(unpadded_rows, features)])
        else:
            rows = self._encode(inputs)
        return [getattr(self._model, HEAD)(row) for row in rows]

    def _take(self, head: LanguageHead) -> None:
        if head is not self._head:
            self._head = None  # A failure halfway leaves parts of two languages.
            for name, array in head.weights.items():
                self._parameters[name].data = torch.from_numpy(array).to(self._device, self._dtype)
            self._head = head

    def _encode(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        base = self._base
        if len(inputs) == 1:
            return [self._downsampled(base(inputs[0][None])[0][0])]
        inputs = [base.feature_extractor(each[None])[0].T for each in inputs]
        lengths, padded = [len(each) for each in inputs], pad_sequence(inputs, batch_first=True)
        projected = base.feature_projection(padded)
        projected = projected[0] if isinstance(projected, tuple) else projected
        states = base.encoder(projected, attention_mask=self._mask(padded, lengths))[0]
        return [self._downsampled(row[:end]) for row, end in zip(states, lengths, strict=True)]

    def _encode_bert(self, inputs: list[torch.Tensor], lengths: list[int]) -> list[torch.Tensor]:
        padded = pad_sequence(inputs, batch_first=True)
        masks = self._mask(padded, lengths)
        states = self._base(padded, attention_mask=masks)[0]
        return [
            self._downsampled(row[:end], attention_mask=mask[None, :end])
            for row, mask, end in zip(states, masks, map(len, inputs), strict=True)
        ]

    def _mask(self, padded: torch.Tensor, lengths: list[int]) -> torch.Tensor:
        return (torch.arange(padded.shape[1]) < torch.tensor(lengths)[:, None]).to(self._device)

    def _downsampled(self, row: torch.Tensor, **masks: torch.Tensor) -> torch.Tensor:
        return row if self._downsampler is None else self._downsampler(row[None], **masks)[0]
