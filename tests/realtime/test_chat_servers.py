"""What real chat servers send and demand, and reading a text with no chat model."""

import asyncio
import json
from contextlib import aclosing
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechkit.core.chat import ChatModelTraits
from speechkit.core.settings import Settings
from speechkit.core.transcript import Segment
from speechkit.models.chat.client import ChatClient
from speechkit.models.chat.thinking import TAGS, ThinkingFilter
from speechkit.text.scoring import word_error_rate
from speechkit.transcribe.translation import ChatTranslator
from tests.helpers import STORY, wav
from tests.realtime.parts import AUDIO, HOLD, WEATHER, call, calling, said

TEXT = {"output_modalities": ["text"]}
CUTS = st.lists(st.integers(0, 50), max_size=12)
THOUGHTFUL = ["They greet me.", "</think>", "Hello."]


def filtered(text, cuts, is_in_doubt):
    thinking, edges = ThinkingFilter(is_in_doubt), [0, *sorted(cuts), 100]
    pieces = [thinking.push(text[a:b]) for a, b in pairwise(edges)]
    return "".join(pieces) + thinking.flush(is_whole=True)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        *((f"{opening}Is 1 < 2?{closing}Yes.", "Yes.") for opening, closing in TAGS.items()),
        ("<think></think>So. <think>More.</think>Then.", "So. Then."),
        ("\n<thought>Hm.</thought>Hi.", "\nHi."),
        ("So. <thought>Hm.</thought>Hi.", "So. Hi."),
        ("<think>Use <thought>x</thought> tags.</think>Hi.", "Hi."),
        ("<think>It never ends", ""),
        ("Sure. <think>They may be a fraud", "Sure. "),
        ("<seed:think>Hm.</seed:think>Hi.", "Hi."),
        ("Models write <think> first.", "Models write <think> first."),
        ("1 <2 [Th] <laugh> <thin", "1 <2 [Th] <laugh> <thin"),
    ],
)
@given(cuts=CUTS, is_in_doubt=st.booleans())
def test_thinking_is_taken_out_wherever_the_text_is_split(text, answer, cuts, is_in_doubt):
    assert filtered(text, cuts, is_in_doubt) == answer


@given(cuts=CUTS, closing=st.sampled_from([*TAGS.values()]))
def test_any_lone_closing_tag_ends_a_thought_while_that_is_in_doubt(cuts, closing):
    assert filtered(f"Is 1 < 2?{closing}Yes.", cuts, is_in_doubt=True) == "Yes."


@pytest.mark.parametrize("closing", TAGS.values())
def test_any_lone_closing_tag_shows_the_habit(closing):
    thinking = ThinkingFilter()
    assert closing not in thinking.push(f"Plan.{closing}Hi.")
    assert thinking.lacked_opening and thinking.gave_thinking


def test_an_answer_that_may_have_been_taken_for_thinking_brings_a_warning(serve, chat):
    chat.scripts = [["It is N500. <think>Check.</think> Anything else?"]]
    with calling(serve(is_new=True)) as caller:
        caller.ask()
        assert "left out as thinking" in caller.until("response.done")["warnings"][0]


def test_thinking_is_neither_spoken_nor_remembered(caller, chat, cpu_kit):
    chat.scripts = [["<th", "ink>The user greets me.</thi", "nk>\n\n", STORY[0]]]
    caller.ask()
    response = caller.answer()
    assert said(response) == STORY[0]
    heard = cpu_kit.transcribe(wav(caller.samples(response))).text
    assert word_error_rate([STORY[0]], [heard]) <= 0.1
    caller.ask(**TEXT)
    caller.answer()
    assert chat.history[1] == ("assistant", STORY[0])


def answer_of(server, **response):
    with calling(server) as caller:
        caller.ask(**response)
        return said(caller.answer())


def assert_streams(server, chat):
    chat.scripts = [["At once,", HOLD]]
    with calling(server) as caller:
        caller.ask(**TEXT)
        assert caller.until("response.output_text.delta")["delta"] == "At once,"


def test_thinking_with_no_opening_tag_is_never_spoken(serve, chat):
    server, chat.scripts = serve(is_new=True), [THOUGHTFUL, ["No thought."], THOUGHTFUL]
    assert [answer_of(server) for _ in range(3)] == ["Hello.", "No thought.", "Hello."]


@pytest.mark.parametrize(
    "first", [["Hi."], ["<think>Hm.</think>Hi."], [{"reasoning_content": "Hm."}, "Hi."]]
)
def test_only_the_first_reply_of_an_ordinary_model_waits(serve, chat, first):
    server, chat.scripts = serve(is_new=True), [first]
    assert answer_of(server, **TEXT) == "Hi."
    assert_streams(server, chat)
    assert len(chat.requests) == 2


def test_a_long_first_reply_does_not_wait_for_its_end(serve, chat):
    chat.scripts = [["Word. " * 60, HOLD], ["OK"]]
    with calling(serve(is_new=True)) as caller:
        caller.ask(**TEXT)
        assert caller.until("response.output_text.delta")["delta"] == "Word. " * 60


@pytest.mark.parametrize(("probed", "texts"), [(["OK"], ["It is"]), (THOUGHTFUL, []), (500, [])])
def test_a_first_reply_that_is_cut_short_is_given_only_if_it_is_no_thought(
    serve, chat, probed, texts
):
    chat.scripts = [["It is", {"finish_reason": "length"}], probed]
    with calling(serve(is_new=True)) as caller:
        caller.ask(max_output_tokens=2, **TEXT)
        assert caller.answer()["status"] == "incomplete"
    assert [each["delta"] for each in caller.of("response.output_text.delta")] == texts
    assert "max_tokens" not in chat.requests[1]


def test_a_model_may_think_only_at_some_efforts(serve, chat):
    chat.scripts = [THOUGHTFUL]
    assert answer_of(serve(), reasoning={"effort": "high"}, **TEXT) == "Hello."


def test_a_tag_from_an_ordinary_model_makes_only_a_few_replies_wait(serve, chat):
    server, chat.scripts = serve(), [THOUGHTFUL] * 2
    with calling(server) as caller:
        caller.ask(**TEXT)
        assert "no opening tag" in caller.until("response.done")["warnings"][0]
    assert [answer_of(server, **TEXT) for _ in range(4)] == ["Hello.", *["Very well."] * 3]
    assert_streams(server, chat)


@pytest.mark.parametrize(
    ("earlier", "reply", "translation"),
    [
        ([], THOUGHTFUL, "Hello."),
        ([["Plain."]], THOUGHTFUL, "Hello."),
        ([], THOUGHTFUL * 2, None),
    ],
    ids=["first", "after a plain reply", "two thoughts"],
)
def test_thinking_is_never_taken_for_a_translation(chat, earlier, reply, translation):
    async def lines():
        yield Segment("Hola.", 0, 1)

    async def translations():
        async with aclosing(ChatClient(chat.url, Settings(), ChatModelTraits())) as client:
            translator = ChatTranslator(client, "en")
            for _ in earlier:
                await translator.check()
            return [each.text async for each in translator.translate(lines())]

    chat.scripts, chat.answer = [*earlier], lambda _: reply
    assert asyncio.run(translations()) == [translation]


@pytest.mark.parametrize(
    "thought",
    [
        "<think>Hm",
        {"reasoning_content": "Hm"},
        {"reasoning": "Hm"},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]},
    ],
)
def test_thinking_has_a_deadline(serve, chat, thought):
    chat.scripts = [[thought, HOLD]]
    with calling(serve(max_thinking_seconds=0.2)) as caller:
        caller.ask()
        response = caller.answer()
    assert "SPEECHKIT_MAX_THINKING_SECONDS" in response["status_details"]["error"]["message"]
    assert response["output"] == []


def test_reasoning_and_extra_fields_are_passed_on(serve, chat):
    extra = {"chat_template_kwargs": {"enable_thinking": False}, "stream_options": None}
    with calling(serve(chat_extra_body=json.dumps(extra | {"temperature": 1}))) as caller:
        caller.connection.session.update(session={"reasoning": {"effort": "low"}, **TEXT})
        assert caller.until("session.updated")["warnings"] == []
        for response in ({}, {"reasoning": {"effort": "none"}, "temperature": 0}):
            caller.ask(**response)
            caller.answer()
        caller.connection.session.update(session={"store": False})
        assert "store" in caller.until("session.updated")["warnings"][0]
    sent = [(each["reasoning_effort"], each["temperature"]) for each in chat.requests]
    assert sent == [("low", 1), ("none", 0)]
    assert chat.requests[0]["chat_template_kwargs"] == {"enable_thinking": False}
    assert "stream_options" not in chat.requests[0]


def test_a_reasoning_model_gets_its_cap_by_the_name_that_it_takes(caller, chat):
    chat.unsupported = {"max_tokens": "unsupported_parameter", "temperature": "unsupported_value"}
    caller.ask(max_output_tokens=50, temperature=0.2, **TEXT)
    done = caller.until("response.done")
    assert said(done["response"]) == "Very well." and "temperature" in done["warnings"][0]
    assert chat.requests[-1]["max_completion_tokens"] == 50
    chat.requests.clear()
    caller.ask(max_output_tokens=60, **TEXT)
    caller.answer()
    assert [request["max_completion_tokens"] for request in chat.requests] == [60]


def test_a_model_that_cannot_reason_answers_without(caller, chat):
    chat.unsupported = {"reasoning_effort": None}
    caller.ask(reasoning={"effort": "low"}, **TEXT)
    done = caller.until("response.done")
    assert said(done["response"]) == "Very well." and "reasoning_effort" in done["warnings"][0]


def test_the_user_comes_first_and_last_when_the_agent_greets(caller, chat):
    caller.update(**TEXT)
    for _ in range(2):
        caller.send("response.create")
        caller.answer()
    caller.ask("Hello.")
    caller.answer()
    roles = [[message["role"] for message in request["messages"]] for request in chat.requests]
    assert roles == [["system", "user"], *[["system", "user", "assistant", "user"]] * 2]
    assert all(message["content"] for each in chat.requests for message in each["messages"])


def test_geminis_calls_keep_their_signature_and_need_no_index(caller, chat):
    signature = {"google": {"thought_signature": "EjQK"}}
    first, second = (call(None, "", "get_weather", f'{{"city": "{city}"}}') for city in "AB")
    first["tool_calls"][0]["extra_content"] = signature
    chat.scripts = [[first, second]]
    caller.ask(tools=[WEATHER])
    for item in caller.answer()["output"]:
        result = {"type": "function_call_output", "call_id": item["call_id"], "output": "Sun"}
        caller.send("conversation.item.create", item=result)
    caller.send("response.create", response=TEXT)
    caller.answer()
    calls = chat.requests[1]["messages"][2]["tool_calls"]
    assert [each.get("extra_content") for each in calls] == [signature, None]


def test_content_may_be_a_list(caller, chat):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    chat.scripts = [[{"content": [thought, {"type": "text", "text": "Good"}]}, " day."]]
    caller.ask(**TEXT)
    assert said(caller.answer()) == "Good day."


def test_parallel_calls_can_be_forbidden(caller, chat):
    chat.scripts = [[call(0, "a", "get_weather"), call(1, "b", "get_weather")]]
    caller.ask(tools=[WEATHER], parallel_tool_calls=False)
    done = caller.until("response.done")
    assert chat.requests[0]["parallel_tool_calls"] is False
    assert [item["call_id"] for item in done["response"]["output"]] == ["a"]
    assert "parallel_tool_calls" in done["warnings"][0]


@pytest.mark.parametrize("script", [[], [" \n"], ["<think>Hm.</think>"]])
def test_an_empty_answer_fails(caller, chat, script):
    chat.scripts = [script]
    caller.ask()
    assert caller.answer()["status_details"]["error"]["code"] == "chat_empty"


def test_an_answer_that_thinking_left_no_room_for_says_so(caller, chat):
    chat.scripts = [["<think>Hm", {"finish_reason": "length"}]]
    caller.ask()
    done = caller.until("response.done")
    assert done["response"]["status"] == "incomplete" and "thinking" in done["warnings"][0]


def read_aloud(caller, text):
    item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
    asked = {"instructions": "Read the user text aloud verbatim. Add nothing.", "input": [item]}
    caller.send("response.create", response=asked)


@pytest.mark.parametrize("settings", [{}, {"chat_url": None}])
def test_a_text_to_read_verbatim_reaches_no_chat_model(serve, chat, cpu_kit, settings):
    text = f"{STORY[0]} What is the capital of France?"
    with calling(serve(max_text_characters=200, **settings)) as caller:
        read_aloud(caller, text)
        response = caller.answer()
        assert (response["status"], said(response)) == ("completed", text)
        heard = cpu_kit.transcribe(wav(caller.samples(response))).text
        assert word_error_rate([text], [heard]) <= 0.1
        for wordless in ("👍", " ", ""):
            read_aloud(caller, wordless)
            caller.until(AUDIO)
            assert caller.answer()["status"] == "completed"
        read_aloud(caller, "word " * 50)
        assert "SPEECHKIT_MAX_TEXT_CHARACTERS" in caller.until("error")["error"]["message"]
    assert chat.requests == []
