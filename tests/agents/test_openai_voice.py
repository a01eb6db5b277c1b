"""The OpenAI Agents SDK's `VoicePipeline`, which asks a realtime model to read its text."""

import pytest

from tests.agents.parts import LINES, history, is_about
from tests.realtime.parts import chat_server

pytestmark = [pytest.mark.full, pytest.mark.slow]


def read_out(sent):
    done = (each for each in sent if each["type"] == "response.output_audio_transcript.done")
    return [each["transcript"] for each in done]


@pytest.mark.parametrize("has_chat_model", [False, True])
def test_a_recorded_turn_is_answered_in_the_agents_own_words(
    has_chat_model, client, serve, chat, sent
):
    with chat_server() as ours:
        url = serve(chat_url=ours.url if has_chat_model else None)
        report = client.run(url, "openai-voice", "on_openai_voice", "recorded", "question")
    assert report == {"turns": 1}
    assert is_about(history(chat)[0][1], LINES["question"])
    assert read_out(sent) == [LINES["answer"]]
    assert is_about(client.heard("turn-0.pcm"), LINES["answer"])
    assert (ours.requests, client.complaints()) == ([], [])


def test_another_name_of_a_model_takes_the_speech_route(client, serve, sent):
    change = {"config=": 'tts_model="gpt-4o-mini-tts", config='}
    client.run(serve(), "openai-voice", "on_openai_voice", "recorded", "question", changes=change)
    assert read_out(sent) == []
    (warning,) = sent[-1].pop("warnings")
    assert warning.startswith("instructions was ignored")
    assert is_about(client.heard("turn-0.pcm"), LINES["answer"])


def test_streamed_turns_are_answered_until_the_audio_ends(client, serve, chat, sent):
    report = client.run(
        serve(), "openai-voice", "on_openai_voice", "streamed", "request", "question"
    )
    assert report == {"turns": 2}
    (_, request), _, (_, question) = history(chat)
    assert is_about(request, LINES["request"]) and is_about(question, LINES["question"])
    assert is_about(client.heard("turn-0.pcm"), LINES["story"])
    assert is_about(client.heard("turn-1.pcm"), LINES["answer"])
    assert client.complaints() == []
