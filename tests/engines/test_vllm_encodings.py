"""Whisper's worker on a real vLLM engine encodes a window once."""

import asyncio

import numpy as np
import pytest

from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.models.whisper.frames import EXCERPT_FRAMES, FULL_FRAMES, SHORT_FRAMES
from speechkit.models.whisper.on_vllm.features import WindowFeatures
from tests.helpers import STORY, hiss, silence, wav16

pytestmark = [pytest.mark.vllm, pytest.mark.slow]


@pytest.fixture
def whisper(vllm_whisper_kit):
    return vllm_whisper_kit.runtime.catalog.loaded_recognizer


@pytest.fixture
def call(vllm_whisper_kit):
    return vllm_whisper_kit.bridge.call


@pytest.fixture
def newly_encoded(whisper, call):
    """Gives the frames that the encoder has read since the last call."""
    counts = []

    def count():
        counts.extend(call(whisper.engine.llm.collective_rpc("encoded_frames")))
        return counts[-1] - counts[-2:][0]

    count()
    return count


def test_detecting_and_writing_share_one_encoding(vllm_whisper_kit, spoken, newly_encoded):
    clip = wav16(spoken(STORY[0]), silence(0.6), spoken(STORY[1]))
    transcript = vllm_whisper_kit.transcribe(clip)
    assert transcript.language == "en" and "market" in transcript.text
    assert newly_encoded() == SHORT_FRAMES[0]


def test_beams_and_keywords_share_one_encoding(whisper, call, spoken, newly_encoded):
    options = TranscribeOptions("fr", beam_size=2, max_tokens=2, keywords=("Abeokuta",))
    assert call(whisper.recognize(spoken(STORY[0]), options, Priority())).segments
    assert newly_encoded() == FULL_FRAMES


def test_a_deep_encoder_hears_each_phrase_alone(whisper, call, spoken, newly_encoded, monkeypatch):
    monkeypatch.setattr("speechkit.models.whisper.checkpoint.MOST_LOCAL_LAYERS", 0)
    speech = spoken(STORY[0])
    window = whisper.encode(np.concatenate([speech, hiss(2, 16000)]), Priority())
    said, noise = call(window.detect_parts([(0, len(speech)), (len(speech), len(speech) + 32000)]))
    assert said["en"] > 0.9 > noise["en"]
    assert newly_encoded() == 2 * EXCERPT_FRAMES


def test_phrases_that_disagree_are_heard_alone(whisper, call, spoken, newly_encoded, monkeypatch):
    async def detect(features, priority, state_indices=None):
        probs = await real(features, priority, state_indices)
        return {"fr": 1} if state_indices is not None and state_indices[0] > 0 else probs

    real, speech = whisper.detect, spoken(STORY[0])
    monkeypatch.setattr(whisper, "detect", detect)
    window, length = whisper.encode(np.tile(speech, 2), Priority()), len(speech)
    part_probs = call(window.detect_parts([(0, length), (length, 2 * length)]))
    assert all(probs["en"] > 0.9 for probs in part_probs)
    assert newly_encoded() == SHORT_FRAMES[0] + 2 * EXCERPT_FRAMES


def test_an_evicted_encoding_is_made_again(whisper, call, newly_encoded):
    from speechkit.models.whisper.on_vllm.caching_model import KEPT_PER_SEQUENCE

    frames, draw = 20, np.random.default_rng(0)
    room = KEPT_PER_SEQUENCE * whisper.engine.llm.vllm_config.scheduler_config.max_num_seqs
    first, *others = map(
        WindowFeatures, draw.normal(size=(room + 1, 80, frames)).astype(np.float32)
    )

    async def detect(*windows):
        return await asyncio.gather(*(whisper.detect(features, 0) for features in windows))

    (made,) = call(detect(first))
    assert call(detect(first)) == [made] and newly_encoded() == frames
    assert made not in call(detect(*others)) and newly_encoded() == room * frames
    assert call(detect(first)) == [made] and newly_encoded() == frames
