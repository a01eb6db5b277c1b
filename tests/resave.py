"""Saves checkpoints with transformers' own `save_pretrained`, in the version that is on the path.

python -m tests.resave TINY_ORPHEUS OUT
"""

import json
import sys
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file

from scripts.test_models.orpheus import AUDIO, CODE

MERGED_ROWS = 156_939


def retrained_head(embedding):
    """A head that still writes whole frames, but with other codes."""
    head = embedding.clone()
    head[AUDIO:, CODE] = embedding[AUDIO:, CODE].flip(0)
    return head


def fine_tuned(tiny, **config):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny, dtype="float32", **config)
    model.resize_token_embeddings(MERGED_ROWS)
    model.config.tie_word_embeddings = False
    model.lm_head.weight = torch.nn.Parameter(retrained_head(model.lm_head.weight.data))
    return model.eval()


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def resave(tiny, out):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny)
    transformers.AutoModelForCausalLM.from_pretrained(tiny).save_pretrained(out / "plain")
    tokenizer.save_pretrained(out / "plain")

    # As Unsloth leaves a merge: the base model's config, and the adapter beside the weights.
    fine_tuned(tiny).save_pretrained(merged := out / "merged", max_shard_size="100MB")
    tokenizer.save_pretrained(merged)
    edit(merged / "config.json", vocab_size=MERGED_ROWS + 1, tie_word_embeddings=True)
    save_file({"lora_A.weight": torch.zeros(2)}, merged / "adapter_model.safetensors")
    (merged / "adapter_config.json").write_text("{}")

    for kind in (transformers.WhisperForConditionalGeneration, transformers.WhisperProcessor):
        kind.from_pretrained("openai/whisper-tiny").save_pretrained(out / "whisper")


if __name__ == "__main__":
    resave(*map(Path, sys.argv[1:]))
