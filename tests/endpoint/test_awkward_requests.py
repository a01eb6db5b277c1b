"""Requests that the reference handler gets wrong."""

import base64
import json
import unicodedata

import numpy as np
import pytest

from speechkit.audio.write.encode import encode
from speechkit.core.option_values import VoicePair
from speechkit.models.orpheus import vocabulary as ids
from speechkit.models.orpheus.features import write_features
from tests.helpers import REFERENCE, b64, hiss, prose, resolve, wav
from tests.scripted import speech

HELLO = (REFERENCE / "hello.wav").read_bytes()
FEATURES = resolve("@features/one_pair.b64")


def say(text="Hi there", **parameters):
    return {"inputs": text, "parameters": parameters}


def vc(audio, **parameters):
    return say(task="vc", reference_text="Hello world", reference_audio=audio, **parameters)


def clone(features, text="Hi there", **parameters):
    return say(text, **parameters) | {"clone": True, "cloning_features": features}


def enroll(enrollments):
    return {"enroll_user": True, "enrollments": enrollments}


def features_of(frames):
    return b64(write_features([VoicePair((1, 2), tuple(speech(frames)[:-1]))]))


ERRORS = {
    "blank": (say(" \n\t"), "Missing 'inputs' (target text)."),
    "invisible": (say("\ufeff\u200b"), "Missing 'inputs' (target text)."),
    "empty list": (say([]), "Missing 'inputs'"),
    "dict": (say({"text": "Hi"}), "inputs must be text"),
    "surrogate": (say("Hi \ud800"), "inputs"),
    "not an object": ("Hi", "The request must be an object"),
    "parameters as text": ({"inputs": "Hi", "parameters": "{}"}, "parameters must be an object"),
    "cold": (say(temperature=-1), "temperature must be non-negative"),
    "nan": (say(temperature=float("nan")), "temperature must be a finite number"),
    "infinite": (say(temperature=float("inf")), "temperature must be a finite number"),
    "hot": (say(temperature=100), "temperature must be at most 2"),
    "overflow": (say(repetition_penalty=1e-40), "repetition_penalty must be at least"),
    "huge seed": (say(seed=2**70), "seed must be"),
    "vague flag": (say() | {"clone": "perhaps"}, "clone must be true or false"),
    "blank language": (say(mode="translate", language=" "), "parameters.language is required"),
    "long text": (say("a" * 20_001), "max is 20,000"),
    "long batch": (say(["a"] * 65), "max is 64"),
    "not audio": (vc(b64(b"just some words")), "Could not read the audio"),
    "url": (vc("https://example.com/a.wav"), "no URL"),
    "silence": (vc(b64(wav(np.zeros(72000)))), "No speech in the recording"),
    "10 ms": (vc(b64(wav(hiss(0.01)))), "too short"),
    "just over": (vc(b64(wav(hiss(30.02)))), "30.02s; max is 30s"),
    "truncated features": (clone(FEATURES[:1000]), "damaged; enrol again"),
    "features cut anywhere": (clone(FEATURES[:1001]), "damaged; enrol again"),
    "wav as features": (clone(b64(HELLO)), "not cloning features"),
    "bare pair": (enroll(["Hello world", b64(HELLO)]), '[["the words spoken"'),
    "empty transcript": (enroll([[" ", b64(HELLO)]]), "text is empty"),
    "nine clips": (enroll([["a", b64(HELLO)]] * 9), "max is 8"),
    "second clip": (enroll([["a", b64(HELLO)], ["b", b64(b"junk")]]), "recording 2 of 2"),
}


@pytest.mark.parametrize("name", ERRORS)
def test_bad_input_names_its_cause_before_any_work(name, scripted):
    handler, engine = scripted()
    request, message = ERRORS[name]
    assert message in handler(request)["error"]
    assert not engine.calls


YORUBA = "Ọ̀rẹ́ mi, ẹ káàárọ̀"
SAME_PROMPT = {
    "nfd": (say(unicodedata.normalize("NFD", YORUBA)), say(unicodedata.normalize("NFC", YORUBA))),
    "line below": (say("e\u0329 s\u0329e\u0301"), say("ẹ ṣé")),
    "pasted": (say("\ufeffHi\u00a0the\u200bre"), say()),
    "pasted voice": (say(voice="\ufeffJuliet"), say(voice="Juliet")),
    "zero": (say(0), say("0")),
    "number": (say(42), say("42")),
    "nulls": (say(temperature=None, top_k=None, task=None, mode=None), say()),
    "false as text": (say() | {"clone": "false", "enroll_user": "false"}, say()),
    "regional": (say(mode="translate", language="yo-NG"), say(mode="translate", language="yo")),
    "data url": (vc(f"data:audio/wav;base64,{b64(HELLO)}"), vc(b64(HELLO))),
    "line breaks": (vc(base64.encodebytes(HELLO).decode()), vc(b64(HELLO))),
    "url-safe": (vc(base64.urlsafe_b64encode(HELLO).decode().rstrip("=")), vc(b64(HELLO))),
    "inside parameters": (say(clone=True, cloning_features=FEATURES), clone(FEATURES)),
}


@pytest.mark.parametrize("name", SAME_PROMPT)
def test_other_spellings_give_the_same_prompt(name, scripted):
    handler, engine = scripted()
    for request in SAME_PROMPT[name]:
        assert handler(request)["warnings"] == []
    first, second = engine.calls
    assert (first.prompt, first.sampling) == (second.prompt, second.sampling)


def test_cleaning_can_be_turned_off_but_control_tokens_stay_text(scripted):
    handler, engine = scripted(clean_text=False)
    text = "e\u0301\u00a0<custom_token_2><|eot_id|>"
    handler(say(text, voice="<custom_token_2>"))
    (call,) = engine.calls
    assert call.text == f"<custom_token_2>: {text}"
    assert max(call.prompt[2:-4]) < ids.BEGIN_OF_TEXT


@pytest.mark.parametrize(
    ("request_", "warning"),
    [
        (say(voice="Enola"), "Did you mean 'Eniola'?"),
        (say() | {"voice": "Zac"}, "voice was ignored: it belongs inside parameters."),
        (say(temprature=1), "did you mean temperature?"),
        (say(language="yo"), "only with mode 'translate'"),
        (say(reference_audio=b64(HELLO)), "set parameters.task to 'vc'"),
        (say() | {"cloning_features": FEATURES}, "cloning_features was ignored"),
        (clone(FEATURES, voice="Zac"), "parameters.voice was ignored"),
        (say(top_k=2.5), "2 was used"),
        (say(mode="translate", language="Klingon"), "Klingon"),
    ],
)
def test_what_is_ignored_or_guessed_is_told(request_, warning, scripted):
    (told,) = scripted()[0](request_)["warnings"]
    assert warning in told


@pytest.mark.parametrize("format", ["mp3", "opus", "m4a", "flac"])
def test_a_reference_in_any_format_clones(format, scripted):
    assert scripted()[0](vc(b64(encode(hiss(0.5), 48000, format))))["method"] == "m2"


def test_enrollments_as_objects_clone_like_pairs(scripted, narrow_codec):
    handler, engine = scripted(codec_model=str(narrow_codec))
    features = handler.enroll_user([{"text": "Hello world", "audio": b64(HELLO)}])
    handler(clone(features))
    handler(clone(FEATURES))
    assert engine.calls[0].prompt == engine.calls[1].prompt


def test_a_batch_has_a_result_or_an_error_for_each_text(scripted):
    handler, engine = scripted(lambda text: [RuntimeError()] if "Bad" in text else speech(3))
    replies = handler(say(["Hi", "", {"a": 1}, "Bad", 7]))
    assert [reply.get("error", "")[:12] for reply in replies] == [
        *["", "Missing 'inp", "inputs must ", "RuntimeError", ""]
    ]
    assert engine.most_running > 1


def test_a_recording_is_encoded_once_for_a_whole_request(scripted, monkeypatch):
    handler, engine = scripted()
    codec = handler.kit.bridge.call(handler.kit.runtime.catalog.default_engine("tts").get()).codec
    real, encoded = codec.encode, []
    monkeypatch.setattr(codec, "encode", lambda samples: encoded.append(1) or real(samples))
    handler(vc(b64(HELLO)) | {"inputs": [prose(400), "Bye"]})
    assert len(engine.calls) > 3
    assert len(encoded) == 1


def test_audio_sample_can_be_declined_and_has_a_limit(scripted):
    handler, _ = scripted(lambda text: speech(8), max_audio_sample_seconds=1)
    assert "audio_sample" not in handler(say(return_audio_sample=False))
    first, second = handler(say(["One", "Two"]))
    assert len(first["audio_sample"]) == 8 * 2048
    assert "audio_sample" not in second
    assert "audio_b64 holds all" in second["warnings"][0]
    assert json.loads(json.dumps(first, allow_nan=False)) == first


def test_only_a_reference_that_leaves_no_room_exceeds_the_budget(scripted):
    handler, engine = scripted()
    assert handler(clone(features_of(510), prose(200)))["finish_reason"] == "stop"
    assert all(len(c.prompt) + c.sampling.max_new_tokens <= 4096 for c in engine.calls)
    assert "exceeds budget" in handler(clone(features_of(530)))["error"]
    assert "audio_b64" in handler(clone(features_of(530), max_new_tokens=256))


@pytest.mark.parametrize("context", [595, 596])
def test_enrollment_warns_exactly_where_cloning_fails(context, scripted):
    handler, _ = scripted(max_model_len=context)
    enrolled = handler(enroll([["Hello world", b64(HELLO)]]))
    spoken = handler(clone(enrolled["cloning_features"]))
    too_long = context == 595
    assert ("exceeds budget" in "".join(enrolled["warnings"])) == too_long
    assert ("exceeds budget" in spoken.get("error", "")) == too_long
