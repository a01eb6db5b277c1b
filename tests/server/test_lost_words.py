"""A reply that lost words is no success to a client that sees only its audio."""

import json

import numpy as np
import openai
import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

from speechkit.core.speech import PartResult
from tests.serving import with_tones

TEXT = "Too long."
QUOTED = "'Too long.' was cut short"


async def cut_short(text, options, priority):
    yield np.ones(16_000, np.float32)
    yield PartResult("cap")


@pytest.fixture(scope="module")
def live():
    with with_tones() as live:
        live.kit.runtime.synthesizer.loaded.synthesize = cut_short
        yield live


@pytest.mark.parametrize("asked", [{}, {"max_new_tokens": 70}])
def test_inference_client_gets_an_error_and_a_legacy_client_its_reply(live, asked):
    with pytest.raises(HfHubHTTPError, match=QUOTED):
        InferenceClient(live.url).text_to_speech(TEXT, **asked)
    reply = live.post("/", json={"inputs": TEXT, "parameters": asked}).json()
    assert reply["finish_reason"] == "length" and reply["audio_b64"]


def test_a_whole_file_fails_unless_the_cut_was_asked_for(live):
    asked = {"model": "tts-1", "voice": "low", "input": TEXT}
    with pytest.raises(openai.InternalServerError, match=QUOTED):
        live.openai.audio.speech.create(**asked, extra_body={"stream": False})
    capped = {"stream": False, "max_new_tokens": 70}
    assert live.openai.audio.speech.create(**asked, extra_body=capped).content


def test_events_for_openais_sdk_break_off_after_they_have_told_why(live):
    asked = {"model": "tts-1", "voice": "low", "input": TEXT, "stream_format": "sse"}
    lines, errors = [], 'speechkit_errors_total{code="engine_error"}'
    before = live.metric(errors)
    with (
        live.openai.audio.speech.with_streaming_response.create(**asked) as reply,
        pytest.raises(Exception, match="incomplete chunked read"),
    ):
        lines += filter(None, reply.iter_lines())
    done, error = (json.loads(line.removeprefix("data: ")) for line in lines[-2:])
    assert done["finish_reason"] == "length" and QUOTED in error["error"]["message"]
    assert live.metric(errors) == before + 1
    assert '"speech.audio.done"' in live.post("/v1/audio/speech", json=asked).text.splitlines()[-2]
