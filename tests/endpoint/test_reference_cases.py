"""The requests recorded from the reference handler, on a real vLLM engine."""

import base64
import io
from dataclasses import asdict

import pytest
import torch

from speechkit.models.orpheus.vocabulary import STOP_IDS
from speechkit.text.scoring import comparable_words
from tests.helpers import CASES, heard, resolve

pytestmark = [pytest.mark.vllm, pytest.mark.compat]

IMPROVED = {"error_budget", "error_not_a_number", "error_task", "error_no_reference"}
BY_NAME = {case["name"]: case for case in CASES}


def cases_with(key):
    chosen = [case for case in CASES if key in case["expect"] and case["name"] not in IMPROVED]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case["name"])


@cases_with("prompt_ids")
def test_speech_matches_token_for_token(case, vllm_handler, vllm_spy):
    expect = case["expect"]
    reply = vllm_handler(resolve(case["request"]))
    (call,) = vllm_spy.calls
    assert call.prompt == expect["prompt_ids"]
    assert asdict(call.sampling) == expect["sampling"] | {"seed": None, "stop_ids": STOP_IDS}
    assert set(expect["keys"]) <= set(reply)
    assert {key: reply[key] for key in expect["reply"]} == expect["reply"]
    assert reply["gen_ids_len"] == len(call.tokens)
    assert len(heard(reply)) == len(reply["audio_sample"]) == len(call.tokens) // 7 * 2048


@cases_with("enrolled")
def test_enrollment_loads_as_the_reference_loads_it(case, vllm_handler):
    reply = vllm_handler(resolve(case["request"]))
    pairs = torch.load(io.BytesIO(base64.b64decode(reply["cloning_features"])), weights_only=True)
    enrolled = [pair | {"text_ids": pair["text_ids"].tolist()} for pair in pairs]
    assert enrolled == case["expect"]["enrolled"]


@cases_with("error")
def test_errors_keep_their_wording(case, vllm_handler):
    assert vllm_handler(resolve(case["request"]))["error"] == case["expect"]["error"]


def test_a_cap_as_large_as_the_context_speaks(vllm_handler):
    reply = vllm_handler(BY_NAME["error_budget"]["request"])
    assert (reply["gen_ids_len"], reply["finish_reason"]) == (16 * 7 + 1, "stop")


def test_a_bad_number_names_its_field(vllm_handler):
    reply = vllm_handler(BY_NAME["error_not_a_number"]["request"])
    assert reply == {"error": "parameters.temperature must be a number, not 'warm'."}


def test_no_audio_still_reports_the_counts(vllm_handler):
    reply = vllm_handler(BY_NAME["error_no_audio_tokens"]["request"])
    assert (reply["input_ids_len"], reply["gen_ids_len"]) == (22, 6)


def test_asr_is_a_task(vllm_handler):
    assert "base64" in vllm_handler(BY_NAME["error_task"]["request"] | {"inputs": "Hi!"})["error"]
    assert vllm_handler({"inputs": "Hi", "parameters": {"task": "sing"}})["error"].startswith(
        BY_NAME["error_task"]["expect"]["error"]
    )


def test_a_missing_transcript_is_heard(vllm_handler):
    reply = vllm_handler(resolve(BY_NAME["error_no_reference"]["request"]))
    assert comparable_words(reply["reference_text"]) == ["hello", "world"]
    request = {"inputs": "Hi", "parameters": {"task": "vc", "reference_text": "Hello"}}
    assert vllm_handler(request) == BY_NAME["error_no_reference"]["expect"]
