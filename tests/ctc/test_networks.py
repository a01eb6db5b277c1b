"""Our features, graphs and batches beside transformers' own, on tiny checkpoints."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import regex
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCTC, AutoProcessor

from scripts.test_models.ctc import KINDS
from speechkit.core.errors import EngineError, SetupError
from speechkit.core.settings import Settings
from speechkit.models.checkpoints.source import Model
from speechkit.models.checkpoints.tensor_file import index_checkpoint
from speechkit.models.ctc import loader, on_torch
from speechkit.models.ctc.checkpoint import CtcCheckpoint
from speechkit.models.ctc.on_onnx import OnnxNetwork, converted, has_graph, weight_bits
from speechkit.models.ctc.on_torch import TorchNetwork
from tests.ctc.parts import load, noise, recognize, theirs
from tests.helpers import ROOT, snr_db
from tests.saved_models import OTHER_TRANSFORMERS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_cache")]

# The last two have an odd number of filter banks, which pad to an odd and an even number of rows.
CLIPS = [noise(samples) for samples in (32240, 9680, 20560)]
WITH_GRAPH = [
    "wav2vec2",
    "xls-r",
    "mms",
    "bert",
    "bert-plain",
    "hubert",
    "unispeech",
    "unispeech-sat",
]


def parts(folder):
    checkpoint, tensors = CtcCheckpoint(Model(str(folder))), index_checkpoint(folder)
    return checkpoint, tensors, checkpoint.head("yo" if checkpoint.adapters else None, tensors)


@pytest.mark.parametrize("kind", WITH_GRAPH)
def test_the_graph_gives_transformers_logits(tiny_ctc, kind):
    checkpoint, tensors, head = parts(folder := tiny_ctc(kind))
    expected, _ = theirs(folder, CLIPS, "yor" if kind == "mms" else None)
    for bits, least_db in ((None, 80), (weight_bits(), 25), (7, 22)):
        network = OnnxNetwork(converted(checkpoint, tensors, bits))
        for clip, logits in zip(CLIPS, expected, strict=True):
            assert snr_db(network.logits(checkpoint.features(clip), head), logits) > least_db
            assert abs(len(clip) / checkpoint.frame_samples - len(logits)) < 2


@pytest.mark.compat
@pytest.mark.parametrize("kind", KINDS)
def test_a_padded_batch_gives_each_clip_its_logits_alone(tiny_ctc, kind):
    checkpoint, _, head = parts(folder := tiny_ctc(kind))
    expected, _ = theirs(folder, CLIPS, "yor" if kind == "mms" else None)
    network = TorchNetwork(checkpoint, folder, "cpu", "float32", batch_size=8)
    batch = network.logits([checkpoint.features(clip) for clip in CLIPS], head)
    assert min(snr_db(a.numpy(), b) for a, b in zip(batch, expected, strict=True)) > 80
    assert has_graph(checkpoint.config) == (kind in WITH_GRAPH)


def test_the_other_transformers_saves_models_that_give_the_same_text(tiny_ctc, tmp_path):
    """Versions 4 and 5 keep the feature extractor and the tokens in different files."""
    command = [sys.executable, "-m", "scripts.test_models.ctc", tmp_path, "mms", "bert", "hubert"]
    subprocess.run(
        command, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(OTHER_TRANSFORMERS)}, check=True
    )
    for kind, adapter in (("mms", "yor"), ("bert", None), ("hubert", None)):
        folders = (tmp_path / kind, tiny_ctc(kind))
        assert len({Model(str(f)).config["transformers_version"][0] for f in folders}) == 2
        for folder in folders:
            with load(folder, asr_dtype="float32") as recognizer:
                heard = recognize(recognizer, [(clip, "yo") for clip in CLIPS])
            assert [each.text for each in heard] == theirs(folder, CLIPS, adapter)[1]


@pytest.mark.compat
def test_on_a_gpu_callers_share_batches_by_language(tiny_ctc, monkeypatch):
    batches, asked = [], []

    class OnCpu(TorchNetwork):
        def __init__(self, checkpoint, folder, device, dtype, batch_size):
            asked.append((device, dtype))
            super().__init__(checkpoint, folder, "cpu", "float32", batch_size)

        def run(self, features, head):
            batches.append(len(features))
            return super().run(features, head)

    monkeypatch.setattr(on_torch, "TorchNetwork", OnCpu)
    folder, names = tiny_ctc("mms"), {"yo": "yor", "ha": "hau", "en": "eng"}
    with load(folder, gpu_share=0.0):
        pass
    with load(folder, gpu_share=0.0, asr_dtype="float32") as recognizer:
        recognize(recognizer, [(CLIPS[0], code) for code in names])
        batches.clear()
        heard = recognize(recognizer, [(clip, code) for code in names for clip in CLIPS])
    expected = [text for name in names.values() for text in theirs(folder, CLIPS, name)[1]]
    assert [each.text for each in heard] == expected
    assert asked == [("cuda", "float16"), ("cuda", "float32")] and batches == [3, 3, 3]


def test_half_precision_is_close_and_its_overflow_is_an_error(tiny_ctc):
    checkpoint, _, head = parts(folder := tiny_ctc("mms"))
    network = TorchNetwork(checkpoint, folder, "cpu", "float16", batch_size=8)
    features = [checkpoint.features(clip) for clip in CLIPS]
    for ours, exact in zip(
        network.logits(features, head), theirs(folder, CLIPS, "yor")[0], strict=True
    ):
        assert snr_db(ours.float().numpy(), exact) > 35
    with pytest.raises(EngineError, match="SPEECHKIT_ASR_DTYPE=float32"):
        network.run([features[0] * 1e6], head)


def test_a_model_without_a_graph_runs_on_torch(tiny_ctc, own_cache):
    with load(folder := tiny_ctc("wavlm"), asr_dtype="float32") as recognizer:
        assert recognize(recognizer, [(CLIPS[0], None)])[0].text == theirs(folder, CLIPS)[1][0]
    assert not any(own_cache.iterdir())


def test_an_old_fine_tune_loads_and_is_converted_once(tiny_ctc, tmp_path, own_cache):
    """It has pytorch_model.bin, the older names of weight norm, and an n-gram model."""
    folder = shutil.copytree(tiny_ctc("wav2vec2"), tmp_path / "old")
    weights = load_file(file := folder / "model.safetensors")
    file.unlink()
    old = {
        "parametrizations.weight.original0": "weight_g",
        "parametrizations.weight.original1": "weight_v",
    }
    renamed = {regex.sub("|".join(old), lambda m: old[m[0]], k): v for k, v in weights.items()}
    torch.save(renamed, folder / "pytorch_model.bin")
    (folder / "language_model").mkdir()
    (folder / "language_model/5gram.bin").touch()
    (folder / "preprocessor_config.json").write_text(
        '{"processor_class": "Wav2Vec2ProcessorWithLM"}'
    )
    stamps = []
    for _ in range(2):
        with load(folder, asr_dtype="float32") as recognizer:
            (heard,) = recognize(recognizer, [(CLIPS[0], None)])
        assert heard.text == theirs(tiny_ctc("wav2vec2"), CLIPS)[1][0]
        stamps.append([graph.stat().st_mtime_ns for graph in own_cache.glob("*/model.onnx")])
    assert len(stamps[0]) == 1 and stamps[0] == stamps[1]


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def drop_tensors(folder, part):
    weights = load_file(file := folder / "model.safetensors")
    save_file({k: v.clone() for k, v in weights.items() if part not in k}, file, {"format": "pt"})


@pytest.mark.parametrize(
    ("kind", "damage", "message"),
    [
        (
            "bert",
            lambda f: edit(f / "config.json", architectures=["Wav2Vec2BertModel"]),
            "no CTC head.*is a Wav2Vec2BertModel",
        ),
        ("bert", lambda f: drop_tensors(f, "lm_head"), "no CTC head.*no lm_head"),
        ("bert", lambda f: drop_tensors(f, "1.ffn2."), "no tensor 'encoder.layers.1.ffn2"),
        ("wavlm", lambda f: drop_tensors(f, "1.feed_forward"), "no tensor '.*1.feed_forward"),
        ("bert", lambda f: (f / "vocab.json").unlink(), "no vocab.json.*save_pretrained"),
        (
            "bert",
            lambda f: edit(
                f / "tokenizer_config.json", tokenizer_class="Wav2Vec2PhonemeCTCTokenizer"
            ),
            "phonemes",
        ),
    ],
)
def test_a_checkpoint_that_cannot_transcribe_says_why(tiny_ctc, tmp_path, kind, damage, message):
    damage(folder := shutil.copytree(tiny_ctc(kind), tmp_path / "model"))
    with pytest.raises(SetupError, match=message):
        load(folder)


def test_silence_and_a_click_have_no_words(tiny_ctc):
    with load(tiny_ctc("bert")) as recognizer:
        heard = recognize(recognizer, [(np.zeros(16000, np.float32), None), (noise(300), None)])
    assert [each.segments for each in heard] == [(), ()]


@pytest.mark.parametrize(
    ("config", "parameters"),
    [
        (
            {
                "model_type": "wav2vec2",
                "hidden_size": 1280,
                "intermediate_size": 5120,
                "num_hidden_layers": 48,
            },
            965e6,
        ),
        (
            {
                "model_type": "wav2vec2-bert",
                "hidden_size": 1024,
                "intermediate_size": 4096,
                "num_hidden_layers": 24,
            },
            606e6,
        ),
    ],
)
def test_the_memory_plan_has_room_for_the_published_models(tmp_path, config, parameters):
    (tmp_path / "config.json").write_text(json.dumps(config))
    for dtype, size in (("auto", 2), ("float32", 4)):
        need = loader.CTC.gpu_need(Model(str(tmp_path)), Settings(asr_dtype=dtype))
        assert 1 < need.fixed - parameters * size / 2**30 < 3.5 and not need.pool


@pytest.mark.compat
@pytest.mark.parametrize("kind", ["wav2vec2", "mms"])
def test_letters_that_were_added_to_the_tokenizer_are_written(tiny_ctc, tmp_path, kind):
    folder = shutil.copytree(tiny_ctc(kind), tmp_path / "model")
    processor = AutoProcessor.from_pretrained(folder)
    processor.tokenizer.add_tokens([*(letters := "ẹọṣɓɗƙịụṅŋ")])
    processor.save_pretrained(folder)
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(folder, vocab_size=len(processor.tokenizer))
    AutoModelForCTC.from_config(config).save_pretrained(folder)
    (expected,) = theirs(folder, CLIPS[:1])[1]
    assert {*expected} & {*letters}
    assert text_of(folder, "en") == expected
    edit(folder / "tokenizer_config.json", added_tokens_decoder=None)  # As before version 4.34.
    assert text_of(folder, "en") == expected
    if kind == "mms":
        assert not {*letters} & {*map(parts(folder)[2].vocabulary.text, range(config.vocab_size))}


def text_of(folder, language=None):
    with load(folder, asr_dtype="float32") as recognizer:
        return recognize(recognizer, [(CLIPS[0], language)])[0].text


def test_weights_that_were_trained_again_win_over_an_old_adapter_file(tiny_ctc, tmp_path):
    folder = shutil.copytree(tiny_ctc("mms"), tmp_path / "model")
    before, weights = text_of(folder, "en"), load_file(file := folder / "model.safetensors")
    weights = {k: -v if k.startswith("lm_head") else v.clone() for k, v in weights.items()}
    save_file(weights, file, {"format": "pt"})
    assert text_of(folder, "en") == theirs(folder, CLIPS[:1])[1][0] != before
    # The tokenizer alone was saved for Yoruba, so the model's own head is still English.
    edit(folder / "tokenizer_config.json", target_lang="yor")
    assert text_of(folder, "yo") == theirs(tiny_ctc("mms"), CLIPS[:1], "yor")[1][0]


@pytest.mark.parametrize("kind", ["wav2vec2", "mms"])
def test_a_vocabulary_of_another_size_is_refused_unless_few_outputs_are_spare(
    tiny_ctc, tmp_path, kind
):
    folder = shutil.copytree(tiny_ctc(kind), tmp_path / "model")
    outputs = len(parts(folder)[2].vocabulary._own_ids)

    def with_tokens(count):
        ids = {chr(0x3B1 + index): index for index in range(count)}
        edit(file, yor=ids) if kind == "mms" else file.write_text(json.dumps(ids))
        return text_of(folder, "yo")

    file, head = folder / "vocab.json", "adapter.yor.safetensors" if kind == "mms" else "lm_head"
    for count in (3, outputs + 10):
        with pytest.raises(SetupError, match=rf"vocab.json has {count} tokens, but .*{head} has"):
            with_tokens(count)
    assert with_tokens(outputs - 4)


def test_a_fine_tune_whose_only_vocabulary_has_no_code_of_ours_loads(tiny_ctc, tmp_path):
    folder = shutil.copytree(tiny_ctc("mms"), tmp_path / "model")
    file = folder / "vocab.json"
    file.write_text(json.dumps({"ann": json.loads(file.read_text())["eng"]}))
    assert text_of(folder) == text_of(tiny_ctc("mms"), "en")


def test_the_cache_keeps_one_whole_graph_for_each_model_and_precision(
    tiny_ctc, tmp_path, own_cache
):
    folder = shutil.copytree(tiny_ctc("wav2vec2"), tmp_path / "model")
    others = {converted(*parts(folder)[:2], 8), converted(*parts(tiny_ctc("wav2vec2"))[:2], None)}
    expected = text_of(folder)
    for damage in (
        lambda _: os.utime(folder / "model.safetensors", (1, 1)),
        lambda graph: graph.unlink(),
        lambda graph: graph.write_bytes(graph.read_bytes()[:100]),
    ):
        (graph,) = {*own_cache.glob("*/model.onnx")} - others
        damage(graph)
        assert text_of(folder) == expected
    assert others <= {*own_cache.glob("*/model.onnx")}
    with pytest.raises(SetupError, match=r"Cannot load .*config\.json"):
        OnnxNetwork(folder / "config.json")
