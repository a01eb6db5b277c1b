"""Answering, against a scripted chat server."""

import asyncio
import json

import pytest

from speechkit.text.scoring import comparable_words
from tests.helpers import REFERENCE, STORY, eventually, wav
from tests.realtime.parts import AUDIO, BREAK, HEARD, HOLD, WEATHER, call, calling, said
from tests.scripted import speech

TEXT = {"output_modalities": ["text"]}


@pytest.mark.parametrize("opening", ["Well now,", "Well now, and", "Well now.", "Hm\nI"])
def test_speech_begins_before_the_model_has_finished(caller, chat, opening):
    chat.scripts = [[opening, HOLD, " see."]]
    caller.ask()
    caller.until(AUDIO)
    chat.release.set()
    assert said(caller.answer()) == f"{opening} see."
    deltas = caller.of("response.output_audio_transcript.delta")
    assert "".join(event["delta"] for event in deltas) == f"{opening} see."


def test_settings_reach_the_model_and_a_responses_own_do_not_last(serve, chat):
    chat.scripts = [["Ẹ káàárọ̀", "\u2028ƙasa"]]
    with calling(serve(chat_model="m", chat_api_key="secret")) as caller:
        caller.update(instructions="Be brief.", max_output_tokens=50, **TEXT)
        caller.write("I am Ada.", role="system")
        caller.ask("Báwo?", instructions="Be kind.", metadata={"topic": "a"})
        response = caller.answer()
        assert (said(response), response["metadata"]) == ("Ẹ káàárọ̀\u2028ƙasa", {"topic": "a"})
        caller.ask("And you?")
        caller.answer()
    assert not caller.of(AUDIO)
    systems = [request["messages"][0]["content"] for request in chat.requests]
    assert systems == ["Be kind.\n\nI am Ada.", "Be brief.\n\nI am Ada."]
    assert chat.history == [("user", "Báwo?"), ("assistant", said(response)), ("user", "And you?")]
    assert (chat.requests[1]["model"], chat.requests[1]["max_tokens"]) == ("m", 50)
    assert chat.keys == ["Bearer secret"] * 2


def test_tool_calls_go_out_and_their_results_continue_the_answer(caller, chat):
    chat.scripts = [
        [
            "Let me look.",
            call(0, "a", "get_weather", '{"ci'),
            call(1, "b", "get_weather"),
            call(0, arguments='ty": "Ọ̀yọ́"}'),
        ],
        [call(0, "a", "get_weather", "{}")],
        ["It is sunny."],
    ]
    caller.update(tools=[WEATHER], tool_choice={"type": "function", "name": "get_weather"})
    caller.ask()
    _, first, second = caller.answer()["output"]
    assert (json.loads(first["arguments"]), second["arguments"]) == ({"city": "Ọ̀yọ́"}, "{}")
    done = caller.of("response.function_call_arguments.done")
    assert [(e["call_id"], e["name"], e["output_index"]) for e in done] == [
        ("a", "get_weather", 1),
        ("b", "get_weather", 2),
    ]
    assert chat.requests[0]["tools"][0]["function"]["parameters"] == WEATHER["parameters"]
    assert chat.requests[0]["tool_choice"]["function"] == {"name": "get_weather"}

    result = {"type": "function_call_output", "call_id": "a", "output": "Sunny"}
    caller.write("Hurry.")
    caller.send("conversation.item.create", item=result)
    for bad in ({}, {"call_id": "c"}):
        assert (
            caller.refusal("conversation.item.create", item=result | bad)["param"] == "item.call_id"
        )
    caller.send("response.create")
    (again,) = caller.answer()["output"]
    assert again["call_id"] != "a"
    assert chat.history[1:] == [
        ("assistant", "Let me look."),
        ("tool", "Sunny"),
        ("tool", "No result has come back yet."),
        ("user", "Hurry."),
    ]
    caller.send("conversation.item.create", item=result | {"call_id": again["call_id"]})
    caller.send("response.create")
    response = caller.answer()
    assert said(response) == "It is sunny." and caller.sound(response)


@pytest.mark.parametrize(
    ("script", "code", "cause"),
    [
        (500, "chat_error", "500: Not now"),
        (429, "rate_limit_exceeded", "429"),
        (401, "chat_error", "SPEECHKIT_CHAT_API_KEY"),
        ([HOLD], "chat_timeout", "SPEECHKIT_CHAT_TIMEOUT_SECONDS"),
        (["One. And", HOLD], "chat_timeout", "sent nothing"),
        (["One. And", BREAK], "chat_error", "broke off"),
        ([b"data: <html>\n\n"], "chat_error", "not a chat completion"),
        ([b'data: {"error": {"message": "No memory"}}\n\n'], "chat_error", "No memory"),
        ([call(0, "a", "get_weather", '{"city": ')], "chat_error", "JSON object"),
    ],
)
def test_a_chat_servers_fault_fails_only_that_response(serve, chat, script, code, cause):
    chat.scripts = [script]
    with calling(serve(chat_timeout_seconds=2, chat_api_key="secret")) as caller:
        caller.ask()
        failed = caller.answer()
        caller.ask()
        assert said(caller.answer()) == "Very well."
    error = failed["status_details"]["error"]
    assert (failed["status"], error["code"]) == ("failed", code)
    assert cause in error["message"] and "secret" not in error["message"]
    assert all(item["status"] == "incomplete" for item in failed["output"])


def test_a_chat_server_that_is_down_is_named(serve, dead_address):
    with calling(serve(chat_url=f"http://{dead_address}")) as caller:
        caller.ask()
        assert "SPEECHKIT_CHAT_URL" in caller.answer()["status_details"]["error"]["message"]


def test_a_reply_that_is_cut_says_so_and_calls_no_tool(serve, chat):
    chat.scripts = [
        ["So", call(0, "a", "get_weather", '{"ci'), {"finish_reason": "length"}],
        ["word "] * 100,
    ]
    with calling(serve(max_text_characters=100)) as caller:
        for _ in range(2):
            caller.ask(**TEXT)
            response = caller.answer()
            assert response["status_details"] == {
                "type": "incomplete",
                "reason": "max_output_tokens",
            }
            assert [item["type"] for item in response["output"]] == ["message"]
    assert "SPEECHKIT_MAX_TEXT_CHARACTERS" in caller.events[-1]["warnings"][0]


def test_speaking_over_an_answer_stops_its_audio_the_chat_and_the_engine(
    serve, scripted, chat, spoken
):
    handler, engine = scripted()
    server = serve(handler.kit)
    engine.inner.script = lambda text: [*speech(12)[:-1], *[0.05] * 5000]
    chat.scripts = [["I will talk, and talk. And", HOLD], ["👍"]]
    with calling(server) as caller:
        caller.ask()
        caller.until(AUDIO)
        eventually(lambda: engine.running == 2)
        caller.say(spoken(STORY[0])[:8000], pause=0)
        caller.until("input_audio_buffer.speech_started")
        mark = len(caller.events)
        assert caller.answer()["status_details"] == {"type": "cancelled", "reason": "turn_detected"}
        eventually(lambda: engine.running == 0 and chat.hang_ups == 1)
        caller.say(spoken(STORY[0])[8000:])
        assert caller.answer()["status"] == "completed"
    assert AUDIO not in [event["type"] for event in caller.events[mark:]]
    assert "children walked" in chat.history[-1][1]
    assert not any("and talk" in text for _, text in chat.history)


def test_without_interruptions_a_turn_waits_for_the_answer_before_it(caller, chat, spoken):
    chat.scripts = [["One moment,", HOLD, " please."]]
    caller.update(audio={"input": {"turn_detection": {"interrupt_response": False}}})
    caller.ask()
    caller.say(spoken(STORY[0]))
    caller.until(HEARD)
    assert caller.refusal("response.create")["code"] == "conversation_already_has_active_response"
    chat.release.set()
    assert [said(caller.answer()) for _ in range(2)] == ["One moment, please.", "Very well."]


@pytest.mark.parametrize("is_finished", [True, False])
def test_truncating_leaves_only_what_was_played(caller, chat, cpu_kit, spoken, is_finished):
    chat.scripts = [[f"{STORY[0]} {STORY[1]} ", *([] if is_finished else [HOLD]), STORY[2]]]
    caller.ask()
    item_id = caller.until(AUDIO)["item_id"]
    caller.until("response.done" if is_finished else "response.output_audio_transcript.delta")
    past = caller.refusal("conversation.item.truncate", item_id=item_id, audio_end_ms=60_000)
    assert past["param"] == "audio_end_ms"
    caller.connection.conversation.item.truncate(item_id=item_id, content_index=0, audio_end_ms=800)
    assert caller.until("conversation.item.truncated")["audio_end_ms"] == 800
    mark = len(caller.events)
    caller.ask("Go on.", **TEXT)
    caller.answer()
    assert AUDIO not in [event["type"] for event in caller.events[mark:]]

    played = caller.samples(caller.of("response.done")[0]["response"])
    words = cpu_kit.transcribe(wav(played), word_times=True).words
    kept = comparable_words(chat.history[1][1])
    assert kept == comparable_words(STORY[0])[: len(kept)]
    assert abs(len(kept) - sum(word.end <= 0.8 for word in words)) <= 1 and kept


def test_cancelling(caller, chat):
    chat.scripts = [[HOLD]]
    assert caller.refusal("response.cancel")["code"] == "response_cancel_not_active"
    caller.ask()
    eventually(lambda: chat.requests)
    assert (
        caller.refusal("response.cancel", response_id="x")["code"] == "response_cancel_not_active"
    )
    caller.connection.response.cancel()
    response = caller.answer()
    assert response["status_details"]["reason"] == "client_cancelled"
    assert response["usage"]["input_tokens"] == 0  # Pipecat fails on a null here,
    assert caller.events[0]["session"]["audio"]["input"]["transcription"]["model"]  # and here.
    eventually(lambda: chat.hang_ups == 1)


def test_items_are_inserted_retrieved_deleted_and_kept_aside(caller, chat):
    caller.write("Second.")
    second = caller.until("conversation.item.done")["item"]
    caller.write("First.", previous_item_id="root")
    caller.write("Third.", previous_item_id=second["id"])
    caller.connection.conversation.item.retrieve(item_id=second["id"])
    assert caller.until("conversation.item.retrieved")["item"] == second
    aside = {"conversation": "none", "input": [{"type": "item_reference", "id": second["id"]}]}
    caller.send("response.create", response=aside | TEXT)
    assert caller.answer()["conversation_id"] is None
    assert chat.history == [("user", "Second.")]
    caller.connection.conversation.item.delete(item_id=second["id"])
    caller.send("response.create", response=TEXT)
    caller.answer()
    assert chat.history == [("user", "First.\nThird.")]


def test_the_oldest_items_leave_a_full_history_and_the_caller_is_told(serve, chat):
    with calling(serve(max_history_characters=300)) as caller:
        caller.write("Keep this.", role="system")
        for text in STORY:
            caller.ask(text, **TEXT)
            caller.answer()
        caller.write("x" * 300, event_id="long")
        assert "SPEECHKIT_MAX_HISTORY_CHARACTERS" in caller.until("error")["error"]["message"]
    assert chat.requests[-1]["messages"][0]["content"].endswith("Keep this.")
    assert chat.history[0][0] == "user" and chat.history[-1] == ("user", STORY[-1])
    assert sum(len(text) for _, text in chat.history) <= 300
    assert len(caller.of("conversation.item.deleted")) >= 2 * len(STORY) - 1 - len(chat.history)


def test_a_stored_voice_speaks_and_markdown_does_not(serve, scripted, chat, tmp_path):
    handler, engine = scripted(voice_store=tmp_path)
    voice = handler.kit.create_voice("Ada", [("Hello world", REFERENCE / "hello.wav")])
    chat.scripts = [["**Good** day"]]
    with calling(serve(handler.kit)) as caller:
        unknown = {"audio": {"output": {"voice": {"id": voice.id[:-4] + "0000"}}}}
        assert caller.refusal("session.update", session=unknown)["code"] == "not_found"
        caller.update(audio={"output": {"voice": {"id": voice.id}}})
        caller.ask()
        assert said(caller.answer()) == "**Good** day"
    handler.kit.speak("Good day", voice="Ada")
    assert engine.calls[-2].prompt == engine.calls[-1].prompt


def test_a_disconnect_frees_everything(serve, scripted, chat):
    async def count_tasks():
        return len(asyncio.all_tasks())

    handler, engine = scripted()
    server = serve(handler.kit)
    engine.inner.script = lambda text: [*speech(12)[:-1], *[0.05] * 5000]
    before = handler.kit.bridge.call(count_tasks())
    chat.scripts = [["I will talk, and", HOLD]]
    with calling(server) as caller:
        caller.ask()
        caller.until(AUDIO)
        assert server.metric("speechkit_conversations") == 1
    eventually(lambda: (engine.running, chat.hang_ups) == (0, 1))
    eventually(lambda: server.metric("speechkit_conversations") == 0)
    eventually(lambda: handler.kit.bridge.call(count_tasks()) == before)


def test_an_answer_goes_before_what_was_said_while_it_was_awaited(caller, chat):
    chat.scripts = [[HOLD, "First answer."]]
    caller.ask("First.", **TEXT)
    eventually(lambda: chat.requests)
    caller.write("Second.")
    caller.settle()
    chat.release.set()
    caller.answer()
    caller.send("response.create", response=TEXT)
    caller.answer()
    assert [text for _, text in chat.history] == ["First.", "First answer.", "Second."]
