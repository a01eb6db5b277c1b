import filecmp
import json
import os
import subprocess
import sys
from pathlib import Path

import ctranslate2
import pytest
import torch
from ctranslate2.converters.transformers import TransformersConverter, WhisperLoader
from huggingface_hub import snapshot_download
from safetensors.torch import save_file
from transformers import WhisperConfig, WhisperForConditionalGeneration

from speechkit.core.errors import SetupError
from speechkit.models.whisper.on_ctranslate2.convert import converted

TOKENS = [f"t{index}" for index in range(40)]
SAFETENSORS, PICKLE = "model.safetensors", "pytorch_model.bin"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/speechkit/ctranslate2"


@pytest.fixture
def folder(tmp_path):
    save(small_whisper(), tmp_path / "model")
    return tmp_path / "model"


def small_whisper(tied=True, dtype=torch.float32):
    torch.manual_seed(len(str(dtype)))
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 24}
    config = WhisperConfig(
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()},
        **{f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")},
        vocab_size=len(TOKENS),
        d_model=16,
        tie_word_embeddings=tied,
    )
    model = WhisperForConditionalGeneration(config)
    for parameter in model.parameters():
        parameter.data.normal_()  # Biases start as zeros, which would hide a mix-up.
    return model.to(dtype)


def save(model, folder, name=SAFETENSORS, shards=1, without=None):
    model.config.save_pretrained(folder)
    state = model.state_dict()
    state.pop(without, None)

    def write(tensors, path):
        if name == PICKLE:
            torch.save(tensors, path)
        else:
            save_file({key: tensor.clone() for key, tensor in tensors.items()}, path)

    if shards == 1:
        write(state, folder / name)
        return
    places = {key: f"{index % shards}-{name}" for index, key in enumerate(state)}
    for shard in set(places.values()):
        write({key: state[key] for key in state if places[key] == shard}, folder / shard)
    (folder / f"{name}.index.json").write_text(json.dumps({"weight_map": places}))


def official(model, folder):
    spec = WhisperLoader().get_model_spec(model.float())
    spec.register_vocabulary(TOKENS)
    spec.validate()
    spec.optimize("int8")
    spec.save(str(folder))
    return (folder / "model.bin").read_bytes()


def convert(folder):
    return converted(folder, TOKENS, [5, 4])


def read(folder, name="config.json"):
    return json.loads((folder / name).read_text())


def edit(path, **changes):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


@pytest.mark.slow
def test_whisper_tiny_equals_the_official_conversion(tmp_path):
    try:
        source = snapshot_download(
            "openai/whisper-tiny", allow_patterns=["*.json", "model*.safetensors"]
        )
    except OSError:
        pytest.skip("openai/whisper-tiny cannot be fetched")
    theirs = tmp_path / "official"
    TransformersConverter(source).convert(str(theirs), quantization="int8")
    ours = converted(Path(source), read(theirs, "vocabulary.json"), read(theirs)["lang_ids"])
    assert filecmp.cmp(ours / "model.bin", theirs / "model.bin", shallow=False)
    assert read(ours).items() <= read(theirs).items()
    assert ctranslate2.models.Whisper(str(ours)).is_multilingual


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", [SAFETENSORS, PICKLE])
@pytest.mark.parametrize(("shards", "tied"), [(1, True), (3, False)])
def test_every_layout_equals_the_official_conversion(tmp_path, dtype, name, shards, tied):
    model = small_whisper(tied, dtype)
    save(model, tmp_path / "model", name, shards)
    assert (convert(tmp_path / "model") / "model.bin").read_bytes() == official(model, tmp_path)


@pytest.mark.parametrize("without", ["proj_out.weight", "model.decoder.embed_tokens.weight"])
def test_either_tied_tensor_is_enough(folder, tmp_path, without):
    model = small_whisper()
    save(model, folder, without=without)
    assert (convert(folder) / "model.bin").read_bytes() == official(model, tmp_path)


def test_pickled_views_of_a_larger_storage(tmp_path):
    model = small_whisper()
    model.model.encoder.layers[0].fc1.weight.data = torch.randn(20, 30)[2:18, 3:27].T
    save(model, tmp_path / "model", PICKLE)
    assert (convert(tmp_path / "model") / "model.bin").read_bytes() == official(model, tmp_path)


@pytest.mark.parametrize(
    ("generation", "heads", "suppressed"),
    [
        (None, [[1, 0], [1, 1]], [7]),
        ({"suppress_tokens": None}, [[1, 0], [1, 1]], [7]),
        ({"alignment_heads": [[0, 1], [1, 2], [9, 0]], "suppress_tokens": [8]}, [[0, 1]], [8]),
        ({"alignment_heads": [[9, 0]], "suppress_tokens": []}, [[1, 0], [1, 1]], []),
    ],
)
def test_missing_old_and_distilled_generation_configs(folder, generation, heads, suppressed):
    edit(folder / "config.json", suppress_tokens=[7])
    if generation:
        edit(folder / "generation_config.json", **generation)
    config = read(convert(folder))
    assert (config["alignment_heads"], config["suppress_ids"]) == (heads, suppressed)
    assert config["lang_ids"] == [4, 5]


def test_converts_once_until_something_changes(folder):
    first = convert(folder)
    (first / "model.bin").write_text("kept")
    assert (convert(folder) / "model.bin").read_text() == "kept"
    seen = {first, converted(folder, TOKENS[::-1], [5, 4]), converted(folder, TOKENS, [4])}
    edit(folder / "generation_config.json", suppress_tokens=[3])
    seen.add(convert(folder))
    save(small_whisper(dtype=torch.float16).float(), folder)
    assert len(seen | {convert(folder)}) == 5


@pytest.mark.parametrize("name", [SAFETENSORS, PICKLE])
def test_two_processes_without_torch_share_one_conversion(folder, tmp_path, cache, name):
    script = f"""
import logging, pathlib, sys
sys.modules["torch"] = sys.modules["transformers"] = None
logging.basicConfig(level="INFO", stream=sys.stdout)
import ctranslate2
from speechkit.models.whisper.on_ctranslate2.convert import converted
ctranslate2.models.Whisper(str(converted(pathlib.Path(sys.argv[1]), {TOKENS}, [4])))
"""
    (folder / SAFETENSORS).unlink()
    model = small_whisper(dtype=torch.bfloat16)
    save(model, folder, name)
    command = [sys.executable, "-c", script, folder]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    output = "".join(process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    assert output.count("Converting") == 1
    (result,) = cache.glob("*/model.bin")
    assert result.read_bytes() == official(model, tmp_path)


def test_a_failed_write_leaves_nothing_behind(folder, cache, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(SetupError, match="No space left"):
        convert(folder)
    assert not list(cache.glob("*/*"))


def test_a_pickle_cannot_run_code(folder, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (folder / SAFETENSORS).unlink()
    torch.save({"weight": MakesFolder()}, folder / PICKLE)
    with pytest.raises(SetupError, match="mkdir"):
        convert(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", [SAFETENSORS, PICKLE])
def test_a_file_cut_short_is_named(tmp_path, name):
    save(small_whisper(tied=False), tmp_path, name)
    os.truncate(tmp_path / name, (tmp_path / name).stat().st_size - 100)
    with pytest.raises(SetupError, match=f"{name}: it is cut short"):
        convert(tmp_path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / SAFETENSORS).unlink(), "no model.safetensors"),
        (lambda f: (f / SAFETENSORS).write_text("version https://git-lfs"), "LFS pointer"),
        (lambda f: save(small_whisper(dtype=torch.float64), f), "it holds F64, not float32"),
        (lambda f: (f / "config.json").write_text("{}"), "not a Whisper checkpoint"),
        (lambda f: (f / "config.json").write_text("{"), "config.json is not a JSON object"),
        (lambda f: edit(f / "config.json", activation_function="relu"), "relu"),
        (lambda f: edit(f / "config.json", decoder_layers=3), "no tensor 'decoder.layers.2"),
        (lambda f: save(small_whisper(tied=False), f, without="proj_out.weight"), "proj_out"),
    ],
)
def test_a_broken_checkpoint_says_why(folder, damage, message):
    damage(folder)
    with pytest.raises(SetupError, match=message):
        convert(folder)


def test_the_vocabulary_must_fit_the_weights(folder):
    with pytest.raises(SetupError, match="39 tokens"):
        converted(folder, TOKENS[1:], [4])
