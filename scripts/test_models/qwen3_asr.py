"""Tiny Qwen3-ASR checkpoint, in the published layout (no training, no download).

    python scripts/test_models/qwen3_asr.py OUT

It writes `language NAME<asr_text>`, unless the prompt has that already, then one token of each
group in WORDS, and stops. Hand-set weights keep that order, and make it name English, or Spanish
for speech that has nothing in SPANISH_GAP_HZ. Random ones choose the token within each group, from
the audio and the whole prompt.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

from speechkit.models.checkpoints.byte_level import BYTES_BY_SYMBOL

WIDTH, HEADS, HEAD_SIZE, LAYERS, MELS, CHANNELS, VOCABULARY = 128, 4, 32, 2, 128, 8, 512
ORDER_DIMS = 16
"""These say which group a token is in. No layer writes to them, but for the last two."""
GAP_DIM, MEAN_GAP_DIM = ORDER_DIMS - 1, ORDER_DIMS - 2
SPANISH_GAP_HZ = (3900, 5100)

LANGUAGES = ("English", "Spanish", "French", "Chinese")
SYLLABLES = [(consonant + vowel).encode() for consonant in "bdkm" for vowel in "aeio"]
LETTER = "ẹ".encode()
WORDS = [
    [s.title() for s in SYLLABLES],
    *([b" " + s + end for s in SYLLABLES] for end in (b"l", b"n", b"r", b"s", b"t")),
    [b" " + s + LETTER[:2] for s in SYLLABLES],  # One letter spans these two groups.
    [LETTER[2:] + s + b"." for s in SYLLABLES],
]
END, TEXT_TAG = "<|im_end|>", "<asr_text>"
AUDIO_TOKENS = {
    "audio_bos_token": "<|audio_start|>",
    "audio_token": "<|audio_pad|>",
    "audio_eos_token": "<|audio_end|>",
}


def spell(data: bytes) -> str:
    symbols = {byte: symbol for symbol, byte in BYTES_BY_SYMBOL.items()}
    return "".join(symbols[byte] for byte in data)


GROUPS = [
    [spell(b"\n")],
    ["language"],
    [spell(f" {name}".encode()) for name in LANGUAGES],
    [TEXT_TAG],
    *([*map(spell, group)] for group in WORDS),
    [END],
]


def make_tokenizer() -> Tokenizer:
    """A prompt has one token for each byte, but its header has the tokens that the model writes."""
    header = [*GROUPS[1], *GROUPS[2]]
    merges = dict.fromkeys((word[:n], word[n]) for word in header for n in range(1, len(word)))
    written = [name for group in GROUPS for name in group if name not in (END, TEXT_TAG)]
    names = dict.fromkeys([*sorted(BYTES_BY_SYMBOL), *map("".join, merges), *written])
    tokenizer = Tokenizer(models.BPE({name: n for n, name in enumerate(names)}, [*merges]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", END, *AUDIO_TOKENS.values()])
    tokenizer.add_tokens([AddedToken(TEXT_TAG, special=False)])
    return tokenizer


def make_weights(ids: dict[str, int]) -> dict[str, NDArray[np.float32]]:
    random = np.random.default_rng(0)
    weights: dict[str, NDArray[np.float64]] = {}

    def matrix(name: str, *shape: int, gain: float = 1, bias: bool = False) -> NDArray[np.float64]:
        weights[f"{name}.weight"] = random.normal(0, gain / np.prod(shape[1:]) ** 0.5, shape)
        if bias:
            weights[f"{name}.bias"] = np.zeros(shape[0])
        return weights[f"{name}.weight"]

    def norm(name: str, size: int = WIDTH, gain: float = 1, bias: bool = False) -> None:
        weights[f"{name}.weight"] = np.full(size, gain, float)
        if bias:
            weights[f"{name}.bias"] = np.zeros(size)

    for number, inputs in enumerate((1, CHANNELS, CHANNELS), 1):
        matrix(f"audio_tower.conv2d{number}", CHANNELS, inputs, 3, 3, gain=3, bias=True)
    matrix("audio_tower.conv_out", WIDTH, CHANNELS * MELS // 8)
    for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
        matrix(f"audio_tower.layers.0.self_attn.{name}", WIDTH, WIDTH, bias=True)
    for name in ("layers.0.fc1", "layers.0.fc2", "proj1", "proj2"):
        matrix(f"audio_tower.{name}", WIDTH, WIDTH, bias=True)
    for name in ("layers.0.self_attn_layer_norm", "layers.0.final_layer_norm", "ln_post"):
        norm(f"audio_tower.{name}", bias=True)

    for layer in (f"model.layers.{number}" for number in range(LAYERS)):
        for name in ("q_proj", "k_proj", "v_proj"):
            matrix(f"{layer}.self_attn.{name}", WIDTH, WIDTH)
        for name in ("gate_proj", "up_proj"):
            matrix(f"{layer}.mlp.{name}", WIDTH, WIDTH)
        matrix(f"{layer}.self_attn.o_proj", WIDTH, WIDTH, gain=4)[:ORDER_DIMS] = 0
        matrix(f"{layer}.mlp.down_proj", WIDTH, WIDTH)[:ORDER_DIMS] = 0
        for name in ("q_norm", "k_norm"):
            norm(f"{layer}.self_attn.{name}", HEAD_SIZE, gain=1.5)
        for name in ("input_layernorm", "post_attention_layernorm"):
            norm(f"{layer}.{name}")
    norm("model.norm")

    embedding = matrix("model.embed_tokens", VOCABULARY, WIDTH, gain=WIDTH**0.5)
    head = matrix("lm_head", VOCABULARY, WIDTH, gain=2)
    embedding[:, :ORDER_DIMS] = head[:, :ORDER_DIMS] = 0
    for dim, group in enumerate(GROUPS[:-1]):
        embedding[[ids[name] for name in group], dim] = 4
        head[[ids[name] for name in GROUPS[dim + 1]], dim] = 50
    english, spanish = (ids[name] for name in GROUPS[2][:2])
    head[[english, spanish], MEAN_GAP_DIM] = -8, 8
    hear_the_gap(weights)
    return {f"thinker.{name}": tensor.astype(np.float32) for name, tensor in weights.items()}


def hear_the_gap(weights: dict[str, NDArray[np.float64]]) -> None:
    """Carries the level at 6.6 kHz less that at 4.5 kHz to GAP_DIM, and averages it over time."""
    tower = {name.removeprefix("audio_tower."): tensor for name, tensor in weights.items()}
    lift = 5  # GELU passes a value this high unchanged.
    still = WIDTH // 2 - 1  # The position's slowest sine, which stays near 0.
    for kernel in (tower[f"conv2d{number}.weight"] for number in (1, 2, 3)):
        kernel[0] = 0
        kernel[0, 0, 1, 1] = 1
    for name in ("conv2d2", "conv2d3"):
        tower[f"{name}.weight"][1:, 0] = 0
    tower["conv2d1.bias"][0] = lift
    bands = tower["conv_out.weight"]
    bands[still] = bands[:, : MELS // 8] = 0
    bands[still, [13, 15]] = -20.4, 20
    for name in ("self_attn.out_proj", "fc2"):
        tower[f"layers.0.{name}.weight"][still] = 0
    first, second = tower["proj1.weight"], tower["proj2.weight"]
    first[0] = second[:ORDER_DIMS] = second[:, 0] = 0
    first[0, still] = second[GAP_DIM, 0] = 1
    tower["proj1.bias"][0], tower["proj2.bias"][GAP_DIM] = 3 * lift, -3 * lift
    queries, values, out = (weights[f"model.layers.0.self_attn.{n}_proj.weight"] for n in "qvo")
    queries[:HEAD_SIZE] = values[0] = out[:, 0] = 0  # With no query, a head takes the mean.
    values[0, GAP_DIM] = out[MEAN_GAP_DIM, 0] = 2


def make_config(ids: dict[str, int]) -> dict[str, object]:
    audio = {
        "num_mel_bins": MELS,
        "d_model": WIDTH,
        "encoder_layers": 1,
        "encoder_attention_heads": HEADS,
        "encoder_ffn_dim": WIDTH,
        "downsample_hidden_size": CHANNELS,
        "output_dim": WIDTH,
        "n_window": 50,
        "n_window_infer": 800,
    }
    text = {
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": HEADS,
        "head_dim": HEAD_SIZE,
        "max_position_embeddings": 65536,
        "rope_theta": 1_000_000,
        "rope_scaling": {
            "rope_type": "default",
            "mrope_interleaved": True,
            "mrope_section": [6, 5, 5],
        },
    }
    return {
        "architectures": ["Qwen3ASRForConditionalGeneration"],
        "model_type": "qwen3_asr",
        "support_languages": LANGUAGES,
        "thinker_config": {
            "audio_config": audio,
            "text_config": text,
            "audio_token_id": ids[AUDIO_TOKENS["audio_token"]],
            "audio_start_token_id": ids[AUDIO_TOKENS["audio_bos_token"]],
            "audio_end_token_id": ids[AUDIO_TOKENS["audio_eos_token"]],
        },
    }


def write_qwen3_asr(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = make_tokenizer()
    tokenizer.save(str(folder / "tokenizer.json"))
    tokenizer.model.save(str(folder))
    ids = tokenizer.get_vocab()
    save_file(make_weights(ids), folder / "model.safetensors", {"format": "pt"})
    files = {
        "config.json": make_config(ids),
        "generation_config.json": {"eos_token_id": ids[END], "top_k": 6},
        "preprocessor_config.json": {
            "feature_extractor_type": "WhisperFeatureExtractor",
            "processor_class": "Qwen3ASRProcessor",
            "feature_size": MELS,
            "chunk_length": 30,
            "return_attention_mask": True,
        },
        "tokenizer_config.json": {
            "tokenizer_class": "Qwen2Tokenizer",
            "eos_token": END,
            "pad_token": "<|endoftext|>",
            "extra_special_tokens": AUDIO_TOKENS,
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    write_qwen3_asr(parser.parse_args().out)
