"""GGUFs for tests and benchmarks, from a checkpoint that orpheus.py wrote.

    python -m scripts.test_models.gguf TINY OUT.gguf [--true-shape]

It is that checkpoint in float32. With --true-shape it has only its tokenizer: the weights are
random, of Orpheus 3B's shape, and quantized as Q4_K_M is.
"""

import argparse
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

from scripts.benchmarks.common import TRUE_SHAPE
from speechkit.models.checkpoints.files import read_config
from speechkit.models.orpheus.sizes import layer_matrices
from speechkit.models.orpheus.vocabulary import BEGIN_OF_TEXT, END_OF_TEXT

Config: TypeAlias = dict[str, Any]
Tensor: TypeAlias = tuple[str, NDArray[Any], Type]
"""Under its name in a checkpoint."""

FIRST_CUSTOM_TOKEN = 128256


def write_float32(tiny: Path, path: Path, changes: Mapping[str, Any] | None = None) -> None:
    """`changes` replaces values of the file's metadata, to make a faulty one."""
    config = read_config(tiny)
    _write(path, tiny, config, _checkpoint_tensors(tiny, config), changes or {})


def write_q4_k_m(
    tiny: Path, path: Path, shape: Mapping[str, int] = TRUE_SHAPE, tokenizer: Path | None = None
) -> None:
    """The vocabulary of a real tokenizer.json may take the place of the tiny one's filler."""
    config, changes = read_config(tiny) | dict(shape), {}
    if tokenizer is not None:
        tokens, real = _tokens(tiny / "tokenizer.json"), _tokens(tokenizer)
        text = list(dict.fromkeys([*tokens[:256], *real]))
        changes = {
            "tokenizer.ggml.tokens": text + tokens[len(text) :],
            "tokenizer.ggml.merges": json.loads(tokenizer.read_bytes())["model"]["merges"],
        }
    _write(path, tiny, config, _random_tensors(config), changes)


def _tokens(tokenizer: Path) -> list[str]:
    vocabulary = json.loads(tokenizer.read_bytes())["model"]["vocab"]
    return sorted(vocabulary, key=vocabulary.get)


def _checkpoint_tensors(tiny: Path, config: Config) -> Iterator[Tensor]:
    from safetensors.torch import load_file

    for name, stored in load_file(tiny / "model.safetensors").items():
        weight = stored.float().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # RoPE pairs a head's two halves in transformers, and its neighbours in llama.cpp.
            halves = weight.reshape(-1, 2, config["head_dim"] // 2, weight.shape[1])
            weight = halves.swapaxes(1, 2).reshape(weight.shape)
        yield name, weight, Type.F32


def _random_tensors(config: Config) -> Iterator[Tensor]:
    random, width = np.random.default_rng(0), config["hidden_size"]

    def blocks(name: str, shape: tuple[int, int], kind: Type) -> Tensor:
        weights, size = gguf.GGML_QUANT_SIZES[kind]
        data = random.integers(0, 256, (shape[0], shape[1] // weights, size), np.uint8)
        # A block's scales are in float16, and must be small and finite.
        where, scales = (
            (slice(4), [1e-4, 7.5e-4]) if kind == Type.Q4_K else (slice(-2, None), [1e-5])
        )
        data[..., where] = np.array(scales, np.float16).view(np.uint8)
        return f"model.{name}.weight", data.reshape(shape[0], -1), kind

    yield blocks("embed_tokens", (config["vocab_size"], width), Type.Q6_K)
    norms = ["norm"]
    for layer in range(config["num_hidden_layers"]):
        norms += [f"layers.{layer}.{at}_layernorm" for at in ("input", "post_attention")]
        for name, shape in layer_matrices(config).items():
            has_more_bits = layer % 2 and name.endswith(("v_proj", "down_proj"))
            yield blocks(f"layers.{layer}.{name}", shape, Type.Q6_K if has_more_bits else Type.Q4_K)
    yield from ((f"model.{name}.weight", np.ones(width, np.float32), Type.F32) for name in norms)


def _rope_divisors(config: Config) -> NDArray[np.float32]:
    """Llama 3's scaling of each RoPE frequency."""
    scaling, size = config["rope_scaling"], config["head_dim"]
    wavelengths = 2 * math.pi * config["rope_theta"] ** (np.arange(0, size, 2) / size)
    turns = scaling["original_max_position_embeddings"] / wavelengths
    limits = scaling["low_freq_factor"], scaling["high_freq_factor"]
    return np.asarray(1 / np.interp(turns, limits, (1 / scaling["factor"], 1)), np.float32)


def _metadata(tiny: Path, config: Config) -> Config:
    tokens = _tokens(tiny / "tokenizer.json")
    kinds = np.full(len(tokens), gguf.TokenType.NORMAL)
    kinds[BEGIN_OF_TEXT:] = gguf.TokenType.CONTROL
    kinds[FIRST_CUSTOM_TOKEN:] = gguf.TokenType.USER_DEFINED
    return {
        "llama.vocab_size": config["vocab_size"],
        "llama.context_length": config["max_position_embeddings"],
        "llama.embedding_length": config["hidden_size"],
        "llama.feed_forward_length": config["intermediate_size"],
        "llama.block_count": config["num_hidden_layers"],
        "llama.attention.head_count": config["num_attention_heads"],
        "llama.attention.head_count_kv": config["num_key_value_heads"],
        "llama.attention.layer_norm_rms_epsilon": config["rms_norm_eps"],
        "llama.rope.dimension_count": config["head_dim"],
        "llama.rope.freq_base": config["rope_theta"],
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "llama-bpe",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": kinds.tolist(),
        "tokenizer.ggml.merges": ["<pad_256> <pad_257>"],  # llama.cpp wants at least one.
        "tokenizer.ggml.bos_token_id": BEGIN_OF_TEXT,
        "tokenizer.ggml.eos_token_id": END_OF_TEXT,
    }


def _write(
    path: Path, tiny: Path, config: Config, tensors: Iterable[Tensor], changes: Mapping[str, Any]
) -> None:
    metadata = {"general.architecture": "llama"} | _metadata(tiny, config) | dict(changes)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with closing(gguf.GGUFWriter(path, metadata.pop("general.architecture"))) as writer:
        for key, value in metadata.items():
            kind = gguf.GGUFValueType.get_type(value)
            writer.add_key_value(
                key, value, gguf.GGUFValueType.UINT32 if type(value) is int else kind
            )
        writer.add_tensor("rope_freqs.weight", _rope_divisors(config))
        for name, data, raw_type in tensors:
            writer.add_tensor(str(names.get_name(name, [".weight"])), data, raw_dtype=raw_type)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiny", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--true-shape", action="store_true")
    given = parser.parse_args()
    (write_q4_k_m if given.true_shape else write_float32)(given.tiny, given.out)


if __name__ == "__main__":
    main()
