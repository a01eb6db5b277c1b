import base64

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from speechkit import EndpointHandler
from speechkit.audio.write.encode import encode
from speechkit.text.scoring import comparable_words
from speechkit.wire.uploads import is_audio
from tests.helpers import STORY, b64, hiss, wav, wav16

pytestmark = pytest.mark.slow

TEXT = STORY[0]
WORDS = comparable_words(TEXT)
LEGACY = {"temperature": 0.1, "top_p": 0.9, "top_k": 50, "max_new_tokens": 200}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda audio: {"inputs": audio},
        lambda audio: {"inputs": b64(audio)},
        lambda audio: {"inputs": base64.encodebytes(audio).decode(), "parameters": {}},
        lambda audio: {"inputs": f"data:audio/mpeg;base64,{b64(audio)}"},
        lambda audio: {"inputs": f"data:video/webm;codecs=vp8,opus;base64,{b64(audio)}"},
        lambda audio: {"inputs": b64(audio), "parameters": {"task": "ASR", "language": "en"}},
        lambda audio: {
            "inputs": b64(audio),
            "stream": True,
            "parameters": {"generation_parameters": LEGACY},
        },
    ],
    ids=["bytes", "base64", "wrapped", "data url", "video url", "task", "legacy"],
)
def test_audio_is_transcribed_however_it_comes(wrap, cpu_handler, spoken):
    reply = cpu_handler(wrap(encode(spoken(TEXT), 16000, "mp3")))
    assert comparable_words(reply["text"]) == WORDS
    assert "chunks" not in reply


@pytest.mark.parametrize(("timestamps", "count"), [(True, 1), ("word", len(WORDS))])
def test_chunks_have_hugging_face_s_shape(timestamps, count, cpu_handler, spoken):
    request = {"inputs": wav16(spoken(TEXT)), "parameters": {"return_timestamps": timestamps}}
    reply = cpu_handler(request)
    assert len(reply["chunks"]) == count
    assert "".join(chunk["text"] for chunk in reply["chunks"]) == reply["text"]
    assert reply["chunks"][-1]["timestamp"][1] == pytest.approx(reply["duration_seconds"], abs=0.5)


def test_a_bad_recording_in_a_batch_fails_alone(cpu_handler, spoken):
    good, bad = cpu_handler({"inputs": [wav16(spoken(TEXT)), b"not audio"]})
    assert comparable_words(good["text"]) == WORDS
    assert "Could not read the audio" in bad["error"]


@given(st.text() | st.text("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ \n", min_size=56))
@example("RIFF is the container format of WAV files, and ID3 tags lead many MP3 files")
@example("UklGR " * 20)
@example("/" * 200)
@example("data: the plural of datum, which is a word that few people use nowadays")
def test_ordinary_text_is_never_audio(text):
    assert not is_audio(text)


def test_a_recording_without_its_text_is_transcribed(scripted, spoken):
    handler, engine = scripted()
    audio = b64(wav16(spoken(TEXT)))
    reply = handler({"inputs": "Hi", "parameters": {"task": "vc", "reference_audio": audio}})
    assert comparable_words(reply["reference_text"]) == WORDS
    assert engine.calls[0].text == reply["reference_text"] + "Hi"
    enrolled = handler({"enroll_user": True, "enrollments": [{"audio": audio}, ["Own", audio]]})
    assert enrolled["transcripts"] == [reply["reference_text"], "Own"]


@pytest.mark.parametrize(
    ("settings", "noise", "reason"),
    [
        ({"asr_engine": "none"}, 0, "does not transcribe"),
        ({"asr_trusted_languages": "yo"}, 0, "sounds like English"),
        ({}, 1, "No words"),
    ],
)
def test_a_doubtful_transcript_is_asked_for(settings, noise, reason, scripted, spoken):
    audio = wav(hiss(2)) if noise else wav16(spoken(TEXT))
    error = scripted(**settings)[0]({"enroll_user": True, "enrollments": [[None, b64(audio)]]})[
        "error"
    ]
    assert "Give the recording's transcript" in error and reason in error


def test_speech_that_is_barely_understood_is_not_cloned_blind(scripted, spoken):
    backwards = b64(wav16(spoken(TEXT)[::-1]))
    reply = scripted()[0]({"enroll_user": True, "enrollments": [[None, backwards]]})
    assert "Give the recording's transcript" in reply["error"]


def test_a_nemo_repository_is_an_asr_endpoint(tiny_nemo):
    handler = EndpointHandler(str(tiny_nemo.path.parent))
    samples, text = tiny_nemo.clips[0].samples, tiny_nemo.clips[0].text
    request = {"inputs": wav16(samples)}
    assert handler(request)["text"] == text
    legacy = handler(request | {"parameters": {"generation_parameters": LEGACY}})
    assert legacy["text"] == text and "NeMo takes none" in "".join(legacy["warnings"])
    assert "prompt cannot be used" in handler(request | {"parameters": {"prompt": "Hi"}})["error"]
    assert "cannot translate" in handler(request | {"parameters": {"mode": "translate"}})["error"]
    handler.close()
