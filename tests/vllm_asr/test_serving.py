"""A tiny Qwen3-ASR on a real engine: token for token against vLLM's server, and as a recognizer."""

import json
import sys

import numpy as np
import pytest
import requests

from scripts.harness.servers import serving
from scripts.test_models.qwen3_asr import SPANISH_GAP_HZ
from speechkit import SpeechKit
from speechkit.audio.read.reference import read_reference
from speechkit.core.errors import UnsupportedError
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.models.vllm.engine import prepare_environment
from tests.helpers import REFERENCE, silence, wav16
from tests.serving import in_thread

pytestmark = pytest.mark.vllm

ARGUMENTS = {"dtype": "float32", "max_model_len": 2048, "kv_cache_memory_bytes": 2**27}
FORMS = [
    {},
    {"language": "es"},
    {"language": "fr", "to_language": "fr"},
    {"prompt": "Abéòkúta"},
    {"temperature": 1.5, "seed": 7},
    {"temperature": 1.5, "seed": 8, "top_k": 3, "top_p": 0.9, "min_p": 0.05},
    {"repetition_penalty": 1.05, "frequency_penalty": 0.5, "presence_penalty": 0.5},
]


@pytest.fixture(scope="module")
def kit(tiny_qwen, importable_qwen):
    with SpeechKit(asr_model=tiny_qwen, asr_vllm_args=ARGUMENTS, tts_engine="none") as kit:
        yield kit


@pytest.fixture(scope="module")
def english():
    files = [REFERENCE / "hello.wav", REFERENCE / "morning.wav"] * 2
    return np.concatenate([read_reference(file, 16000, 30)[0] for file in files])


def as_spanish(samples):
    spectrum, hertz = np.fft.rfft(samples), np.fft.rfftfreq(len(samples), 1 / 16000)
    spectrum[(hertz > SPANISH_GAP_HZ[0]) & (hertz < SPANISH_GAP_HZ[1])] = 0
    return np.fft.irfft(spectrum, len(samples)).astype(np.float32)


@pytest.mark.full
def test_it_writes_what_vllm_s_own_server_writes(kit, tiny_qwen, english):
    clips = [english, as_spanish(english[4000:])]
    clips = [np.round(clip * 2**15) / np.float32(2**15) for clip in clips]
    asked = [(clip, form) for clip in clips for form in FORMS]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in ARGUMENTS.items()]
    flags += ["--enforce-eager", "--gpu-memory-utilization=0.1", f"--model={tiny_qwen}"]
    prepare_environment()
    with serving(sys.executable, "-m", "vllm.entrypoints.openai.api_server", *flags) as server:
        url = f"{server.url}/v1/audio/transcriptions"
        replies = [requests.post(url, form, files={"file": wav16(clip)}) for clip, form in asked]
    theirs = [reply.json()["text"].strip() for reply in replies]
    recognizer = kit.bridge.call(kit.runtime.catalog.default_engine("asr").get())
    work = (
        recognizer.recognize(clip, TranscribeOptions(**form), Priority()) for clip, form in asked
    )
    # No two of its tokens spell the same, so equal texts are equal tokens.
    assert [kit.bridge.call(each).text.strip() for each in work] == theirs
    assert len({*theirs}) > len(FORMS)


@pytest.mark.compat
def test_each_stretch_gets_the_language_that_the_model_names(kit, english):
    heard = kit.transcribe(wav16(english, silence(0.5), as_spanish(english), silence(4), english))
    assert [each.language for each in heard.segments] == ["en", "es", "en"]
    (warning,) = heard.warnings  # Its random weights are sure of no text.
    assert "uncertain. It was taken for Spanish" in warning and "language" not in heard.text


@pytest.mark.compat
def test_its_window_and_languages_are_its_own_and_sparse_text_is_decoded_again(kit, english):
    assert kit.abilities.window_seconds == 30
    heard = kit.transcribe(wav16(np.resize(english, 25 * 16000)), language="en")
    assert len(heard.text.split()) > 7  # It writes seven words for any window.
    with pytest.raises(UnsupportedError, match="has no Yoruba"):
        kit.transcribe(wav16(english), language="yo")
    with pytest.raises(UnsupportedError, match="no word times"):
        kit.transcribe(wav16(english), word_times=True)


@pytest.mark.compat
def test_a_beam_search_finds_a_text_that_is_no_less_likely(kit, english):
    greedy, searched = (kit.transcribe(wav16(english), language="en", beam_size=n) for n in (1, 3))
    assert searched.confidence >= greedy.confidence - 1e-4 and len(searched.text.split()) == 7


@pytest.mark.compat
def test_openai_s_route_streams_its_words_and_their_logprobs(kit, english):
    form = {"stream": True, "stream_include_usage": True, "include[]": "logprobs"}
    with in_thread(kit) as server:
        reply = server.post("/v1/audio/transcriptions", data=form, files={"file": wav16(english)})
    *events, _ = reply.content.decode().strip().split("\n\n")
    *_, done, total = (json.loads(event.removeprefix("data: ")) for event in events)
    spelled = bytes(byte for token in done["logprobs"] for byte in token["bytes"])
    assert spelled.decode() == done["text"] and "ẹ" in done["text"]
    assert (total["choices"], total["usage"]["completion_tokens"]) == ([], len(done["logprobs"]))
