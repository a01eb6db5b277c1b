"""/v1/audio/speech, through OpenAI's client."""

import base64
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
import requests
import soundfile

from speechkit.audio.pcm import decode_g711, from_pcm16
from speechkit.audio.read.decode import AudioReader
from speechkit.core.errors import EngineError
from speechkit.models.orpheus.vocabulary import END_OF_SPEECH
from tests.audio.signals import mono_blocks
from tests.helpers import REFERENCE, STORY, b64, eventually, prose, reading_books, resolve, snr_db
from tests.models import VLLM_MAX_STREAMS
from tests.scripted import speech

pytestmark = pytest.mark.slow

SPEECH = "/v1/audio/speech"
ENDLESS = speech(600)[:-1]


def say(server, text="Hi there", format="pcm", voice="alloy", **extra):
    return server.openai.audio.speech.create(
        model="tts-1", input=text, voice=voice, response_format=format, extra_body=extra
    )


def events(response):
    return [json.loads(line[6:]) for line in response.text.splitlines() if line]


def test_openai_s_client_gets_mp3_and_events(server):
    reply = server.openai.audio.speech.create(model="gpt-4o-mini-tts", input="Hi", voice="onyx")
    assert reply.response.headers["content-type"] == "audio/mpeg"
    assert "x-speechkit-warnings" not in reply.response.headers
    assert 0.2 < soundfile.info(io.BytesIO(reply.content)).duration < 2
    *deltas, done = events(say(server, stream_format="sse"))
    assert {delta["type"] for delta in deltas} == {"speech.audio.delta"}
    assert sum(len(base64.b64decode(delta["audio"])) for delta in deltas) > 20_000
    assert (done["type"], done["finish_reason"]) == ("speech.audio.done", "stop")
    assert set(done["usage"]) == {"input_tokens", "output_tokens", "total_tokens"}


def test_events_bring_each_parts_times_before_the_end(cpu_server):
    reply = say(cpu_server, prose(700), stream_format="sse", timestamps=True)
    *deltas, done = events(reply)
    early = [word for delta in deltas for word in delta.get("timestamps", {}).get("words", ())]
    assert len(early) > 20 and early == done["timestamps"]["words"][: len(early)]


def test_a_spare_voice_speaks_by_its_name(cpu_server):
    john = "en_US-john-medium"
    replies = [say(cpu_server, **choice) for choice in ({"voice": john}, {"model": john}, {})]
    assert not any("x-speechkit-warnings" in reply.response.headers for reply in replies)
    assert replies[0].content == replies[1].content != replies[2].content


def test_every_format_holds_the_whole_speech(scripted_server):
    server = scripted_server(lambda text: speech(24))
    seconds = 24 * 2048 / 24000
    for format in ("mp3", "opus", "aac", "flac", "wav", "m4a"):
        with AudioReader(say(server, format=format).content) as reader:
            length = sum(map(len, mono_blocks(reader))) / reader.sample_rate
        assert seconds - 0.001 <= length < seconds + 0.1, format
    for law in ("mulaw", "alaw"):
        assert len(decode_g711(say(server, format=law).content, law)) == seconds * 8000
    assert len(say(server, sample_rate=16000).content) == seconds * 32000


def test_a_stream_has_one_header_and_equals_the_whole_file(scripted_server):
    server = scripted_server()
    streamed = say(server, prose(400), "wav").content
    whole = say(server, prose(400), "wav", stream=False).content
    assert streamed.count(b"RIFF") == 1
    assert int.from_bytes(whole[4:8], "little") == len(whole) - 8
    assert snr_db(from_pcm16(streamed[44:]), from_pcm16(whole[44:])) > 60


def test_speed_changes_the_length_and_not_the_pitch(cpu_server, spoken):
    def pitch(samples):
        frames = samples[: len(samples) // 1200 * 1200].reshape(-1, 1200)
        loud = frames[frames.std(axis=1) > 0.05]
        return np.median([np.correlate(f, f, "full")[1260:1440].argmax() + 61 for f in loud])

    plain, fast = (from_pcm16(say(cpu_server, STORY[0], speed=s).content) for s in (1, 1.5))
    assert len(fast) / len(plain) == pytest.approx(2 / 3, abs=0.01)
    assert pitch(fast) == pytest.approx(pitch(plain), rel=0.08)


def test_extra_fields_clone_translate_and_sample(scripted_server, narrow_codec):
    server = scripted_server(codec_model=str(narrow_codec))
    audio = b64((REFERENCE / "hello.wav").read_bytes())
    say(server, reference_audio=audio, reference_text="Hello world", method="m1")
    reply = say(server, cloning_features=resolve("@features/one_pair.b64"))
    assert "x-speechkit-warnings" not in reply.response.headers
    say(server, mode="translate", language="yo", temperature=0.2, seed=4, voice={"id": "Moyo"})
    by_audio, by_features, translated = server.engine.calls
    assert by_audio.prompt == by_features.prompt and len(by_audio.prompt) == 124
    assert translated.text == "Moyo - Yoruba: Hi there"
    assert (translated.sampling.temperature, translated.sampling.seed) == (0.2, 4)


def test_openai_s_voices_map_to_different_ones_of_ours(scripted_server):
    server = scripted_server()
    for name in ("alloy", "onyx", "coral", "nova", "sage", "marin"):
        say(server, voice=name)
    default, deep, *others = (call.text.partition(":")[0] for call in server.engine.calls)
    assert (default, deep) == ("Eniola", "leo")
    assert len({*others} - {"dan", "leo", "zac"}) == 4


def test_a_user_s_text_stays_text_in_a_header(scripted_server):
    model, server = "Ọ̀\r\nSet-Cookie: a=b\x7f", scripted_server(strict_models=False)
    headers = server.post(
        SPEECH, json={"input": "Hi", "model": model, "instructions": "Whisper"}
    ).headers
    assert "set-cookie" not in headers
    instructions, unknown = json.loads(headers["x-speechkit-warnings"])
    assert "instructions" in instructions and repr(model) in unknown


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"text": " "}, "input"),
        ({"format": "midi"}, "response_format"),
        ({"speed": 9}, "speed"),
        ({"format": "mp3", "sample_rate": 9999}, "sample_rate"),
    ],
)
def test_a_bad_request_is_openai_s_error(fields, param, cpu_server):
    with pytest.raises(openai.BadRequestError) as caught:
        say(cpu_server, **fields)
    assert (caught.value.param, caught.value.type) == (param, "invalid_request_error")


def test_a_failure_never_looks_like_a_whole_file(scripted_server):
    server = scripted_server(
        lambda text: [*speech(9 * ("late" in text))[:-1], 0.3, EngineError("Oh")]
    )
    with pytest.raises(openai.InternalServerError, match="Oh"):
        say(server, "early")
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        server.post(SPEECH, json={"input": "late", "response_format": "wav"})
    last = events(server.post(SPEECH, json={"input": "late", "stream_format": "sse"}))[-1]
    assert last["error"]["message"] == "Oh"
    assert server.metric('speechkit_errors_total{code="engine_error"}') == 3


def test_cuts_are_told(scripted_server):
    server = scripted_server(lambda text: [*ENDLESS[:70], 0.3, *ENDLESS[70:]])
    assert events(say(server, "Hi.", stream_format="sse"))[-1]["finish_reason"] == "length"
    whole = say(server, "Hi.", stream=False).response
    assert whole.headers["x-speechkit-finish-reason"] == "length"
    assert len(say(server, max_new_tokens=70).content) == 10 * 4096
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        server.post(SPEECH, json={"input": prose(70), "response_format": "pcm"})
    assert server.metric('speechkit_cuts_total{task="speak"}') == 4


def test_audio_arrives_while_the_model_works_and_a_hang_up_stops_it(scripted_server):
    server = scripted_server(lambda text: [*speech(3)[:-1], 600.0])
    with server.post(
        SPEECH, json={"input": prose(900), "response_format": "pcm"}, stream=True
    ) as r:
        chunks = r.iter_content(None)
        assert next(chunks)
        assert server.engine.running == 4
    eventually(lambda: server.engine.running == 0)
    assert server.metric("speechkit_time_to_first_audio_seconds_count") == 1


@pytest.mark.vllm
def test_on_vllm_a_live_caller_passes_books_that_fill_the_engine(vllm_server, vllm_spy):
    with reading_books(vllm_server.kit, 3, voice="Eniola", temperature=0):
        eventually(lambda: sum(bool(call.tokens) for call in vllm_spy.calls) >= VLLM_MAX_STREAMS)
        assert len(say(vllm_server, "Hi", voice="Eniola", temperature=0).content) == 10 * 4096
        ended = [call.text for call in vllm_spy.calls if END_OF_SPEECH in call.tokens]
        assert ended == ["Eniola: Hi"]
        eventually(lambda: vllm_spy.running == VLLM_MAX_STREAMS)
    assert vllm_spy.most_running == VLLM_MAX_STREAMS


@pytest.mark.vllm
def test_on_vllm_a_hang_up_aborts_a_book(vllm_server):
    requests_of = (
        vllm_server.kit.runtime.catalog.loaded_synthesizer.engine.engine.llm.output_processor
    )
    book = {"input": prose(100_000), "voice": "Eniola", "response_format": "pcm", "temperature": 0}
    with vllm_server.post(SPEECH, json=book, stream=True) as reply:
        chunks = reply.iter_content(None)
        next(chunks)
        assert requests_of.get_num_unfinished_requests() > 8
    eventually(lambda: requests_of.get_num_unfinished_requests() == 0)


def test_on_piper_a_live_caller_passes_the_books_that_wait(cpu_server, monkeypatch):
    piper = cpu_server.kit.runtime.catalog.loaded_synthesizer
    real, gate, asked, begun = piper._speak, threading.Event(), [], []

    def gated(text, config):
        begun.append(text)
        assert gate.wait(60)
        yield from real(text, config)

    monkeypatch.setattr(piper, "_speak", lambda t, c: asked.append(t) or gated(t, c))
    with reading_books(cpu_server.kit, 3), ThreadPoolExecutor(1) as pool:
        eventually(lambda: len(asked) == 3 * piper.parallel_parts and begun)
        reply = pool.submit(say, cpu_server)
        eventually(lambda: len(piper._sentences._waiting) == 3 * piper.parallel_parts)
        assert cpu_server.metric("speechkit_queue_requests") == 1
        gate.set()
        assert reply.result().content
    assert begun[1] == "Hi there"


def test_on_piper_a_hang_up_ends_a_book(cpu_server):
    with cpu_server.post(SPEECH, json={"input": prose(200_000)}, stream=True):
        assert cpu_server.metric("speechkit_queue_requests") >= 1
    eventually(lambda: cpu_server.metric("speechkit_queue_requests") == 0)


def test_a_reader_that_stalls_holds_bounded_memory(scripted_server):
    server = scripted_server(lambda text: speech(100))
    body = {"input": prose(500_000), "response_format": "pcm", "sample_rate": 192_000}
    with server.post(SPEECH, json=body, stream=True):
        eventually(lambda: server.engine.running == 0)
        say(server, prose(1500), voice="Zac")  # Long enough for the book to have run on.
        assert sum(call.text.startswith("Eniola") for call in server.engine.calls) < 20
