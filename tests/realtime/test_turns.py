"""Listening: real VAD and Whisper, on Piper's speech."""

import asyncio

import numpy as np
import pytest

from speechkit.audio.pcm import decode_g711, encode_g711, to_pcm16
from speechkit.audio.read.reference import read_reference
from speechkit.audio.resample import resample
from speechkit.core.errors import EngineError
from speechkit.core.priority import BACKGROUND
from speechkit.text.scoring import comparable_words, word_error_rate
from tests.helpers import STORY, b64, eventually, hiss, silence, wav, wav16
from tests.realtime.parts import HEARD, WORDS, calling, said

MANUAL = {"input": {"turn_detection": None}}


def is_near(text, heard):
    return word_error_rate([text], [heard]) <= 0.1


def test_a_spoken_turn_is_announced_transcribed_and_answered(caller, chat, spoken, cpu_kit):
    chat.scripts = [["Good morning, ", "the market is open."]]
    caller.say(silence(1), speech := spoken(STORY[0]))
    response = caller.answer()
    assert "".join(event["delta"] for event in caller.of(WORDS)) == chat.history[0][1]
    events = [event for event in caller.events if event["type"] != WORDS]
    order = list(dict.fromkeys(event["type"] for event in events))
    assert order == [
        "session.created",
        "input_audio_buffer.speech_started",
        "input_audio_buffer.speech_stopped",
        "input_audio_buffer.committed",
        "conversation.item.added",
        HEARD,
        "conversation.item.done",
        "response.created",
        "response.output_item.added",
        "response.content_part.added",
        "response.output_audio_transcript.delta",
        "response.output_audio.delta",
        "response.output_audio.done",
        "response.output_audio_transcript.done",
        "response.content_part.done",
        "response.output_item.done",
        "response.done",
    ]
    started, stopped = events[1:3]
    assert started["audio_start_ms"] == pytest.approx(700, abs=150)
    assert stopped["audio_end_ms"] == pytest.approx(1500 + len(speech) / 16, abs=250)
    assert started["item_id"] == stopped["item_id"] == caller.of(HEARD)[0]["item_id"]
    assert is_near(STORY[0], chat.history[0][1])
    assert (response["status"], response["usage"]["total_tokens"]) == ("completed", 16)
    assert said(response) == "Good morning, the market is open."
    assert is_near(said(response), cpu_kit.transcribe(wav(caller.samples(response))).text)


@pytest.mark.parametrize("level", [1, 0.03])
def test_short_answers_make_turns_and_no_turn_loses_its_start(listener, spoken, cpu_kit, level):
    listener.update(audio={"input": {"turn_detection": {"prefix_padding_ms": 0}}})
    for text in (STORY[2], "Yes.", "No.", "Seven.", "Help me, please.", "Stop."):
        listener.say(spoken(text) * level)
        uncut = cpu_kit.transcribe(wav16(silence(1), spoken(text), silence(1)), language="en").text
        assert (
            comparable_words(listener.until(HEARD)["transcript"]) == comparable_words(uncut) != []
        )
    assert not listener.of("response.created")


def test_noise_makes_no_turn(listener):
    listener.say(hiss(3, 16000, 0.02), silence(1), hiss(0.01, 16000, 0.5))
    listener.settle()
    assert [event["type"] for event in listener.events] == ["session.created", "session.updated"]


def test_transcription_starts_at_the_pause_and_is_not_repeated(
    listener, spoken, cpu_kit, monkeypatch
):
    recognizer, calls = cpu_kit.runtime.catalog.loaded_recognizer, []
    write = recognizer.write

    def spy(encodings, options, priority):
        if priority.value < BACKGROUND:
            calls.append(encodings.samples)
        return write(encodings, options, priority)

    monkeypatch.setattr(recognizer, "write", spy)
    listener.update(audio={"input": {"turn_detection": {"silence_duration_ms": 2000}}})
    listener.say(spoken(STORY[0]), pause=0.6)
    eventually(lambda: calls)
    listener.settle()
    assert not listener.of("input_audio_buffer.speech_stopped")

    listener.say(spoken(STORY[2]), pause=0.6)  # The early transcript is now out of date.
    eventually(lambda: calls and len(calls[-1]) > len(spoken(STORY[0])) + 32000)
    count = len(calls)
    listener.say(pause=2)
    assert is_near(f"{STORY[0]} {STORY[2]}", listener.until(HEARD)["transcript"])
    assert len(calls) == count


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "turns"), [(300, 1), (20, 2)])
def test_a_long_turn_loses_no_words(serve, spoken, limit, turns):
    with calling(serve(chat_url=None, max_turn_seconds=limit)) as caller:
        caller.update(audio={"input": {"turn_detection": {"silence_duration_ms": 900}}})
        caller.say(*(piece for text in STORY for piece in (spoken(text), silence(0.2))), pause=1.5)
        heard = [caller.until(HEARD)["transcript"] for _ in range(turns)]
    assert word_error_rate([" ".join(STORY)], [" ".join(heard)]) <= 0.05


def test_turns_sent_all_at_once_come_back_in_order(listener, spoken):
    texts = [STORY[0], "Thank you.", *STORY[2:7]]
    audio = np.concatenate([piece for text in texts for piece in (spoken(text), silence(1))])
    listener.send("input_audio_buffer.append", audio=b64(to_pcm16(resample(audio, 16000, 24000))))
    heard = [listener.until(HEARD)["transcript"] for _ in texts]
    assert word_error_rate(texts, heard) <= 0.05


def test_manual_commit_and_clear(caller, chat, spoken):
    caller.update(audio=MANUAL)
    assert caller.refusal("input_audio_buffer.commit")["code"] == "input_audio_buffer_commit_empty"
    caller.say(spoken(STORY[5]))
    caller.connection.input_audio_buffer.clear()
    caller.say(spoken(STORY[0]), silence(1), spoken(STORY[2]), pause=0)
    caller.connection.input_audio_buffer.commit()
    caller.connection.response.create()  # Before the words are known.
    assert caller.answer()["status"] == "completed"
    assert caller.of("input_audio_buffer.cleared")
    assert not caller.of("input_audio_buffer.speech_started")
    ((role, text),) = chat.history
    assert role == "user" and is_near(f"{STORY[0]} {STORY[2]}", text)


def test_a_full_buffer_refuses_more_and_keeps_what_it_has(serve, spoken):
    with calling(serve(max_turn_seconds=5)) as caller:
        caller.update(audio=MANUAL)
        caller.say(spoken(STORY[0]), pause=0)
        error = caller.refusal("input_audio_buffer.append", audio=b64(bytes(48000 * 4)))
        assert "SPEECHKIT_MAX_TURN_SECONDS" in error["message"]
        content = [{"type": "input_audio", "audio": b64(bytes(48000 * 6))}]
        error = caller.refusal(
            "conversation.item.create", item={"role": "user", "content": content}
        )
        assert "SPEECHKIT_MAX_TURN_SECONDS" in error["message"]
        caller.send("input_audio_buffer.commit")
        assert is_near(STORY[0], caller.until(HEARD)["transcript"])


def test_an_audio_item_is_transcribed(caller, chat, spoken):
    audio = b64(to_pcm16(resample(spoken(STORY[0]), 16000, 24000)))
    content = [{"type": "input_text", "text": "Listen:"}, {"type": "input_audio", "audio": audio}]
    caller.connection.conversation.item.create(
        item={"type": "message", "role": "user", "content": content}
    )
    caller.connection.response.create()
    caller.answer()
    assert is_near(f"Listen: {STORY[0]}", chat.history[0][1])


@pytest.mark.parametrize(("name", "law"), [("g711_ulaw", "mulaw"), ("g711_alaw", "alaw")])
def test_a_telephone_on_the_beta_client(serve, chat, spoken, cpu_kit, name, law):
    chat.scripts = [[STORY[2]]]
    with calling(serve(), beta=True) as caller:
        session = caller.update(input_audio_format=name, output_audio_format=name)["session"]
        assert (session["output_audio_format"], session["modalities"]) == (name, ["text", "audio"])
        assert session["turn_detection"]["silence_duration_ms"] == 500
        data = encode_g711(resample(np.append(spoken(STORY[0]), silence(1)), 16000, 8000), law)
        for first in range(0, len(data), 160):
            caller.send("input_audio_buffer.append", audio=b64(data[first : first + 160]))
        response = caller.answer()
    assert is_near(STORY[0], chat.history[0][1])
    assert response["output"][0]["content"] == [{"type": "audio", "transcript": STORY[2]}]
    assert len(caller.of("conversation.item.created")) == 2
    assert caller.of("response.audio_transcript.done")[0]["transcript"] == STORY[2]
    sound = decode_g711(caller.sound(response, "response.audio.delta"), law)
    assert is_near(STORY[2], cpu_kit.transcribe(wav(sound, 8000)).text)


def test_betas_transcription_session(serve, spoken):
    with calling(serve(), beta=True, extra_query={"intent": "transcription"}) as caller:
        caller.until("transcription_session.created")
        asked = {"input_audio_transcription": {"model": "whisper-1", "language": "English"}}
        caller.connection.transcription_session.update(session=asked)
        session = caller.until("transcription_session.updated")["session"]
        assert session["input_audio_transcription"]["language"] == "English"
        caller.say(spoken(STORY[0]))
        assert is_near(STORY[0], caller.until(HEARD)["transcript"])
        assert "transcription session" in caller.refusal("response.create")["message"]


def test_without_a_chat_model_it_transcribes_and_names_the_setting(serve, spoken):
    with calling(serve(chat_url=None)) as caller:
        caller.say(spoken(STORY[0]))
        assert is_near(STORY[0], caller.until(HEARD)["transcript"])
        assert "SPEECHKIT_CHAT_URL" in caller.refusal("response.create")["message"]
        caller.update(audio={"input": {"turn_detection": {"create_response": True}}})
        caller.say(spoken(STORY[2]))
        assert "SPEECHKIT_CHAT_URL" in caller.until("error")["error"]["message"]


def test_a_failed_transcription_is_reported_and_not_answered(
    caller, chat, spoken, cpu_kit, monkeypatch
):
    async def fail(*_, **__):
        await asyncio.sleep(0.2)
        raise EngineError("Out of memory.")

    with monkeypatch.context() as patch:
        patch.setattr(cpu_kit.runtime.catalog.loaded_recognizer, "write", fail)
        caller.say(spoken(STORY[0]))
        failure = caller.until("conversation.item.input_audio_transcription.failed")
    assert failure["error"]["message"] == "Out of memory."
    caller.say(spoken(STORY[2]))
    assert caller.answer()["status"] == "completed"
    assert len(chat.requests) == 1 and is_near(STORY[2], chat.history[0][1])


def listen_for(caller, include=None, **transcription):
    audio = {"input": {"transcription": transcription}}
    return caller.update(type="transcription", audio=audio, include=include)["session"]


def test_the_agents_sdk_s_languages_and_keywords_are_heeded(listener, spoken):
    session = listen_for(listener, languages=["es"])
    assert session["audio"]["input"]["transcription"]["languages"] == ["es"]
    listener.say(spoken(STORY[0]))
    heard = listener.until(HEARD)
    assert heard["languages"] == [{"code": "es"}] and "sounds like English" in heard["warnings"][0]
    scores = ["item.input_audio_transcription.logprobs"]
    listen_for(listener, scores, languages=["yo", "en"], keywords=["Kathryn"])
    listener.say(spoken("My name is Catherine."))
    heard = listener.until(HEARD)
    assert (heard["language"], heard["transcript"]) == ("en", "My name is Kathryn.")
    assert "".join(each["token"] for each in heard["logprobs"]).strip() == heard["transcript"]


def test_each_turn_has_its_own_language_unless_it_is_a_word(listener, spoken, spanish, corpora):
    yoruba = read_reference(corpora / "recordings/yo-0.flac", 16000, 30)[0]
    listener.update(type="transcription", audio=MANUAL)
    heard = []
    for speech in (spoken(STORY[0]), spanish, spoken("No."), spoken(STORY[1]), yoruba):
        listener.say(speech)
        listener.send("input_audio_buffer.commit")
        heard.append(listener.until(HEARD))
    assert [each["language"] for each in heard[:4]] == ["en", "es", "es", "en"]
    assert heard[4]["language"] != "en" and "serves poorly" in " ".join(heard[4]["warnings"])
