"""Whole calls with each framework, at the pace of real time."""

import pytest

from tests.agents.parts import LINES, history, is_about, words

pytestmark = [pytest.mark.full, pytest.mark.slow]

DELTA = "conversation.item.input_audio_transcription.delta"
CALLS = {
    "pipecat": ("pipecat", "on_pipecat", {}),
    "pipecat-tokens": (
        "pipecat",
        "on_pipecat",
        {
            "settings=voice": "settings=voice, text_aggregation_mode=TextAggregationMode.TOKEN",
            "async def bot": "from pipecat.services.tts_service import TextAggregationMode\n"
            "async def bot",
        },
    ),
    "pipecat-http": ("pipecat pipecat-http", "on_pipecat", {}),
    "pipecat-realtime": ("pipecat-realtime", "on_pipecat", {}),
    "livekit": ("livekit", "on_livekit", {}),
    "livekit-words": (
        "livekit",
        "on_livekit",
        {"TTS(**SPEECHKIT)": "TTS(auto_mode=False, **SPEECHKIT), use_tts_aligned_transcript=True"},
    ),
    "livekit-realtime": ("livekit-realtime", "on_livekit", {}),
    "openai-realtime": ("openai-realtime", "on_openai_realtime", {}),
}
TOOL = """
@function_tool
async def find_capital(country: str) -> str:
    'Finds the capital of a country.'
    return f"{country}: Paris"
"""
PIPECAT_TOOL = """
async def find_capital(params, country: str):
    'Finds the capital of a country.'
    await params.result_callback(f"{country}: Paris")
"""
WITH_A_TOOL = {
    "pipecat-realtime": {
        "async def bot": f"{PIPECAT_TOOL}async def bot",
        "LLMContext()": "LLMContext(tools=[find_capital])",
    },
    "livekit-realtime": {
        "import AgentSession": f"import AgentSession, function_tool{TOOL}",
        "llm=model": "llm=model, tools=[find_capital]",
    },
    "openai-realtime": {
        "import set_tracing_disabled": f"import function_tool, set_tracing_disabled{TOOL}",
        '"Assistant"': '"Assistant", tools=[find_capital]',
    },
}


@pytest.fixture
def call(client, serve, chat):
    def run(name, task, more_changes=()):
        recipes, program, changes = CALLS[name]
        url = serve(chat_url=chat.url if name.endswith("realtime") else None)
        return client.run(url, recipes, program, task, changes=changes | dict(more_changes))

    return run


@pytest.mark.parametrize("name", CALLS)
def test_an_interrupted_agent_remembers_only_what_was_heard(name, call, client, chat):
    report = call(name, "interrupt")
    assert is_about(" ".join(report["transcripts"]), f"{LINES['request']} {LINES['question']}")
    assert is_about(client.heard("answer.pcm"), LINES["answer"])

    *before, (_, request), (_, remembered), (_, question) = history(chat)
    assert is_about(request, LINES["request"]) and is_about(question, LINES["question"])
    played, story = words(client.heard("story.pcm")), words(LINES["story"])
    assert 10 <= len(played) < len(story) - 10
    assert is_about(" ".join(played), " ".join(story[: len(played)]))
    # By default LiveKit goes by a guess of its own, at a slower pace than Piper's.
    fewest = 1 if name == "livekit" else len(played) - 5
    assert fewest <= len(words(remembered)) <= len(played) + 5
    assert LINES["story"].startswith(remembered)
    if name != "openai-realtime":
        assert is_about(client.heard("greeting.pcm"), LINES["greeting"])
        assert before[-1] == ("assistant", LINES["greeting"])
    assert client.complaints() == []


@pytest.mark.parametrize("name", ["pipecat", "pipecat-realtime", "livekit", "livekit-realtime"])
def test_words_arrive_while_the_caller_speaks(name, call, client, chat, sent):
    report = call(name, "dictate")
    assert is_about(" ".join(report["transcripts"]), LINES["dictation"])
    assert is_about(history(chat)[-1][1], LINES["dictation"])
    assert is_about(client.heard("answer.pcm"), LINES["answer"])
    assert report["interims"]
    assert set(words(" ".join(report["interims"]))) <= set(words(" ".join(report["transcripts"])))
    assert any(_deltas_before_their_commits(sent))
    assert client.complaints() == []


@pytest.mark.parametrize("vad", ["", ", vad=silero.VAD.load()"], ids=["default", "silero"])
def test_livekit_may_commit_the_turns_itself(vad, call, client, chat):
    """It does so for the models that have no turn detection at OpenAI.

    Its default VAD ends a turn before the server's does, and its Silero plugin just after.
    """
    changes = {
        "use_realtime=True": f'model="gpt-live-transcribe"{vad}',
        "import elevenlabs, openai": "import elevenlabs, openai, silero",
    }
    call("livekit", "interrupt", changes)
    asked = [text for role, text in history(chat) if role == "user"]
    assert is_about(" ".join(asked), f"{LINES['request']} {LINES['question']}")
    assert is_about(client.heard("answer.pcm"), LINES["answer"])
    assert client.complaints() == []


@pytest.mark.parametrize("name", WITH_A_TOOL)
def test_a_tool_is_called_and_its_result_is_spoken_of(name, call, client, chat):
    call(name, "ask", WITH_A_TOOL[name])
    *_, asking, result = chat.requests[-1]["messages"]
    assert asking["tool_calls"][0]["function"]["name"] == "find_capital"
    assert result["role"] == "tool" and "France: Paris" in result["content"]
    assert is_about(client.heard("answer.pcm"), LINES["answer"])
    assert client.complaints() == []


def test_an_agent_speaks_up_when_the_caller_stays_silent(call, client, chat):
    settings = {"turn_detection": {"type": "server_vad", "idle_timeout_ms": 5000}}
    change = {"=SPEECHKIT": f"=SPEECHKIT | {{'initial_model_settings': {settings}}}"}
    report = call("openai-realtime", "fall_silent", change)
    assert report["timeouts"] >= 1
    assert ("assistant", LINES["answer"]) in history(chat)
    assert client.complaints() == []


def _deltas_before_their_commits(sent):
    committed = set()
    for event in sent:
        if event["type"] == "input_audio_buffer.committed":
            committed.add(event["item_id"])
        elif event["type"] == DELTA and event["item_id"] not in committed:
            yield event["delta"]
