import pytest

from speechkit import SpeechKit
from speechkit.models.orpheus.frames import FrameParser

pytestmark = [pytest.mark.slow, pytest.mark.compat]


@pytest.fixture(scope="module")
def kit(orpheus_settings):
    with SpeechKit(**orpheus_settings, tts_engine="transformers") as kit:
        yield kit


@pytest.mark.vllm
def test_greedy_tokens_equal_vllm_s(kit, vllm_handler):
    ours, theirs = (each.speak("Hi there", temperature=0) for each in (kit, vllm_handler.kit))
    assert ours.token_ids == theirs.token_ids


def test_only_a_seed_repeats(kit):
    first, again, free = (
        kit.speak("Hi", voice="none", temperature=2, top_k=50, seed=seed).token_ids
        for seed in (3, 3, None)
    )
    assert first == again != free


def test_the_grammar_holds_a_junk_model_to_frames(random_orpheus, orpheus_settings):
    settings = orpheus_settings | {"tts_model": str(random_orpheus), "tts_engine": "transformers"}
    with SpeechKit(**settings) as kit:
        assert len(FrameParser().push(kit.speak("Hi", max_new_tokens=21).token_ids)) == 3
