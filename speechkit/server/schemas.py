"""OpenAPI descriptions of the bodies that the handler's lenient parser reads."""

from typing import Any

from speechkit.audio.write.encode import FORMATS
from speechkit.core.speech import MAX_SPEED, MIN_SPEED
from speechkit.speak.captions import CAPTION_FORMATS


def _field(kind: str, description: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": description, **more}


def _object(properties: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, **more}


CLONING = {
    "clone": _field("boolean", "Speak in the voice of cloning_features."),
    "cloning_features": _field("string", "What enrolling returned."),
    "clone_on_the_fly": _field("boolean", "With clone: use enrollments instead."),
    "enrollments": _field("array", "Pairs of a text and base64 audio.", items={}),
}
SPEAKING = {
    "voice": _field("string", "A built-in or a stored voice."),
    "speed": _field("number", "At constant pitch.", minimum=MIN_SPEED, maximum=MAX_SPEED),
    "mode": _field(
        "string", "translate speaks the text in language.", enum=["vanilla", "translate"]
    ),
    "language": _field("string", "A code or a name."),
    "reference_audio": _field("string", "A recording to clone, in base64."),
    "reference_text": _field("string", "What it says. By default it is transcribed."),
    "method": _field("string", "How to clone it.", enum=["m1", "m2"]),
    "temperature": _field("number", "0 is greedy.", minimum=0, maximum=2),
    "top_p": _field("number", "Nucleus sampling.", exclusiveMinimum=0, maximum=1),
    "top_k": _field("integer", "-1 is no limit."),
    "repetition_penalty": _field("number", "1 is none.", minimum=0.001, maximum=2),
    "max_new_tokens": _field("integer", "The cap on each part of the text.", minimum=1),
    "seed": _field("integer", "Repeats the sampling."),
    "verify": _field("boolean", "Listen to each part, and generate a bad one again."),
    "timestamps": {
        "description": "Time the text's words.",
        "enum": [True, False, *CAPTION_FORMATS],
    },
}
_PARAMETERS = SPEAKING | {
    "task": _field("string", "By default, told from the request.", enum=["tts", "vc", "asr"]),
    "response_format": _field("string", "By default, negotiated.", enum=["json", *FORMATS]),
    "return_tokens": _field("boolean", "Add gen_token_ids."),
    "return_audio_sample": _field("boolean", "False leaves out audio_sample."),
    "diarize": _field("boolean", "Say who spoke each segment of a transcript."),
    "speaker_count": _field("integer", "How many spoke, if that is known.", minimum=1),
    "known_speaker_names": _field("array", "Names for the references.", items={"type": "string"}),
    "known_speaker_references": _field("array", "Base64 audio.", items={"type": "string"}),
    "return_timestamps": {
        "description": "Add chunks to a transcript.",
        "enum": [True, False, "word"],
    },
}
_PREDICT = _object(
    {
        "inputs": _field("string", "Text, or base64 audio; or a list of either."),
        "parameters": _object(_PARAMETERS),
        "enroll_user": _field("boolean", "Turn enrollments into cloning_features."),
        **CLONING,
    },
    examples=[{"inputs": "Hello there", "parameters": {"return_audio_sample": False}}],
)
_SPEECH = _object(
    {
        "model": _field("string", "Any name means the loaded model."),
        "input": _field("string", "The text.", minLength=1),
        "response_format": _field("string", "mp3 by default.", enum=list(FORMATS)),
        "sample_rate": _field("integer", "24000 by default; 8000 for mulaw and alaw."),
        "stream_format": _field("string", "Raw audio, or events.", enum=["audio", "sse"]),
        "stream": _field("boolean", "False sends a whole file, with exact sizes."),
        **SPEAKING,
        **CLONING,
    },
    required=["input"],
    examples=[{"model": "tts-1", "input": "Hello there", "voice": "alloy"}],
)

PREDICT_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": _PREDICT},
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
        },
    }
}
SPEECH_BODY = {
    "requestBody": {"required": True, "content": {"application/json": {"schema": _SPEECH}}}
}
