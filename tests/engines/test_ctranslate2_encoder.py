"""Our ONNX encoder, beside transformers' in float32 and CTranslate2's in int8."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import ctranslate2
import numpy as np
import onnx
import pytest
import torch
from transformers import WhisperModel

from speechkit.audio.mel import log_mel
from speechkit.models.int8_probe import PROBE_FILE
from speechkit.models.whisper.on_ctranslate2.convert import converted
from speechkit.models.whisper.on_ctranslate2.encoder import Encoder
from speechkit.models.whisper.on_ctranslate2.networks import Networks
from tests.helpers import STORY, silence, snr_db, whisper_checkpoint

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tiny():
    checkpoint = whisper_checkpoint("openai/whisper-tiny")
    vocabulary = checkpoint.vocabulary
    folder = converted(checkpoint.folder, vocabulary.tokens, [*vocabulary.languages.values()])
    return checkpoint.folder, folder


@torch.inference_mode()
def exact(folder, mel):
    encoder = WhisperModel.from_pretrained(folder, dtype=torch.float32).encoder
    steps = encoder.config.max_source_positions = mel.shape[1] // 2
    positions = encoder.embed_positions.weight[:steps]
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(positions)
    return encoder(torch.from_numpy(mel[None])).last_hidden_state[0].numpy()


def test_it_is_as_near_to_float32_as_ctranslate2s_own(tiny, spoken):
    """On average, since rounding moves one clip's ratio by up to 3 dB either way."""
    source, folder = tiny
    model = ctranslate2.models.Whisper(str(folder), compute_type="int8")
    encoder, losses = Encoder(folder, threads=2), []
    cases = [(3000, []), (3000, STORY[:4]), *((1500, [text]) for text in STORY)]
    for frames, texts in cases:
        mel = log_mel(np.concatenate([silence(0.2), *map(spoken, texts)]), 80, frames)
        expected, ours = exact(source, mel), encoder.encode(mel)
        theirs = np.array(model.encode(ctranslate2.StorageView.from_array(mel[None])))[0]
        assert ours.shape == expected.shape and snr_db(ours, expected) > 15
        losses.append(snr_db(theirs, expected) - snr_db(ours, expected))
    assert np.mean(losses) < 1.5


def test_a_processor_that_saturates_gets_seven_bits(tiny, spoken, tmp_path):
    source, folder = tiny
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    probe = onnx.load(tmp_path / PROBE_FILE)
    (matrix,) = [tensor for tensor in probe.graph.initializer if len(tensor.dims) == 2]
    # Its sums now fall short on any processor.
    matrix.raw_data = bytes([64]) * len(matrix.raw_data)
    onnx.save(probe, tmp_path / PROBE_FILE)

    encoder = Encoder(tmp_path, threads=2)
    mel = log_mel(spoken(STORY[0]), 80, 1500)
    assert encoder.weight_bits == 7
    assert snr_db(encoder.encode(mel), exact(source, mel)) > 15


@pytest.mark.parametrize(
    ("cores", "is_emptied", "is_copied"), [(2, False, True), (2, True, False), (1, False, False)]
)
def test_workers_side_by_side_get_the_same_states(
    tiny, spoken, tmp_path, cores, is_emptied, is_copied
):
    networks = Networks(folder := shutil.copytree(tiny[1], tmp_path / "cache"), cores)
    mel = log_mel(spoken(STORY[0]), 80, 1500)
    if is_emptied:
        shutil.rmtree(folder)

    def work():
        with networks.working():
            return networks.decoder, networks.encode(mel)

    decoder, alone = work()
    with networks.working(), ThreadPoolExecutor(1) as pool:
        other, beside = pool.submit(work).result()
    assert (other is not decoder) == is_copied and snr_db(beside, alone) > 30
    assert work()[0] is decoder
