"""Tiny Orpheus-shaped checkpoint with hand-set weights (no training, no download).

    python scripts/test_models/orpheus.py OUT [--random] [--snac SNAC_OUT]

A real LlamaForCausalLM (vocab 156,940, tied, 2 layers, head size 32, bf16) with a byte
tokenizer. After START_OF_SPEECH it emits valid 7-token frames, then END_OF_SPEECH:

    frames generated = text bytes in the prompt - frames already in the prompt

but at least 1 if the prompt ends in START_OF_SPEECH, and at least 0 if it ends in a frame (m2).

The codes depend on the text, its order and any reference audio. --random: plain HF init.
"""

import argparse
import json
import math
from pathlib import Path

import torch
from snac import SNAC

V, H, HEADS, HD, FF, LAYERS = 156940, 128, 4, 32, 128, 2
BOS, EOT, SOS, EOS, AUDIO = 128000, 128009, 128257, 128258, 128266
# Residual stream: dims 0-6 say which slot of a frame the token fills, then:
D_SOS, D_EOS, D_TEXT, D_OTHER, D_COUNT, D_ONE = range(7, 13)
CODE, NCODE = slice(64, 128), 64  # a random unit vector for each token
BIG = 64.0  # a constant in D_ONE dominates the RMS, so that RMSNorm is nearly the identity
UNIT = BIG / math.sqrt(H)

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "vocab_size": V,
    "hidden_size": H,
    "intermediate_size": FF,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": HEADS,
    "head_dim": HD,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5,
    "max_position_embeddings": 131072,
    "rope_theta": 500000.0,
    "tie_word_embeddings": True,
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": 32.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    },
    "bos_token_id": BOS,
    "eos_token_id": EOT,
    "torch_dtype": "bfloat16",
    "transformers_version": "5.0.0",
}
SNAC_CONFIG = {
    "sampling_rate": 24000,
    "encoder_dim": 48,
    "encoder_rates": [2, 4, 8, 8],
    "decoder_dim": 1024,
    "decoder_rates": [8, 8, 4, 2],
    "attn_window_size": None,
    "codebook_size": 4096,
    "codebook_dim": 8,
    "vq_strides": [4, 2, 1],
    "noise": True,
    "depthwise": True,
}
SHAPES = {
    "self_attn.q": (H, H),
    "self_attn.k": (H, H),
    "self_attn.v": (H, H),
    "self_attn.o": (H, H),
    "mlp.gate": (FF, H),
    "mlp.up": (FF, H),
    "mlp.down": (H, FF),
}


def weights(random: bool) -> dict[str, torch.Tensor]:
    def make(shape: tuple[int, int]) -> torch.Tensor:
        return 0.02 * torch.randn(shape) if random else torch.zeros(shape)

    torch.manual_seed(0)
    emb, final = make((V, H)), torch.ones(H)
    layers = [{name: make(shape) for name, shape in SHAPES.items()} for _ in range(LAYERS)]
    if not random:
        kind = torch.full((V,), D_OTHER)
        kind[:BOS], kind[SOS], kind[EOS] = D_TEXT, D_SOS, D_EOS
        kind[AUDIO : AUDIO + 7 * 4096] = torch.arange(7).repeat_interleave(4096)
        emb[torch.arange(V), kind] = 1
        emb[:, D_ONE] = BIG
        emb[:, CODE] = torch.nn.functional.normalize(torch.randn(V, NCODE), dim=1)
        slow = HD // 2 - 1  # the rotary pair that hardly turns with position
        # Heads 1-3 and half of the MLP mix the context into the code. The gains keep the code's
        # logits (about +-20) far below the margin between slots (96).
        for layer, gain in zip(layers, (1.0, 0.25), strict=True):
            q, k, v, o, gate, up, down = layer.values()
            for w in (q, k, v):
                w[HD:, CODE] = gain * torch.randn(H - HD, NCODE)
            o[CODE, HD:] = 0.04 * torch.randn(NCODE, H - HD)
            for w in (gate, up):
                w[64:, CODE] = 0.3 * torch.randn(64, NCODE)
            down[CODE, 64:] = 0.02 * torch.randn(NCODE, 64)
        q, k, v, o, gate, up, down = layers[0].values()
        q[HD + slow, D_ONE], k[HD + slow, D_TEXT] = 8 / BIG, 8  # head 1 reads only the text
        # Head 0 counts: (frames - text bytes + a little) / (frames + text bytes).
        q[slow, D_ONE] = 8 / BIG
        for dim, value in ((6, 1), (D_TEXT, -1), (D_SOS, 1 / 8)):
            k[slow, dim], v[0, dim] = 8, value
        o[D_COUNT, 0] = 1
        # The MLP steps slot k to slot k+1, and slot 6 to END_OF_SPEECH once the count is > 0.
        for i, (src, dst) in enumerate([(s, (s + 1) % 7) for s in range(7)] + [(D_SOS, 0)]):
            gate[i, src], up[i, D_ONE], down[dst, i] = 16, 1 / BIG, 4 / 16
        gate[8, D_COUNT], up[8, 6], down[D_EOS, 8] = 2**17, 1, 1
        final.zero_()
        final[:D_COUNT], final[CODE] = 32 * UNIT, 16 * UNIT
        final[D_ONE] = -4 * 32 * UNIT / BIG**2  # centres the right slot's logits on 0 (bf16 ties)
    out = {"model.embed_tokens.weight": emb, "model.norm.weight": final}
    for i, layer in enumerate(layers):
        out |= {f"model.layers.{i}.{name}_proj.weight": w for name, w in layer.items()}
        for norm in ("input_layernorm", "post_attention_layernorm"):
            out[f"model.layers.{i}.{norm}.weight"] = torch.full((H,), 1.0 if random else UNIT)
    return {name: w.bfloat16() for name, w in out.items()}


def write_tokenizer(out: Path) -> None:
    from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors

    names = sorted(pre_tokenizers.ByteLevel.alphabet())
    names += [f"<pad_{i}>" for i in range(256, 128256)]
    names += [f"<custom_token_{i}>" for i in range(V - 128256)]
    names[BOS], names[EOT] = "<|begin_of_text|>", "<|eot_id|>"
    tok = Tokenizer(models.BPE({name: i for i, name in enumerate(names)}, []))
    tok.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tok.decoder = decoders.ByteLevel()
    tok.add_special_tokens([names[BOS], names[EOT]])
    tok.add_tokens([AddedToken(name, special=False) for name in names[128256:]])
    tok.post_processor = processors.TemplateProcessing(
        single=f"{names[BOS]} $A", special_tokens=[(names[BOS], BOS)]
    )
    tok.save(str(out / "tokenizer.json"), pretty=False)
    (out / "tokenizer_config.json").write_text(
        json.dumps(
            {
                "tokenizer_class": "PreTrainedTokenizerFast",
                "bos_token": names[BOS],
                "eos_token": names[EOT],
            }
        )
    )


def write_orpheus(folder: Path, random: bool = False) -> None:
    """Write the checkpoint and its tokenizer. With `random` it emits junk."""
    from safetensors.torch import save_file  # Here, so that the codec needs only torch and snac.

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CONFIG, indent=1))
    with torch.random.fork_rng(devices=[]):  # leaves the caller's generator as it was
        save_file(weights(random), folder / "model.safetensors", {"format": "pt"})
    write_tokenizer(folder)


def write_codec(folder: Path, decoder_dim: int = 1024, encoder_dim: int = 48) -> None:
    """Write the real SNAC architecture with seeded random weights.

    A narrower decoder is far quicker, and leaves the encoder's weights as they are.
    """
    config = SNAC_CONFIG | {"decoder_dim": decoder_dim, "encoder_dim": encoder_dim}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        state = SNAC(**config).state_dict()
    for name, w in state.items():  # with default biases the encoder's codes hardly vary
        if name.endswith("bias"):
            w.zero_()
    torch.save(state, folder / "pytorch_model.bin")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--random", action="store_true")
    parser.add_argument("--snac", type=Path)
    args = parser.parse_args()
    write_orpheus(args.out, args.random)
    if args.snac:
        write_codec(args.snac)


if __name__ == "__main__":
    main()
