"""Checkpoints as people save them, restated so that every engine and version reads them alike.

Engines fill in what they do not understand with defaults, and say nothing. So what cannot be
restated is refused here, by name, before any of them starts.
"""

from pathlib import Path
from typing import Any

from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.cache import view_of
from speechkit.models.checkpoints.files import read_config
from speechkit.models.checkpoints.tensor_file import WeightIndex
from speechkit.models.orpheus.sizes import layer_matrices
from speechkit.models.orpheus.vocabulary import SPEECH_IDS

Config = dict[str, Any]
Shapes = dict[str, tuple[int, ...]]

EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"
QUANTIZATION_FILES = ("hf_quant_config.json", "quant_config.json", "quantize_config.json")
RECOMPUTED = ".rotary_emb."
"""Older checkpoints store these buffers, and every loader skips them."""


def orpheus_view(folder: Path, reads_weights: bool = True) -> Path:
    saved = read_config(folder)
    config, files = _with_older_rope(saved, folder), []
    if reads_weights:
        weights = WeightIndex(folder)
        config, files = _fitted_to(weights, config, folder), weights.files
        if not _is_quantized(config, folder):
            _check_shapes(weights.shapes, config, folder)
    # Some editors add a byte order mark, which transformers cannot read.
    is_as_saved = config == saved and (folder / "config.json").read_bytes().isascii()
    rewritten = {} if is_as_saved else {"config.json": config}
    return view_of(folder, files, rewritten)


def _is_quantized(config: Config, folder: Path) -> bool:
    in_config = config.get("quantization_config") or config.get("compression_config")
    return bool(in_config) or any((folder / name).is_file() for name in QUANTIZATION_FILES)


def _with_older_rope(config: Config, folder: Path) -> Config:
    """`rope_theta` and `rope_scaling`, which both major versions of transformers read."""
    scaling = config.get("rope_scaling") or {}
    if not config.get("rope_parameters") and "rope_theta" not in scaling:
        return config
    spellings = {
        "rope_parameters": config.get("rope_parameters") or {},
        "rope_scaling": scaling,
        "rope_theta": {"rope_theta": config.get("rope_theta")},
    }
    rope: Config = {}
    sources: dict[str, str] = {}
    for source, values in spellings.items():
        for key, value in values.items():
            name = "rope_type" if key == "type" else key
            if value is not None and rope.setdefault(name, value) != value:
                raise SetupError(
                    f"{folder / 'config.json'} gives {name} twice: {rope[name]} under "
                    f"{sources[name]}, and {value} under {source}. "
                    "Keep only the one that the model was trained with."
                )
            sources.setdefault(name, source)
    older = {key: value for key, value in config.items() if key not in spellings}
    older |= {key: rope.pop(key) for key in ("rope_theta", "partial_rotary_factor") if key in rope}
    return older | {"rope_scaling": None if rope.get("rope_type") in (None, "default") else rope}


def _fitted_to(weights: WeightIndex, config: Config, folder: Path) -> Config:
    """The config, with the vocabulary and the head that the weights have."""
    if EMBEDDING not in weights.shapes:
        return config
    rows = weights.shapes[EMBEDDING][0]
    if rows < SPEECH_IDS.stop:
        raise SetupError(
            f"The weights in {folder} have a vocabulary of {rows:,}, and Orpheus's speech tokens "
            f"need {SPEECH_IDS.stop:,}. If this is a merge, check that its base was Orpheus."
        )
    config = config | {"vocab_size": rows}
    if (config.get("pad_token_id") or 0) >= rows:
        config["pad_token_id"] = None
    # A mere copy need take no memory.
    if config.get("tie_word_embeddings") and weights.differ(EMBEDDING, HEAD):
        config["tie_word_embeddings"] = False
    return config


def _check_shapes(stored: Shapes, config: Config, folder: Path) -> None:
    wanted = _llama_shapes(config)
    if config.get("tie_word_embeddings") and HEAD not in stored:
        del wanted[HEAD]
    for name in sorted(wanted.keys() | stored.keys()):
        if name == HEAD and name not in stored:
            fault = f"they lack {HEAD}. If the head is the embedding, set tie_word_embeddings"
        elif name not in stored:
            fault = f"they lack {name}"
        elif name not in wanted and RECOMPUTED not in name:
            fault = f"it has no place for their {name}"
        elif name in wanted and stored[name] != wanted[name]:
            fault = f"their {name} is {list(stored[name])}, where it implies {list(wanted[name])}"
        else:
            continue
        raise SetupError(f"The weights in {folder} do not fit its config.json: {fault}.")


def _llama_shapes(config: Config) -> Shapes:
    width = config["hidden_size"]
    layer: Shapes = {f"{at}_layernorm.weight": (width,) for at in ("input", "post_attention")}
    for name, shape in layer_matrices(config).items():
        layer[f"{name}.weight"] = shape
        if config.get("mlp_bias" if name.startswith("mlp") else "attention_bias"):
            layer[f"{name}.bias"] = shape[:1]
    table = (config["vocab_size"], width)
    return {EMBEDDING: table, HEAD: table, "model.norm.weight": (width,)} | {
        f"model.layers.{number}.{name}": shape
        for number in range(config["num_hidden_layers"])
        for name, shape in layer.items()
    }
