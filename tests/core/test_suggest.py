import pytest

from speechkit.core.suggest import near_miss
from speechkit.models.orpheus.profile import shipped
from speechkit.wire.fields import Fields

FIELDS = [
    "inputs", "parameters", "clone", "enrollments", "cloning_features", "voice", "speaker", "task",
    "mode", "language", "method", "reference_text", "reference_audio", "temperature", "top_p",
    "top_k", "max_new_tokens", "repetition_penalty", "seed", "speed", "return_tokens", "verify",
    "timestamps", "return_timestamps", "prompt", "num_beams",
]  # fmt: skip
OTHER_CLIENTS = {
    "OpenAI": "model instructions response_format stream_format timestamp_granularities include "
    "chunking_strategy max_tokens presence_penalty frequency_penalty stop n user stream",
    "ElevenLabs": "text voice_id model_id voice_settings stability similarity_boost style "
    "language_code output_format previous_text next_text use_speaker_boost num_speakers",
    "transformers": "min_new_tokens max_length min_length do_sample typical_p min_p top_h "
    "length_penalty encoder_repetition_penalty num_beam_groups return_tensors prompt_ids "
    "speaker_id language_id return_language max_time",
    "vLLM": "best_of min_tokens stop_token_ids logprobs ignore_eos prompt_logprobs top_a "
    "return_token_ids to_language priority echo",
}


@pytest.mark.parametrize(
    ("typo", "meant"),
    [
        ("temprature", "temperature"),
        ("tempature", "temperature"),
        ("repitition_penality", "repetition_penalty"),
        ("langauge", "language"),
        ("paramaters", "parameters"),
        ("enrolments", "enrollments"),
        ("input", "inputs"),
        ("vioce", "voice"),
        ("sped", "speed"),
        ("taks", "task"),
        ("topK", "top_k"),
        ("maxNewTokens", "max_new_tokens"),
        ("max-new-token", "max_new_tokens"),
    ],
)
def test_a_typo_is_known(typo, meant):
    assert near_miss(typo, FIELDS) == meant


@pytest.mark.parametrize("client", OTHER_CLIENTS)
def test_another_client_s_field_is_no_typo(client):
    for name in OTHER_CLIENTS[client].split():
        (warning,) = Fields({name: 1}).warn_unread(FIELDS)
        assert warning == f"{name} was ignored: it is not a known field."


@pytest.mark.parametrize(
    ("name", "meant"),
    [("eniola", "Eniola"), ("Ẹniọlá", "Eniola"), ("Emanuel", "Emmanuel")]
    + [(name, None) for name in ("Sarah", "Samuel", "Paul", "Patrick", "fable", "", "…")],
)
def test_only_a_misspelled_voice_gets_a_suggestion(name, meant):
    assert near_miss(name, shipped("hypa").abilities.by_name) == meant
