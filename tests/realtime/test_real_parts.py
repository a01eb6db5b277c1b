"""Whole conversations with nothing scripted: OpenAI's client, VAD, Whisper, SmolLM2 and speech."""

import pytest

from scripts.harness.servers import small_chat_model
from speechkit.text.scoring import word_error_rate
from tests.helpers import wav
from tests.realtime.parts import HEARD, calling, said

pytestmark = pytest.mark.slow

QUESTIONS = (
    "What is the capital of France?",
    "And the capital of Italy?",
    "What color is the sky?",
)


@pytest.fixture(scope="module")
def smol():
    with small_chat_model() as settings:
        yield settings | {"chat_timeout_seconds": 120}


def test_several_turns_at_real_time_pace(smol, serve, spoken, cpu_kit):
    answers = []
    with calling(serve(**smol)) as caller:
        caller.update(instructions="Answer in one sentence.", max_output_tokens=30, temperature=0)
        for question in QUESTIONS:
            caller.say(spoken(question), paced=True)
            answers.append(caller.answer())
    assert word_error_rate(QUESTIONS, [event["transcript"] for event in caller.of(HEARD)]) <= 0.1
    texts = list(map(said, answers))
    assert "Paris" in texts[0] and "Rome" in texts[1] and "blue" in texts[2]
    heard = [cpu_kit.transcribe(wav(caller.samples(answer))).text for answer in answers]
    assert word_error_rate(texts, heard) <= 0.15


@pytest.mark.vllm
def test_a_turn_with_orpheus_on_vllm(smol, serve, spoken, vllm_handler, vllm_spy):
    with calling(serve(vllm_handler.kit, **smol)) as caller:
        caller.update(instructions="Answer in one sentence.", max_output_tokens=10, temperature=0)
        caller.say(spoken(QUESTIONS[0]), paced=True)
        answer = caller.answer()
    assert "Paris" in said(answer)
    prompts = " ".join(call.text.removeprefix("Eniola: ") for call in vllm_spy.calls)
    assert prompts.replace(",", "") == said(answer).replace(",", "")  # An early start adds one.
    frames = sum(len(call.tokens) // 7 for call in vllm_spy.calls)
    assert len(caller.samples(answer)) == 2048 * frames > 0
