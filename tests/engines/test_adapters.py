"""Reading, refusing and sizing adapters, and merging one for CTranslate2. No vLLM engine starts."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from speechkit import Settings, SpeechKit
from speechkit.core.errors import SetupError
from speechkit.models.backend import LoadRequest
from speechkit.models.checkpoints.files import SMALL_FILES, find_checkpoint, find_folder
from speechkit.models.checkpoints.source import Model
from speechkit.models.lora import source
from speechkit.models.lora.adapter import GRAPHS_GIB, adapters_gib, read_adapter
from speechkit.models.lora.restate import read_restated, restated
from speechkit.models.orpheus import loader as orpheus
from speechkit.models.vllm.lora import LoraRequests
from speechkit.models.whisper import loader as whisper
from speechkit.models.whisper.on_ctranslate2.tensor_reader import TensorReader
from tests.adapters import WHISPER, base_model, make_adapter
from tests.helpers import ROOT, STORY, wav16, whisper_checkpoint
from tests.resave import edit

pytestmark = pytest.mark.slow

WEIGHTS, CONFIG = "adapter_model.safetensors", "adapter_config.json"
Q = "base_model.model.model.layers.0.self_attn.q_proj"
EMBEDDING = "base_model.model.model.embed_tokens.weight"


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")


@pytest.fixture
def folder(orpheus_adapters, tmp_path):
    return shutil.copytree(orpheus_adapters["ada"].folder, tmp_path / "ada")


def read(folder):
    return read_adapter("ada", str(folder))


def change_tensors(folder, changes):
    tensors = load_file(folder / WEIGHTS) | changes
    save_file({k: v.clone() for k, v in tensors.items() if v is not None}, folder / WEIGHTS)


def test_an_adapter_says_what_it_is(folder, whisper_adapters):
    edit(folder / CONFIG, base_model_name_or_path="unsloth/orpheus-3b-0.1-ft-unsloth-bnb-4bit")
    (folder / "config.json").write_text("{}")
    (folder / "training_args.bin").touch()
    ada, igbo = read(folder), read(whisper_adapters["igbo"].folder)
    assert (ada.family, ada.base, ada.languages) == ("orpheus", "unsloth/orpheus-3b-0.1-ft", ())
    assert (igbo.family, igbo.base, igbo.languages) == ("whisper", WHISPER, ("ig",))


def test_other_things_are_not_adapters(folder, tiny_orpheus, monkeypatch):
    assert read(WHISPER) is None
    monkeypatch.setattr(source, "model_info", lambda *_, **__: pytest.fail("It asked the Hub."))
    (folder / "model.safetensors").touch()
    for other in (folder, tiny_orpheus, folder / WEIGHTS, "en_US-john-medium", folder / "absent"):
        assert read(other) is None


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """Serves `folder` as you/ada, into a cache with the Hub's own layout."""
    repository, commit = tmp_path / "hub/models--you--ada", "0" * 40
    (cache := repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    state = SimpleNamespace(is_online=True, cache=cache)

    def download(_, names):
        for name in names:
            shutil.copy(folder / name, cache)
        return cache

    def listing(*_, **__):
        if not state.is_online:
            raise ConnectionError
        names = (str(file.relative_to(folder)) for file in folder.rglob("*"))
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=name) for name in names])

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr(source, "find_folder", download)
    monkeypatch.setattr(source, "model_info", listing)
    return state


def test_only_the_adapter_is_downloaded_and_then_it_needs_no_network(folder, hub):
    (folder / "checkpoint-5").mkdir()
    for name in ("optimizer.pt", "adapter_model.bin", "checkpoint-5/model.safetensors"):
        (folder / name).touch()
    assert read("you/ada").folder == hub.cache
    assert {file.name for file in hub.cache.iterdir()} == {CONFIG, WEIGHTS, "README.md"}
    hub.is_online = False
    assert read("you/ada").updates


def test_a_merge_on_the_hub_is_told_by_its_list_of_files(folder, hub):
    (folder / "model-00001-of-00002.safetensors").touch()
    assert read("you/ada") is None
    assert not any(hub.cache.iterdir())


def test_reading_needs_no_torch(orpheus_adapters):
    script = (
        "import sys; from speechkit.models.lora.adapter import read_adapter\n"
        "for p in sys.argv[1:]: [u.factors() for u in read_adapter('a', p).updates.values()]\n"
        "assert 'torch' not in sys.modules"
    )
    paths = [made.folder for made in orpheus_adapters.values()]
    subprocess.run([sys.executable, "-c", script, *paths], cwd=ROOT, check=True)


@pytest.mark.parametrize("name", ["ada", "ben", "cy"])
def test_a_restated_adapter_has_peft_s_own_updates(name, orpheus_adapters):
    made = orpheus_adapters[name]
    expected = {
        module.removeprefix("base_model.model.model."): layer.get_delta_weight("default").detach()
        for module, layer in made.model.named_modules()
        if hasattr(layer, "get_delta_weight")
    }
    factors = read_restated(restated(read(made.folder).updates))
    assert factors.keys() == expected.keys()
    for matrix, (down, up) in factors.items():
        np.testing.assert_allclose(up @ down, expected[matrix], atol=1e-5)


def test_an_adapter_keeps_its_place_in_the_cache_until_it_changes(folder):
    places = [restated(read(folder).updates), restated(read(folder).updates)]
    edit(folder / CONFIG, lora_alpha=5)
    places.append(restated(read(folder).updates))
    change_tensors(folder, {f"{Q}.lora_A.weight": torch.ones(16, 128)})
    places.append(restated(read(folder).updates))
    assert places[0] == places[1] and len({*places}) == 3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("recipe", "reason"),
    [
        ({"modules_to_save": ["embed_tokens"]}, "retrains whole layers .*embed_tokens"),
        ({"target_modules": ["q_proj", "embed_tokens"]}, "trains the embeddings"),
        ({"target_modules": ["q_proj", "lm_head"], "r": 1}, "or the output layer .*lm_head"),
        ({"trainable_token_indices": [5]}, "embeddings of some tokens"),
        ({"use_dora": True}, "DoRA"),
        ({"bias": "all"}, "retrains biases"),
        ({"lora_bias": True}, "biases of its own"),
        ({"layer_replication": [(0, 2), (1, 2)]}, "repeats layers"),
        ({"r": 513}, "rank is 513, and the most is 512"),
    ],
)
def test_what_peft_can_train_and_vllm_cannot_apply_is_refused(
    recipe, reason, tiny_orpheus, tmp_path
):
    make_adapter(tiny_orpheus, tmp_path, **recipe)
    with pytest.raises(
        SetupError, match=rf"adapter ada \(.*\) cannot be served: .*{reason}.*Merge"
    ):
        read(tmp_path)


def test_whisper_s_convolutions_are_refused(tmp_path):
    make_adapter(WHISPER, tmp_path, target_modules=["q_proj", "conv1"])
    with pytest.raises(SetupError, match=r"adapts model\.encoder\.conv1.*Merge"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("config", "tensors", "reason"),
    [
        ({"peft_type": "ADALORA"}, {}, "peft_type is ADALORA.*Merge"),
        ({"init_lora_weights": "pissa_niter_4"}, {}, "pissa_niter_4.* had changed.*Merge"),
        ({"alora_invocation_tokens": [1]}, {}, "Activated LoRA"),
        ({"use_next_year": True}, {}, "plain LoRA lacks .use_next_year is true"),
        ({"r": 8}, {}, r"\[16, 128\] and \[128, 16\], where .* gives rank 8"),
        ({"r": 0}, {}, "no valid r "),
        ({"lora_alpha": None}, {}, "no valid lora_alpha"),
        ({"rank_pattern": {"(": 4}}, {}, "no valid rank_pattern"),
        ({}, {f"{Q}.lora_B.weight": None}, "only one of the two weights"),
        ({}, {f"{Q}.lora_A.weight": torch.zeros(0)}, r"are \[0\] and"),
        ({}, {"base_model.model.model.norm.weight": torch.ones(128)}, "holds model.norm.weight"),
        ({}, {f"{Q}.lora_magnitude_vector": torch.ones(128)}, "not a LoRA weight"),
    ],
)
def test_odd_settings_and_tensors_are_refused(config, tensors, reason, folder):
    edit(folder / CONFIG, **config)
    change_tensors(folder, tensors)
    with pytest.raises(SetupError, match=f"adapter ada .*{reason}"):
        read(folder)


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        (WEIGHTS, lambda data: data[:-9], "cut short"),
        (WEIGHTS, lambda _: b"version https://git-lfs", "LFS pointer"),
        (WEIGHTS, None, "no adapter_model.safetensors"),
        (CONFIG, lambda data: data[:-9], "not a JSON object"),
        (CONFIG, None, "no adapter_config.json"),
    ],
)
def test_damaged_files_are_refused(name, change, reason, folder):
    data = (folder / name).read_bytes()
    (folder / name).unlink()
    if change:
        (folder / name).write_bytes(change(data))
    with pytest.raises(SetupError, match=f"adapter ada .*{reason}.*download it again"):
        read(folder)


def test_a_diverged_adapter_is_refused_before_the_engine_starts(folder):
    change_tensors(folder, {f"{Q}.lora_B.weight": torch.full((128, 16), torch.nan)})
    with pytest.raises(SetupError, match="not finite"):
        LoraRequests([read(folder)], {}, on_gpu=False)


def test_a_saved_embedding_is_refused_only_if_it_has_changed(tiny_orpheus, tmp_path):
    make_adapter(tiny_orpheus, tmp_path, saving={"save_embedding_layers": True})
    assert {*read(tmp_path).copies} == {"embed_tokens.weight", "lm_head.weight"}
    read(tmp_path).check_copies(tiny_orpheus)
    trained = base_model(str(tiny_orpheus)).lm_head.weight.detach().clone()
    trained[-1, -1] += 1e-3
    change_tensors(tmp_path, {EMBEDDING: trained})
    request = LoadRequest(Model(str(tiny_orpheus)), Settings(), lambda: None, (read(tmp_path),))
    with pytest.raises(SetupError, match=r"adapter ada .* retrains the embeddings.*Merge"):
        orpheus.ON_VLLM.load(request)


@pytest.mark.parametrize(
    ("family", "changes", "reason"),
    [
        ("orpheus", {"num_hidden_layers": 1}, r"adapts layers\.1\..*lacks"),
        ("orpheus", {"num_hidden_layers": 3}, r"nothing for layers\.2\."),
        ("orpheus", {"num_key_value_heads": 2}, r"k_proj is \[128, 128\], and .* is \[64, 128\]"),
        ("whisper", {"decoder_layers": 32}, r"nothing for decoder\.layers\."),
        ("whisper", {"d_model": 512}, r"is \[384, 384\], and .* is \[512, 512\]"),
    ],
)
def test_an_adapter_for_another_base_is_refused(
    family, changes, reason, tiny_orpheus, orpheus_adapters, whisper_adapters
):
    backend, name, made = {
        "orpheus": (orpheus.ON_VLLM, str(tiny_orpheus), orpheus_adapters["ada"]),
        "whisper": (whisper.ON_CTRANSLATE2, WHISPER, whisper_adapters["yoruba"]),
    }[family]
    backend.check_adapter(adapter := read(made.folder), base := Model(name), Settings())
    base.config.update(changes)
    with pytest.raises(SetupError, match=f"{reason}.*model that it was trained on"):
        backend.check_adapter(adapter, base, Settings())


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"dtype": "float32"}, "only in 16 bits"),
        ({"max_lora_rank": 8}, "max_lora_rank is 8, and an adapter has rank 16"),
        ({"max_loras": 0}, "max_loras must be"),
        ({"lora_target_modules": ["o_proj"]}, "sets vLLM's lora_target_modules"),
        ({"enable_lora": False}, "sets vLLM's enable_lora"),
    ],
)
def test_engine_arguments_that_would_break_an_adapter_are_refused(arguments, reason, folder):
    with pytest.raises(SetupError, match=reason):
        LoraRequests([read(folder)], {"dtype": "bfloat16"} | arguments, on_gpu=True)


def test_without_adapters_lora_is_off():
    assert LoraRequests([], {"dtype": "float32"}, on_gpu=True).arguments == {}
    assert adapters_gib([], {"max_loras": 4}) == 0


def test_memory_grows_with_the_slots_and_not_beyond(folder, whisper_adapters):
    def weights(adapters, **arguments):
        return round((adapters_gib(adapters, arguments) - GRAPHS_GIB) * 2**30 / 2)

    ada, slot = read(folder), sum(t.numel() for t in load_file(folder / WEIGHTS).values())
    assert [weights([ada] * count) for count in (1, 8, 20)] == [slot, 8 * slot, 8 * slot]
    assert weights([ada] * 20, max_loras=2, max_lora_rank=32) == 4 * slot
    ears = whisper_adapters["ears"].folder  # What reads audio has no slots: all stay on the card.
    whole = sum(tensor.numel() for tensor in load_file(ears / WEIGHTS).values())
    assert adapters_gib([read(ears)] * 20, {}) == 20 * whole * 2 / 2**30


def test_a_fine_tune_s_languages_are_known_without_its_weights(tmp_path):
    for backend in (whisper.ON_VLLM, whisper.ON_CTRANSLATE2):
        assert backend.languages(Model(WHISPER)) == ()
    for name in ("config.json", "tokenizer.json"):
        shutil.copy(find_folder(WHISPER, SMALL_FILES) / name, tmp_path)
    added = json.loads((tmp_path / "tokenizer.json").read_bytes())["added_tokens"]
    edit(tmp_path / "tokenizer.json", added_tokens=[*added, {"id": 51865, "content": "<|ig|>"}])
    (tmp_path / "README.md").write_text("---\nlanguage: [yo]\n---\n")
    assert whisper.ON_VLLM.languages(Model(str(tmp_path))) == ("yo", "ig")


def test_an_adapter_s_card_and_generation_config_choose_the_prompt(whisper_adapters, tmp_path):
    shutil.copytree(whisper_adapters["igbo"].folder, folder := tmp_path / "igbo")
    (folder / "generation_config.json").write_text('{"language": "yoruba"}')
    base = whisper_checkpoint(WHISPER)
    assert base.with_adapter(read(folder)).language(None)[:2] == ("ig", "yo")
    assert base.language(None)[:2] == (None, None)


def test_the_conversion_reads_peft_s_merge(whisper_adapters):
    made = whisper_adapters["igbo"]
    reader = TensorReader(find_checkpoint(WHISPER), read(made.folder).updates)
    for name, merged in made.merged().model.state_dict().items():
        np.testing.assert_allclose(reader.read(name), merged, atol=1e-6, err_msg=name)


def test_ctranslate2_hears_with_an_adapter_as_with_its_merge(whisper_adapters, spoken, tmp_path):
    made, clip = whisper_adapters["yoruba"], wav16(spoken(STORY[0]))
    made.merged().save_pretrained(merge := tmp_path / "merge")
    for name in ("tokenizer.json", "generation_config.json"):
        shutil.copy(Path(find_checkpoint(WHISPER), name), merge)
    models = {"adapter": made.folder, "merge": merge}
    with SpeechKit(asr_engine="ctranslate2", asr_model=WHISPER, models=models) as kit:
        base, adapted, merged = (
            kit.transcribe(clip, model=model, language="en", max_tokens=12)
            for model in (None, *models)
        )
    assert base.text not in (adapted.text, merged.text)
    # The weights agree before they are rounded to eight bits, which sways so unsure a model.
    assert abs(adapted.confidence - merged.confidence) < (base.confidence - merged.confidence) / 3
