"""Encoders other than the default, on their real libraries, with small random weights."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from speechkit import SpeechKit
from speechkit.core.errors import SetupError
from speechkit.models.speakers.wespeaker import fbank
from tests.helpers import STORY, silence, wav16

pytestmark = pytest.mark.slow

MIXING = np.random.default_rng(0).normal(size=(80, 32)).astype(np.float32)


def write_onnx(file, shape=("B", "T", 80)):
    """With WeSpeaker's input and output. It gives the mean square of each mixture of bins."""
    nodes = [
        helper.make_node("MatMul", ["feats", "mixing"], ["mixed"]),
        helper.make_node("Mul", ["mixed", "mixed"], ["squares"]),
        helper.make_node("ReduceMean", ["squares"], ["embs"], axes=[1], keepdims=0),
    ]
    feats = helper.make_tensor_value_info("feats", TensorProto.FLOAT, shape)
    embs = helper.make_tensor_value_info("embs", TensorProto.FLOAT, [shape[0], 32])
    graph = helper.make_graph(
        nodes, "x", [feats], [embs], [numpy_helper.from_array(MIXING, "mixing")]
    )
    opsets = [helper.make_opsetid("", 14)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), file)


def embedded(kit, clips):
    return kit.bridge.call(kit.bridge.call(kit.runtime.catalog.speaker_encoder.get()).embed(clips))


@pytest.fixture
def clips(spoken):
    speech = np.concatenate([spoken(text) for text in STORY[:3]])
    return [speech[n * 4000 :][:size] for n, size in enumerate([25_600] * 18 + [9000, 25_600])]


def test_the_filter_bank_is_kaldi_s(clips):
    from transformers.audio_utils import mel_filter_bank, spectrogram

    filters = mel_filter_bank(257, 80, 20, 8000, 16000, None, "kaldi", True)
    theirs = spectrogram(
        clips[0] * 2**15,
        np.hamming(400),
        frame_length=400,
        hop_length=160,
        fft_length=512,
        power=2,
        center=False,
        preemphasis=0.97,
        mel_filters=filters,
        mel_floor=np.finfo(np.float32).eps,
        log_mel="log",
        remove_dc_offset=True,
    ).T
    np.testing.assert_allclose(fbank(clips[0], 80), theirs - theirs.mean(axis=0), atol=2e-3)


@pytest.mark.parametrize("batch", ["B", 1])
def test_wespeaker_from_a_folder_embeds_each_clip_as_if_alone(batch, clips, tmp_path):
    write_onnx(tmp_path / "voxceleb_resnet34_LM.onnx", (batch, "T", 80))
    (tmp_path / "avg_model.pt").touch()
    with SpeechKit(speaker_model=tmp_path) as kit:
        ours = embedded(kit, clips)
    alone = np.array([((fbank(clip, 80) @ MIXING) ** 2).mean(axis=0) for clip in clips])
    np.testing.assert_allclose(ours, alone / np.linalg.norm(alone, axis=1)[:, None], atol=1e-4)


def write_titanet(file):
    import torch
    from omegaconf import OmegaConf

    from speechkit.models.nemo.restore import import_models

    modules = "nemo.collections.asr.modules"
    block = {"filters": 16, "repeat": 1, "kernel": [3], "stride": [1], "dilation": [1]}
    block |= {
        "dropout": 0.0,
        "residual": False,
        "separable": True,
        "se": True,
        "se_context_size": -1,
    }
    config = {
        "preprocessor": {
            "_target_": f"{modules}.AudioToMelSpectrogramPreprocessor",
            "features": 80,
        },
        "encoder": {
            "_target_": f"{modules}.ConvASREncoder",
            "feat_in": 80,
            "activation": "relu",
            "conv_mask": True,
            "jasper": [block],
        },
        "decoder": {
            "_target_": f"{modules}.SpeakerDecoder",
            "feat_in": 16,
            "num_classes": 4,
            "pool_mode": "attention",
            "emb_sizes": 24,
        },
    }
    torch.manual_seed(0)
    model = import_models().EncDecSpeakerLabelModel(OmegaConf.create(config))
    model.save_to(str(file))
    return model


def test_titanet_gives_nemo_s_embeddings_and_names_speakers(clips, tiny_nemo, tmp_path):
    model = write_titanet(file := tmp_path / "titanet.nemo")
    theirs = np.concatenate([model.infer_segment(clip)[0].numpy() for clip in clips])
    first, second = (clip.samples for clip in tiny_nemo.clips[1:3])
    with SpeechKit(asr_model=tiny_nemo.path, speaker_model=file) as kit:
        ours = embedded(kit, clips)
        heard = kit.transcribe(wav16(first, silence(3), second), speaker_count=2)
    np.testing.assert_allclose(ours, theirs / np.linalg.norm(theirs, axis=1)[:, None], atol=1e-4)
    assert {each.speaker for each in heard.segments} == {"A", "B"}


def refusal(model):
    with SpeechKit(speaker_model=model) as kit, pytest.raises(SetupError) as caught:
        embedded(kit, [])
    assert str(caught.value).startswith("SPEECHKIT_SPEAKER_MODEL cannot be used.")
    return str(caught.value)


def test_a_recognizer_is_not_taken_for_a_speaker_model(tiny_nemo):
    assert "not a speaker model" in refusal(tiny_nemo.path)


@pytest.mark.parametrize(
    ("files", "named", "message"),
    [
        ([], "", "holds no WeSpeaker"),
        ([], "gone.onnx", "is not a file"),
        (["a.onnx", "b.onnx"], "", "a.onnx, b.onnx. Give the path"),
        (["a.onnx"], "", "as an ONNX model"),
        (["avg_model.pt"], "avg_model.pt", "not in Resemblyzer's format"),
    ],
)
def test_what_is_no_encoder_is_named(files, named, message, tmp_path):
    for name in files:
        (tmp_path / name).write_text("Not a model.")
    assert message in refusal(tmp_path / named)


def test_another_kind_of_onnx_model_is_refused(tmp_path):
    write_onnx(file := tmp_path / "fixed.onnx", ("B", 200, 80))
    assert "It takes feats" in refusal(file)
