import json

import openai
import pytest

from speechkit.text.scoring import comparable_words
from tests.helpers import STORY, silence, wav16
from tests.serving import in_thread

pytestmark = pytest.mark.slow

WORDS = comparable_words(" ".join(STORY[:2]))
SDK = "/api/v1/audio/transcriptions"


@pytest.fixture(scope="module")
def audio(spoken):
    return wav16(spoken(STORY[0]), silence(3), spoken(STORY[1]))


def hear(server, audio, **options):
    return server.openai.audio.transcriptions.create(file=audio, model="whisper-1", **options)


def test_every_format_has_the_words(cpu_server, audio):
    plain = hear(cpu_server, audio)
    assert comparable_words(plain.text) == WORDS
    assert (plain.usage.type, plain.usage.seconds) == ("duration", -(-(len(audio) - 44) // 32000))
    assert hear(cpu_server, audio, response_format="text") == plain.text
    assert "\n\n2\n00:00:0" in hear(cpu_server, audio, response_format="srt")
    assert hear(cpu_server, audio, response_format="vtt").startswith("WEBVTT\n")
    verbose = hear(
        cpu_server,
        audio,
        response_format="verbose_json",
        timestamp_granularities=["word", "segment"],
    )
    type(verbose).model_validate(verbose.to_dict())  # The client does not check what it reads.
    assert (verbose.text, len(verbose.segments), len(verbose.words)) == (plain.text, 2, len(WORDS))


def test_a_verbose_stream_has_timed_words_and_ends_with_subtitles(cpu_server, audio):
    *deltas, done = hear(cpu_server, audio, response_format="verbose_json", stream=True)
    whole = hear(
        cpu_server, audio, response_format="verbose_json", timestamp_granularities=["word"]
    )
    assert [word for each in deltas for word in each.segment["words"]] == whole.to_dict()["words"]
    assert done.subtitles["srt"] == hear(cpu_server, audio, response_format="srt")


def test_one_stream_serves_openai_s_client_and_vllm_s(whisper_kit, audio):
    with in_thread(whisper_kit) as server:
        *deltas, done = hear(server, audio, stream=True)
        usage = {"stream_include_usage": True, "stream_continuous_usage_stats": True}
        raw = server.post(
            "/v1/audio/translations",
            files={"file": audio},
            data={"stream": True, **usage},
            headers={"x-request-id": "abc-1"},
        ).text
    assert [delta.type for delta in deltas] == ["transcript.text.delta"] * 2
    assert "".join(delta.delta for delta in deltas) == done.text
    assert (done.type, done.usage) == ("transcript.text.done", None)
    *lines, last = raw.strip().split("\n\n")
    *chunks, total = [json.loads(line.removeprefix("data: ")) for line in lines]
    assert last == "data: [DONE]"
    names = {(chunk["object"], chunk["id"]) for chunk in (*chunks, total)}
    assert names == {("translation.chunk", "translation-abc-1")}
    assert "market" in "".join(chunk["choices"][0]["delta"]["content"] for chunk in chunks)
    assert chunks[-1]["choices"][0]["finish_reason"] == "stop"
    assert 0 < chunks[0]["usage"]["completion_tokens"] <= chunks[-1]["usage"]["output_tokens"]
    assert (total["choices"], total["usage"]) == ([], chunks[-1]["usage"])


@pytest.fixture
def written(cpu_server, monkeypatch):
    """The options of each window that Whisper writes."""
    recognizer, seen = (
        cpu_server.kit.bridge.call(cpu_server.kit.runtime.catalog.default_engine("asr").get()),
        [],
    )
    write = recognizer.write

    def spy(encodings, options, priority):
        seen.append(options)
        return write(encodings, options, priority)

    monkeypatch.setattr(recognizer, "write", spy)
    return seen


def test_vllm_s_fields_reach_the_recognizer(cpu_server, audio, written):
    extra = {"to_language": "en", "use_beam_search": True, "n": 2, "max_completion_tokens": 3}
    sampling = {"top_p": 0.5, "min_p": 0, "length_penalty": 0.8}
    reply = hear(cpu_server, audio, language="es", extra_body=extra | sampling)
    seen = written[0]
    assert (seen.translate, seen.beam_size, seen.max_tokens) == (True, 2, 3)
    assert seen.sampling == {"length_penalty": 0.8}
    assert "top_p was ignored" in reply.warnings[0] and "may be missing" in reply.warnings[1]


@pytest.mark.parametrize(
    "fields",
    [{"keywords[]": ["Kathryn", "Lagos"]}, {"hotwords": "Kathryn, Lagos"}, {"keywords": "Kathryn"}],
    ids=["OpenAI", "vLLM", "one"],
)
def test_keywords_come_in_each_client_s_spelling(fields, cpu_server, spoken):
    files = {"file": wav16(spoken("My name is Catherine."))}
    reply = cpu_server.post("/v1/audio/transcriptions", files=files, data=fields).json()
    assert "Kathryn" in reply["text"] and "Lagos" not in reply["text"] and "warnings" not in reply


@pytest.mark.parametrize(
    "fields", [{"languages[]": ["es", "fr"]}, {"language": ["es", "fr"]}, {"language": "es, fr"}]
)
def test_languages_come_in_each_client_s_spelling(fields, cpu_server, spoken):
    files, data = {"file": wav16(spoken(STORY[0]))}, fields | {"response_format": "verbose_json"}
    reply = cpu_server.post("/v1/audio/transcriptions", files=files, data=data).json()
    assert reply["language"] in ("es", "fr") and reply["languages"] == [{"code": reply["language"]}]
    assert {segment["language"] for segment in reply["segments"]} == {reply["language"]}
    assert any("sounds like English, not Spanish or French" in each for each in reply["warnings"])


def test_a_translation_says_that_it_is_in_english(cpu_server, spanish):
    translations = cpu_server.openai.audio.translations
    options = {"model": "whisper-1", "response_format": "verbose_json"}
    reply = translations.create(file=wav16(spanish), **options)
    assert (reply.language, reply.segments[0].language) == ("english", "es")


def test_logprobs_are_included_when_asked_for(whisper_kit, audio):
    with in_thread(whisper_kit) as server:
        assert hear(server, audio).logprobs is None
        reply = hear(server, audio, include=["logprobs"])
        *deltas, done = hear(server, audio, include=["logprobs"], stream=True)
    assert bytes(int(byte) for each in reply.logprobs for byte in each.bytes).decode().split() == (
        reply.text.split()
    )
    scores = [each.logprob for each in reply.logprobs]
    assert max(scores) <= 0 and -0.5 < sum(scores) / len(scores) < 0 and len({*scores}) > 5
    tokens = [each.token for each in reply.logprobs]
    assert [each.token for delta in deltas for each in delta.logprobs] == tokens
    assert [each.token for each in done.logprobs] == tokens


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extra_body": {"to_language": "yo"}}, "only to English"),
        ({"response_format": "xml"}, "response_format"),
        ({"response_format": "srt", "stream": True}, "can be streamed"),
        ({"timestamp_granularities": ["word"]}, "verbose_json"),
        ({"language": "ig", "stream": True}, "no Igbo"),
        ({"temperature": 9}, "temperature"),
    ],
)
def test_what_cannot_be_done_is_a_400(options, message, cpu_server, audio):
    with pytest.raises(openai.BadRequestError, match=message):
        hear(cpu_server, audio, **options)


def test_hfendpoints_clients_move_unchanged(tiny_nemo):
    from speechkit import SpeechKit

    clip = tiny_nemo.clips[0]
    files = {"file": wav16(clip.samples)}
    with SpeechKit(asr_model=tiny_nemo.path, tts_engine="none") as kit, in_thread(kit) as server:
        form = {"response_format": "verbose_json", "language": "en", "temperature": 0.2}
        reply = server.post(SDK, files=files, data=form, headers={"x-request-id": "abc-1"})
        assert reply.headers["x-request-id"] == "abc-1"
        assert set(reply.json()) == {"text", "duration", "language", "segments"}
        (segment,) = reply.json()["segments"]
        assert (segment["text"], segment["avg_logprob"], segment["no_speech_prob"]) == (
            clip.text,
            0,
            0,
        )
        assert server.post(SDK, files=files).json() == {"text": clip.text}
        verbose = hear(server, files["file"], response_format="verbose_json")
        assert verbose.segments[0].no_speech_prob is None
        refused = server.post(SDK, files=files, data={"response_format": "xml"})
        assert (refused.status_code, refused.text[:15]) == (403, "response_format")
