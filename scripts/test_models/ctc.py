"""Writes tiny CTC models with random weights, by transformers' own `save_pretrained`.

python -m scripts.test_models.ctc OUT [KIND...]
"""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
CONVOLUTIONS = {"conv_dim": [32] * 7, "num_conv_pos_embeddings": 16}
LARGE = CONVOLUTIONS | {
    "feat_extract_norm": "layer",
    "do_stable_layer_norm": True,
    "conv_bias": True,
}
KINDS: dict[str, tuple[str, dict[str, Any]]] = {
    "wav2vec2": ("wav2vec2", CONVOLUTIONS),
    "xls-r": (
        "wav2vec2",
        LARGE | {"add_adapter": True, "num_adapter_layers": 1, "output_hidden_size": 48},
    ),
    "mms": ("wav2vec2", LARGE | {"adapter_attn_dim": 8}),
    "bert": ("wav2vec2-bert", {"add_adapter": True, "use_intermediate_ffn_before_adapter": True}),
    "bert-plain": ("wav2vec2-bert", {}),
    "hubert": ("hubert", CONVOLUTIONS | {"feat_proj_layer_norm": False}),
    "unispeech": ("unispeech", CONVOLUTIONS | {"num_conv_pos_embeddings": 15}),
    "unispeech-sat": ("unispeech-sat", LARGE),
    "wavlm": ("wavlm", CONVOLUTIONS),
    "data2vec": ("data2vec-audio", CONVOLUTIONS | {"num_conv_pos_embeddings": 2}),
    "conformer": ("wav2vec2-conformer", CONVOLUTIONS),
    "sew": ("sew", {"num_conv_pos_embeddings": 16}),
    "sew-d": ("sew-d", {"num_conv_pos_embeddings": 16}),
}
YORUBA = "abdefgijklmnorstuwy\u0323\u0300\u0301"
ALPHABETS = {
    "eng": "thequickbrown",
    "yor": YORUBA,
    "hau": "ɓɗƙƴa",
    "ibo": "ịụṅ",
    "pcm": "dey",
    "swh": "zvp",
}
"""The letters of each of MMS's adapters. The first is the one among the model's own weights."""
OMNILINGUAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", " ", *map(chr, range(0x4E00, 0x4E00 + 9800))]


def write_ctc(folder: Path, kind: str, alphabets: Mapping[str, str] = ALPHABETS) -> None:
    """Writes one of KINDS, with a vocabulary as the usual fine-tuning recipes make it."""
    model_type, settings = KINDS[kind]
    folder.mkdir(parents=True, exist_ok=True)
    own = next(iter(alphabets)) if kind == "mms" else None
    vocabularies = {name: _vocabulary(letters) for name, letters in alphabets.items()}
    (file := folder / "vocab.json").write_text(
        json.dumps(vocabularies if own else _vocabulary(YORUBA))
    )
    tokenizer = transformers.Wav2Vec2CTCTokenizer(
        file, unk_token="[UNK]", pad_token="[PAD]", target_lang=own
    )
    if model_type == "wav2vec2-bert":
        extractor = transformers.SeamlessM4TFeatureExtractor(padding_value=1)
        transformers.Wav2Vec2BertProcessor(extractor, tokenizer).save_pretrained(folder)
    else:
        extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=kind != "hubert")
        transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(folder)
    torch.manual_seed(0)
    settings = settings | {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    model = _random_model(model_type, settings)
    model.save_pretrained(folder)
    for index, name in enumerate(alphabets if own else ()):
        if name != own:
            model = _random_model(model_type, settings | {"vocab_size": len(vocabularies[name])})
        weights = {key: value.data for key, value in model._get_adapters().items()}
        if index % 2:
            save_file(weights, folder / f"adapter.{name}.safetensors", {"format": "pt"})
        else:
            torch.save(weights, folder / f"adapter.{name}.bin")


def write_sherpa_export(folder: Path, model: Any, tokens: Sequence[str]) -> None:
    """Exports a model with the signature of sherpa-onnx's Omnilingual, and its weights apart."""
    import onnx

    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model,
        (torch.rand(1, 16000),),
        file := folder / "model.onnx",
        dynamo=False,
        opset_version=14,
        input_names=["x"],
        output_names=["logits"],
        dynamic_axes={"x": {0: "N", 1: "num_samples"}, "logits": {0: "N", 1: "num_frames"}},
    )
    onnx.save(onnx.load(file), file, save_as_external_data=True, location="model.weights")
    lines = (f"{token} {index}\n" for index, token in enumerate(tokens))
    (folder / "tokens.txt").write_text("".join(lines), "utf-8")


def omnilingual_model() -> Any:
    torch.manual_seed(0)
    return _random_model("wav2vec2", LARGE | {"vocab_size": len(OMNILINGUAL_TOKENS)})


def _vocabulary(letters: str) -> dict[str, int]:
    return {token: index for index, token in enumerate([*letters, "|", "[UNK]", "[PAD]"])}


def _random_model(model_type: str, settings: dict[str, Any]) -> Any:
    config = transformers.AutoConfig.for_model(model_type, **SIZES, **settings)
    model = transformers.AutoModelForCTC.from_config(config).eval()
    # Biases start as zeros and norms as ones, which would hide one that is misplaced.
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


if __name__ == "__main__":
    for each in sys.argv[2:] or KINDS:
        write_ctc(Path(sys.argv[1], each), each)
