"""Checkpoints as people save them: each speaks as it was trained, or is refused by name."""

import json
import tracemalloc

import pytest
import torch
from safetensors.torch import load_file, save_file

from speechkit import EndpointHandler, SpeechKit
from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.files import read_config
from speechkit.models.checkpoints.tensor_file import WeightIndex
from speechkit.models.orpheus.checkpoint import EMBEDDING, HEAD, orpheus_view
from speechkit.models.orpheus.prompts import build_prompt
from speechkit.models.whisper.loader import whisper_view
from tests.saved_models import greedy_tokens

pytestmark = pytest.mark.compat

LLAMA3 = {"rope_type": "llama3", "factor": 32.0}
SMALL = {
    "model_type": "llama",
    "vocab_size": 156_940,
    "hidden_size": 4,
    "intermediate_size": 6,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "tie_word_embeddings": True,
    "rope_theta": 500_000.0,
}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: cache)


@pytest.fixture(scope="module")
def prompt(text_encoder):
    return build_prompt(text_encoder("Good day"), None)


def spoken_tokens(folder, settings, **more):
    with SpeechKit(**settings | {"tts_model": folder, "tts_engine": "transformers"}, **more) as kit:
        return list(kit.speak("Good day", voice="none", temperature=0).token_ids)


@pytest.mark.slow
@pytest.mark.parametrize("tuned", [True, False], ids=["tuned", "stock"])
@pytest.mark.parametrize("major", [4, 5])
def test_a_merge_speaks_as_it_was_trained(
    major, tuned, saved_by, merged_model, prompt, orpheus_settings
):
    tokens = spoken_tokens(saved_by(major) / "merged", orpheus_settings, tuned=tuned)
    assert tokens == greedy_tokens(merged_model, prompt)


@pytest.mark.slow
def test_saving_again_changes_no_token_but_another_rope_or_head_would(
    saved_by, tiny_orpheus, merged_model, prompt, orpheus_settings, tmp_path
):
    wanted = spoken_tokens(tiny_orpheus, orpheus_settings)
    for major in (4, 5):
        assert spoken_tokens(saved_by(major) / "plain", orpheus_settings) == wanted
    assert greedy_tokens(merged_model, prompt) != wanted

    for name in ("model.safetensors", "tokenizer.json"):
        (tmp_path / name).symlink_to(tiny_orpheus / name)
    config = read_config(tiny_orpheus) | {"rope_theta": 10_000.0}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert spoken_tokens(tmp_path, orpheus_settings) != wanted


@pytest.mark.slow
def test_both_versions_rope_reaches_the_engine_whole(saved_by, tiny_orpheus):
    for major in (4, 5):
        seen, wanted = (
            read_config(orpheus_view(f)) for f in (saved_by(major) / "plain", tiny_orpheus)
        )
        assert "rope_parameters" not in seen
        assert all(seen[key] == wanted[key] for key in ("rope_theta", "rope_scaling"))


@pytest.fixture(scope="module")
def small_weights():
    from transformers import LlamaConfig, LlamaForCausalLM

    weights = LlamaForCausalLM(LlamaConfig.from_dict(dict(SMALL))).state_dict()
    return {name: tensor for name, tensor in weights.items() if name != HEAD}


@pytest.fixture
def save(small_weights, tiny_orpheus, tmp_path):
    """Writes a small checkpoint with these changes. None takes a tensor or a setting away."""

    def write(tensors=None, file="model.safetensors", **config):
        weights = {
            k: v.clone() for k, v in (small_weights | (tensors or {})).items() if v is not None
        }
        (save_file if file.endswith("safetensors") else torch.save)(weights, tmp_path / file)
        settings = {key: value for key, value in (SMALL | config).items() if value is not None}
        (tmp_path / "config.json").write_text(json.dumps(settings))
        return tmp_path

    (tmp_path / "tokenizer.json").symlink_to(tiny_orpheus / "tokenizer.json")
    return write


def write_index(folder, *shards):
    index = {"weight_map": {f"tensor{n}": shard for n, shard in enumerate(shards)}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


@pytest.mark.parametrize(
    ("config", "scaling"),
    [
        (
            {"rope_parameters": {"rope_type": "default", "rope_theta": 5e5}, "rope_theta": None},
            None,
        ),
        ({"rope_parameters": LLAMA3 | {"rope_theta": 5e5}}, LLAMA3),
        ({"rope_scaling": LLAMA3 | {"rope_theta": 5e5}, "rope_theta": None}, LLAMA3),
        ({"rope_parameters": LLAMA3, "rope_scaling": {"type": "llama3"}}, LLAMA3),
    ],
)
def test_every_spelling_of_rope_becomes_the_older(config, scaling, save):
    seen = read_config(orpheus_view(save(**config)))
    assert (seen["rope_theta"], seen["rope_scaling"]) == (500_000, scaling)


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
def test_the_weights_decide_the_vocabulary_and_the_head(file, save, small_weights):
    embedding = small_weights[EMBEDDING][:-1]
    retrained = torch.cat([embedding[:-1], embedding[-1:] + 1])
    for head, is_tied in ((None, True), (embedding, True), (retrained, False)):
        folder = save({EMBEDDING: embedding, HEAD: head}, file, pad_token_id=156_939)
        seen = read_config(orpheus_view(folder))
        assert (seen["vocab_size"], seen["pad_token_id"]) == (156_939, None)
        assert seen["tie_word_embeddings"] == is_tied
        assert read_config(folder)["vocab_size"] == 156_940


def test_a_clean_folder_is_used_as_it_is(save):
    folder = save({"model.layers.0.self_attn.rotary_emb.inv_freq": torch.ones(1)})
    assert orpheus_view(folder) == folder


def test_stray_files_are_hidden_behind_a_path_that_stays_the_same(save):
    folder = save()
    write_index(folder, "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")
    for name in ("adapter_model.safetensors", "adapter_config.json", "optimizer.safetensors"):
        (folder / name).write_text("{}")
    view = orpheus_view(folder)
    assert {file.name for file in view.iterdir()} == {
        "config.json",
        "model.safetensors",
        "tokenizer.json",
    }
    assert orpheus_view(folder) == view
    changed = orpheus_view(save(vocab_size=156_950, rope_theta=1e6))
    assert read_config(changed)["rope_theta"] == 1e6


def test_a_cache_that_cannot_be_written_is_named(save, monkeypatch):
    folder = save(vocab_size=156_950)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: folder / "config.json")
    with pytest.raises(SetupError, match="XDG_CACHE_HOME"):
        orpheus_view(folder)


UP = "model.layers.1.mlp.up_proj"
MERGE = r"Merge to 16 bits.*merged_16bit"


@pytest.mark.parametrize(
    ("tensors", "config", "message"),
    [
        ({}, {"quantization_config": {"quant_method": "bitsandbytes"}}, f"bitsandbytes.*{MERGE}"),
        ({}, {"quantization_config": {"load_in_8bit": True}}, f"bitsandbytes.*{MERGE}"),
        ({f"{UP}.weight.quant_state.bitsandbytes__nf4": torch.ones(1)}, {}, "bitsandbytes"),
        ({f"{UP}.lora_A.default.weight": torch.ones(1)}, {}, f"not merged.*{MERGE}"),
        ({}, {"quantization": {"bits": 4}, "quantization_config": {"bits": 4}}, "MLX"),
        ({EMBEDDING: torch.ones(128_256, 4)}, {}, "vocabulary of 128,256"),
        ({HEAD: torch.ones(156_939, 4)}, {}, r"lm_head.weight is \[156939, 4\]"),
        ({}, {"tie_word_embeddings": False}, "lack lm_head.weight.*tie_word_embeddings"),
        ({f"{UP}.weight": None}, {}, f"lack {UP}"),
        ({f"{UP}.bias": torch.ones(6)}, {}, f"no place for their {UP}.bias"),
        ({}, {"num_hidden_layers": 1}, "no place for their model.layers.1"),
        ({}, {"num_key_value_heads": 2}, r"k_proj.weight is \[2, 4\], where it implies \[4, 4\]"),
        ({}, {"rope_theta": 1e4, "rope_parameters": {"rope_theta": 5e5}}, "rope_theta twice"),
        ({}, {"vocab_size": "156940"}, 'integer vocab_size, and has "156940"'),
        ({}, {"head_dim": 2.0}, r"integer head_dim, and has 2\.0"),
        ({}, {"hidden_size": None}, "integer hidden_size, and has none"),
    ],
)
def test_what_cannot_be_served_is_refused_before_an_engine_starts(tensors, config, message, save):
    with pytest.raises(SetupError, match=message):
        EndpointHandler(save(tensors, **config), tts_engine="vllm", codec_model="/never/reached")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_that_was_edited_on_windows_reaches_transformers(save, encoding):
    from transformers import AutoConfig

    (file := save() / "config.json").write_text(json.dumps(SMALL), encoding, newline="\r\n")
    assert AutoConfig.from_pretrained(orpheus_view(file.parent)).intermediate_size == 6


def test_other_quantizations_are_left_to_the_engine(save):
    tensors = {f"{UP}.weight": None, f"{UP}.qweight": torch.ones(1)}
    folder = save(tensors, quantization_config={"quant_method": "awq"}, vocab_size=156_950)
    assert read_config(orpheus_view(folder))["vocab_size"] == 156_940


def test_a_quantization_that_is_described_in_a_file_of_its_own_counts_too(save):
    folder = save({f"{UP}.weight": None, f"{UP}.qweight": torch.ones(1)})
    (folder / "quantize_config.json").write_text("{}")
    assert orpheus_view(folder) == folder


def test_an_index_that_is_left_from_an_earlier_save_does_not_hide_bin_weights(save):
    write_index(folder := save(file="pytorch_model.bin"), "model-1.safetensors")
    names = {file.name for file in orpheus_view(folder).iterdir()}
    assert names == {"config.json", "pytorch_model.bin", "tokenizer.json"}
    (folder / "pytorch_model.bin").unlink()
    with pytest.raises(SetupError, match=r"lacks model-1\.safetensors"):
        orpheus_view(folder)


def test_weight_files_that_are_missing_doubled_or_damaged_are_named(save):
    folder = save(file="model-1.safetensors")
    write_index(folder, "model-1.safetensors", "model-2.safetensors")
    with pytest.raises(SetupError, match=r"lacks model-2\.safetensors"):
        orpheus_view(folder)
    write_index(save(), "model-1.safetensors")
    with pytest.raises(SetupError, match="two sets of weights"):
        orpheus_view(folder)
    (folder / "model-1.safetensors").unlink()
    (folder / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(SetupError, match=r"model\.safetensors: .* Git LFS"):
        orpheus_view(folder)


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
def test_a_head_is_compared_with_the_embedding_to_its_last_row(file, tmp_path):
    embedding = torch.linspace(-1, 1, 20_000).to(torch.bfloat16).reshape(-1, 2)
    changed = embedding.clone()
    changed[-1, -1] = 0
    heads = {"copy": embedding.float(), "changed": changed, "quantized": embedding.to(torch.int8)}
    save = save_file if file.endswith("safetensors") else torch.save
    save({"embedding": embedding, **heads}, tmp_path / file)
    weights = WeightIndex(tmp_path)
    differing = [name for name in (*heads, "absent") if weights.differ("embedding", name)]
    assert differing == ["changed", "quantized"]


@pytest.mark.parametrize("file", ["model.safetensors", "pytorch_model.bin"])
def test_a_head_is_compared_in_a_fraction_of_its_own_memory(file, tmp_path):
    embedding = torch.rand(100_000, 64)
    save = save_file if file.endswith("safetensors") else torch.save
    save({"embedding": embedding, "head": embedding.clone()}, tmp_path / file)
    weights = WeightIndex(tmp_path)
    tracemalloc.start()
    try:
        assert not weights.differ("embedding", "head")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < embedding.nbytes / 4


def test_a_head_that_is_a_view_of_another_storage_is_compared_by_its_values(tmp_path):
    embedding = torch.rand(3000, 4)
    heads = {
        "transposed": embedding.T.contiguous().T,
        "offset": torch.cat([torch.zeros(7, 4), embedding])[7:],
        "reshaped": embedding.T.contiguous().reshape(-1, 4),
    }
    torch.save({"embedding": embedding, **heads}, tmp_path / "pytorch_model.bin")
    weights = WeightIndex(tmp_path)
    assert [name for name in heads if weights.differ("embedding", name)] == ["reshaped"]


@pytest.mark.slow
def test_a_whisper_head_that_vllm_would_drop_is_refused(saved_by, tmp_path):
    weights = load_file(saved_by(5) / "whisper/model.safetensors")
    head = weights["model.decoder.embed_tokens.weight"] + 1
    save_file(weights | {"proj_out.weight": head}, tmp_path / "model.safetensors")
    with pytest.raises(SetupError, match="SPEECHKIT_ASR_ENGINE=ctranslate2"):
        whisper_view(tmp_path)
