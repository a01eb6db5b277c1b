"""The gateway to Nemotron VoiceChat, against a stand-in for its server."""

import json

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

from speechkit.audio.pcm import decode_g711, to_pcm16
from speechkit.audio.resample import resample
from speechkit.server.realtime import nemotron_link as duplex
from tests.helpers import STORY, b64, eventually, hiss, snr_db
from tests.realtime.omni import RESUME_TOKEN, TONE, omni_server
from tests.realtime.parts import HEARD, WEATHER, calling, said


@pytest.fixture
def omni():
    with omni_server() as omni:
        yield omni


@pytest.fixture
def gateway(omni, serve):
    return serve(duplex_url=omni.url)


def test_it_greets_alone_and_opens_the_model_with_the_first_update(omni, gateway):
    with calling(gateway) as caller:
        abilities = caller.until("session.created")["session"]["capabilities"]
        assert not any(abilities[name] for name in ("interruption", "truncation", "transcription"))
        assert omni.sessions == []
        audio = {"input": {"turn_detection": {"type": "server_vad"}}, "output": {"voice": "ash"}}
        updated = caller.update(instructions="Be brief.", tools=[WEATHER], audio=audio)
        assert updated["session"]["audio"]["input"]["turn_detection"] is None
        assert [text.split()[0] for text in updated["warnings"]] == [
            "audio.input.turn_detection",
            "audio.output.voice",
        ]
        assert caller.update(instructions="Be brief.", tools=[WEATHER])["warnings"] == []
        for change in ({"instructions": "Be long."}, {"tools": []}):
            assert "fixed" in caller.refusal("session.update", session=change)["message"]
    ((instructions, tools),) = [(each["instructions"], each["tools"]) for each in omni.sessions]
    assert (instructions, tools) == ("Be brief.", [WEATHER])


def test_audio_arrives_whole_in_frames_never_faster_than_real_time(omni, gateway):
    sound = resample(hiss(2, 8000), 8000, 24000)
    with calling(gateway) as caller:
        for piece in np.array_split(sound, 7):
            caller.send("input_audio_buffer.append", audio=b64(to_pcm16(piece)))
        caller.send("input_audio_buffer.commit")
        caller.until("input_audio_buffer.committed")
        eventually(lambda: len(omni.frames) >= 40)  # Silence keeps coming after it.
    heard = np.concatenate(omni.frames)
    assert snr_db(heard[:32000], resample(sound, 24000, 16000)) > 60
    assert not heard[32000:].any()
    assert omni.times[39] - omni.times[0] > 35 * 0.08
    assert omni.sessions[0]["instructions"] is None and omni.acknowledged >= 32


def test_an_answer_flows_with_no_input_and_shows_nothing_of_the_server(omni, gateway, monkeypatch):
    monkeypatch.setattr(duplex, "HEARTBEAT_SECONDS", 0.3)
    with calling(gateway) as caller:
        caller.update()
        omni.speak()
        response = caller.answer()
    assert said(response) == "Hello."
    assert snr_db(caller.samples(response), resample(TONE, 22050, 24000)) > 60
    assert {event["type"] for event in caller.events[2:]} == {
        "response.created",
        "response.output_audio.delta",
        "response.output_audio_transcript.delta",
        "response.output_audio.done",
        "response.done",
    }
    everything = json.dumps(caller.events)
    assert not any(word in everything for word in (RESUME_TOKEN, "server_event_seq", "session_id"))
    assert {"type": "session.heartbeat"} in omni.received


def test_a_tool_call_on_a_telephone_with_the_beta_client(omni, gateway):
    result = {"type": "function_call_output", "call_id": "c", "output": "Sunny"}
    with calling(gateway, beta=True) as caller:
        caller.update(tools=[WEATHER], output_audio_format="g711_ulaw")
        omni.call("get_weather", '{"city": "Kano"}')
        assert caller.until("response.function_call_arguments.done")["name"] == "get_weather"
        caller.answer()
        for bad in ({"call_id": "d"}, {"output": {}}):
            error = caller.refusal("conversation.item.create", item=result | bad)
            assert error["code"] == "invalid_function_call_output"
        caller.send("conversation.item.create", item=result)
        caller.send("response.create", response={"metadata": {"a": "b"}})
        response = caller.answer()
        assert caller.refusal("conversation.item.create", item=result)["param"] == "item.call_id"
    assert len(caller.of("conversation.item.created")) == 2
    sound = decode_g711(caller.sound(response, "response.audio.delta"), "mulaw")
    assert snr_db(sound, resample(TONE, 22050, 8000)) > 30


def test_what_the_model_cannot_do_is_answered_without_it(omni, gateway):
    six = [WEATHER | {"name": name} for name in "abcdef"]
    with calling(gateway) as caller:
        for session, cause in [
            ({"tools": six}, "at most 5"),
            ({"tools": [{"type": "function"}]}, "name"),
            ({"extra_body": {"nvc_max_model_len": 9}}, "nvc_max_model_len"),
            ({"type": "transcription"}, "intent=transcription"),
        ]:
            assert cause in caller.refusal("session.update", session=session)["message"]
        assert omni.sessions == []
        caller.update()
        for type in ("response.cancel", "response.create", "conversation.item.truncate"):
            assert caller.refusal(type)["code"] == "unsupported"
        assert caller.refusal("conversation.item.create", item={})["code"] == "unsupported"
        assert caller.refusal("session.resume")["code"] == "invalid_event"
        assert caller.refusal("conversation.item.retrieve", item_id="x")["code"] == "item_not_found"
        omni.send("error", error="Route refused", code="unsupported")
        assert caller.until("error")["error"]["message"] == "Route refused"


def test_one_caller_at_a_time_and_leaving_frees_the_model(omni, gateway, spoken):
    for _ in range(2):
        with calling(gateway) as caller:
            caller.update()
            with pytest.raises(InvalidStatus, match="429"), calling(gateway):
                pass
            with calling(gateway, extra_query={"intent": "transcription"}) as listener:
                listener.say(spoken(STORY[0]))
                assert "market" in listener.until(HEARD)["transcript"]
    eventually(lambda: not omni.is_taken)
    assert len(omni.sessions) == 2


def test_the_key_applies(omni, serve):
    with (
        pytest.raises(InvalidStatus, match="401"),
        calling(serve(duplex_url=omni.url, api_key="k")),
    ):
        pass


@pytest.mark.parametrize("fault", ["busy", "down", "expired", "dropped"])
def test_the_models_failure_is_told_and_ends_the_conversation(omni, serve, dead_address, fault):
    nowhere = f"ws://{dead_address}"
    omni.is_taken = fault == "busy"
    with calling(serve(duplex_url=nowhere if fault == "down" else omni.url)) as caller:
        caller.send("session.update", session={})
        if fault in ("expired", "dropped"):
            caller.until("session.updated")
            omni.send(
                "session.expired", reason="ttl"
            ) if fault == "expired" else omni.socket.close()
        message = caller.until("error")["error"]["message"]
        caller.until("closed")
    causes = {
        "busy": "No free",
        "down": "SPEECHKIT_DUPLEX_URL",
        "expired": "ttl",
        "dropped": "lost",
    }
    assert causes[fault] in message


def test_a_failed_response_has_openais_error(omni, gateway):
    with calling(gateway) as caller:
        caller.update()
        details = {"type": "failed", "reason": "runtime_append_failed"}
        omni.send("response.done", response={"status": "failed", "status_details": details})
        assert "runtime_append_failed" in caller.answer()["status_details"]["error"]["message"]


def test_late_audio_catches_up_in_its_pauses_and_loses_no_sound(omni, gateway):
    sound = resample(hiss(0.32, 8000), 8000, 24000)
    late = np.concatenate(
        [sound, np.zeros(24000 * 4, np.float32), sound, np.zeros(4800, np.float32)]
    )
    with calling(gateway) as caller:
        caller.send("input_audio_buffer.append", audio=b64(to_pcm16(late)))
        eventually(lambda: len(omni.frames) >= 20)
    assert sum(frame.std() > 0.05 for frame in omni.frames[:20]) == 8
