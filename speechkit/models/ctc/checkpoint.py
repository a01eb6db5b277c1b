"""A CTC model as transformers saves it: its features, vocabularies, languages and adapters."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.fbank import HOP, POVEY_WINDOW, log_fbank
from speechkit.audio.levels import standardized
from speechkit.core.errors import SetupError
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.models.checkpoints.files import card_languages, find_folder, read_config
from speechkit.models.checkpoints.source import Model
from speechkit.models.checkpoints.tensor_file import StoredTensor, index_tensors
from speechkit.models.ctc.languages import OMNILINGUAL_LANGUAGES, adapter_codes
from speechkit.models.ctc.vocabulary import CtcVocabulary

BERT = "wav2vec2-bert"
MODEL_TYPES = (
    *("wav2vec2", BERT, "hubert", "data2vec-audio", "unispeech", "unispeech-sat"),
    *("wavlm", "wav2vec2-conformer", "sew", "sew-d"),
)
SMALL_FILES = ("*config.json", "vocab.json", "*_tokens*.json", "README.md")
ADAPTER_SUFFIXES = ("safetensors", "bin")
HEAD = "lm_head"
_SPECIAL_TOKENS = ("pad_token", "unk_token", "bos_token", "eos_token")


@dataclass(frozen=True, eq=False)
class LanguageHead:
    """All of a model that belongs to one language."""

    vocabulary: CtcVocabulary
    weights: dict[str, NDArray[np.float32]]
    """An MMS adapter's layers and output layer. It is empty for a model without adapters."""


def is_language_weight(name: str) -> bool:
    return name.startswith(f"{HEAD}.") or ".adapter_layer." in name


def unpadded_rows(features: NDArray[np.float32]) -> int:
    """The rows of w2v-BERT's features before the row of zeros that may pad them."""
    return len(features) - (not features[-1].any())


class CtcCheckpoint:
    """Making one reads only small files, and refuses a model that cannot transcribe."""

    def __init__(self, model: Model) -> None:
        self.model, self.config = model, model.config
        name, kinds = model.name, self.config.get("architectures") or ["ForCTC"]
        if not any(kind.endswith("ForCTC") for kind in kinds):
            raise self.no_head(f"It is a {kinds[0]}")
        self._folder = folder = find_folder(name, SMALL_FILES)
        self._ids = read_config(folder, "vocab.json")
        if not self._ids:
            raise SetupError(
                f"{name} has no vocab.json, so its outputs cannot be read as letters. Save its "
                "processor into the same folder, with processor.save_pretrained."
            )
        self._tokenizer = read_config(folder, "special_tokens_map.json")
        self._tokenizer |= read_config(folder, "tokenizer_config.json")
        if "Phoneme" in (self._tokenizer.get("tokenizer_class") or ""):
            raise SetupError(f"{name} writes phonemes, not words.")
        # transformers 5 saves a processor's feature extractor inside processor_config.json.
        nested = read_config(folder, "processor_config.json").get("feature_extractor")
        self._extractor = nested or read_config(folder, "preprocessor_config.json")
        self.sample_rate: int = self._extractor.get("sampling_rate", RECOGNITION_RATE)
        self.is_bert = self.config["model_type"] == BERT
        self.has_adapters = bool(
            self.config.get("adapter_attn_dim") and self.config.get("do_stable_layer_norm")
        )
        self._is_nested = all(isinstance(each, dict) for each in self._ids.values())
        self._own_name = self._tokenizer.get("target_lang")
        """The language of the adapter and the output layer that are among the model's weights."""
        if self._is_nested and len(self._ids) == 1:
            (self._own_name,) = self._ids

    @cached_property
    def adapters(self) -> dict[str, str]:
        """Its own name for each of its languages, by code, if each has a vocabulary."""
        return adapter_codes(self._adapter_names)

    @cached_property
    def _adapter_names(self) -> list[str]:
        if not self._is_nested:
            return []
        names = [n for n in self._ids if n == self._own_name or self._adapter_file(n)]
        if not names:
            raise SetupError(
                f"{self.model.name} has a vocabulary for each language, but no adapter for any, "
                "and no target_lang in tokenizer_config.json."
            )
        return sorted(names, key=lambda name: name != self._own_name)

    @cached_property
    def languages(self) -> tuple[str, ...]:
        """The languages that it was made for. There are none if it does not say."""
        if listed := tuple(self.adapters) or card_languages(self._folder):
            return listed
        is_omnilingual = not self._is_nested and self.vocabulary(None).is_omnilingual
        return OMNILINGUAL_LANGUAGES if is_omnilingual else ()

    @property
    def frame_samples(self) -> int:
        """The samples from one frame of its output to the next."""
        config = self.config
        if self.is_bert:
            samples = HOP * self._extractor.get("stride", 2)
        else:
            samples = math.prod(config["conv_stride"])
        if config.get("add_adapter"):
            samples *= config["adapter_stride"] ** config["num_adapter_layers"]
        return int(samples)

    def features(self, samples: Samples) -> NDArray[np.float32]:
        """The network's input: the samples, or for w2v-BERT, rows of stacked filter banks."""
        if not self.is_bert:
            normalizes = self._extractor.get("do_normalize", True)
            return standardized(samples) if normalizes else samples
        bins, stride = self._extractor.get("num_mel_bins", 80), self._extractor.get("stride", 2)
        banks = standardized(log_fbank(samples, bins, POVEY_WINDOW), ddof=1)
        rows = banks[: len(banks) // stride * stride].reshape(-1, bins * stride)
        # transformers pads an odd last frame into a row, which it masks but still decodes.
        return np.pad(rows, ((0, len(banks) % 2 if stride == 2 else 0), (0, 0)))

    def vocabulary(self, adapter: str | None) -> CtcVocabulary:
        def token(name: str) -> Any:
            value = self._tokenizer.get(name)
            return value.get("content") if isinstance(value, dict) else value

        return CtcVocabulary(
            self._ids[adapter] if adapter else self._ids,
            token("word_delimiter_token") or "|",
            {token(name) for name in _SPECIAL_TOKENS},
            bool(self._tokenizer.get("do_lower_case")),
            # Their ids follow the vocabulary that the tokenizer was saved with, and no other.
            self._added_tokens() if adapter in (None, self._own_name) else None,
        )

    def head(self, code: str | None, trunk: dict[str, StoredTensor]) -> LanguageHead:
        """Reads a language's vocabulary and weights, and downloads its adapter if it must."""
        name = self.adapters[code] if code else next(iter(self._adapter_names), None)
        vocabulary, head_name = self.vocabulary(name), f"its {HEAD}"
        tensors = own = {key: tensor for key, tensor in trunk.items() if is_language_weight(key)}
        # Training again rewrites the model's own weights, and may leave an old adapter file. So
        # they win, unless their size shows that they are another language's.
        misfit = sum(vocabulary.unmatched(_outputs(own))) if name == self._own_name else math.inf
        if misfit and (file := name and self._adapter_file(name)):
            adapter = index_tensors(path := find_folder(self.model.name, [file]) / file)
            _check_fit(path, adapter, own)
            if sum(vocabulary.unmatched(_outputs(adapter))) < misfit:
                tensors, head_name = adapter, file
        part = f"'{name}' in " if name else ""
        vocabulary.check_fit(_outputs(tensors), f"{part}{self.model.name}'s vocab.json", head_name)
        keys = own if self.has_adapters else ()
        return LanguageHead(vocabulary, {k: tensors[k].read().astype(np.float32) for k in keys})

    def no_head(self, evidence: str) -> SetupError:
        return SetupError(
            f"{self.model.name} has no CTC head, so it cannot transcribe. {evidence}. "
            "Use a model that was fine-tuned from it for speech recognition."
        )

    def _added_tokens(self) -> dict[int, str]:
        """As in transformers, added_tokens.json counts only if the tokenizer's config has none."""
        if listed := self._tokenizer.get("added_tokens_decoder"):
            return {int(index): token["content"] for index, token in listed.items()}
        return {i: token for token, i in read_config(self._folder, "added_tokens.json").items()}

    def _adapter_file(self, name: str) -> str | None:
        files = (f"adapter.{name}.{suffix}" for suffix in ADAPTER_SUFFIXES)
        return next((file for file in files if self.has_adapters and file in self._files), None)

    @cached_property
    def _files(self) -> frozenset[str]:
        return frozenset(self.model.file_names)


def _outputs(tensors: dict[str, StoredTensor]) -> int:
    return tensors[f"{HEAD}.weight"].shape[0]


def _check_fit(file: Path, adapter: dict[str, StoredTensor], own: dict[str, StoredTensor]) -> None:
    for name, tensor in own.items():
        free = 1 if name.startswith(HEAD) else 0  # Each language has its own number of letters.
        if name not in adapter or adapter[name].shape[free:] != tensor.shape[free:]:
            raise SetupError(f"{file} does not fit its model: it lacks {name} of that shape.")
