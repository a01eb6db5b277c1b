"""Whether a server speaks, hears and clones, for each kind of client, and stores voices."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import soundfile

from speechkit.check.clients import (
    Client,
    CloningClient,
    Connection,
    HubClient,
    LegacyClient,
    OpenAiClient,
)
from speechkit.check.voice_store import touch_store
from speechkit.core.errors import SpeechKitError, UnsupportedError, describe
from speechkit.text.scoring import word_error_rate

SENTENCES = (
    "The children walked to the market early in the morning.",
    "Their mother had asked them to buy bread and oranges.",
    "On the way they met an old man who was selling baskets.",
    "He told them a long story about the river and the king.",
)
SAMPLE = Path(__file__).with_name("sample.opus")
"""The first sentence, spoken by Piper's en_US-ljspeech-medium."""
WORST_WER = 0.3
"""A working model and recognizer may differ by a word or two of a sentence."""

STORE = "Voice store"
NO_SPEECH = "does not speak"
NO_RECOGNIZER = ("does not transcribe", "Transcription is unavailable")
NO_CLONING = "cannot clone"


@dataclass
class Result:
    name: str
    outcome: Literal["ok", "skipped", "failed"] = "ok"
    wer: float | None = None
    first_audio: float | None = None
    real_time_factor: float | None = None
    notes: list[str] = field(default_factory=list)
    code: str | None = None
    """The error's, if it failed with one."""


def check_server(url: str, token: str | None) -> Iterator[Result]:
    connection = Connection(url, token)
    try:
        connection.open("/health").close()
    except Exception as error:
        yield Result("Health", "failed", notes=[describe(error)])
        return
    clients: list[Client] = [
        LegacyClient(connection),
        HubClient(connection),
        OpenAiClient(connection),
        CloningClient(connection, SENTENCES[0], SAMPLE.read_bytes()),
    ]
    for client, sentence in zip(clients, SENTENCES, strict=True):
        result = Result(client.name)
        try:
            _round_trip(client, sentence, result)
        except Exception as error:
            cannot = isinstance(error, UnsupportedError) or NO_CLONING in str(error)
            result.outcome = "skipped" if cannot or NO_SPEECH in str(error) else "failed"
            _record(error, result)
        yield result
    yield _check_store(connection)


def _check_store(connection: Connection) -> Result:
    result = Result(STORE)
    try:
        result.notes += touch_store(connection, SENTENCES[0], SAMPLE.read_bytes())
    except Exception as error:
        result.outcome = "skipped" if isinstance(error, UnsupportedError) else "failed"
        _record(error, result)
    return result


def _record(error: Exception, result: Result) -> None:
    result.notes.append(describe(error))
    result.code = error.code if isinstance(error, SpeechKitError) else None


def _round_trip(client: Client, sentence: str, result: Result) -> None:
    try:
        spoken = client.speak(sentence)
    except Exception as error:
        if NO_SPEECH not in str(error) or isinstance(client, CloningClient):
            raise
        result.notes.append("It only transcribes, so it was sent a recording.")
        sentence, audio = SENTENCES[0], SAMPLE.read_bytes()
    else:
        audio, result.first_audio = spoken.wav, spoken.first_audio
        result.real_time_factor = spoken.taken / soundfile.info(io.BytesIO(audio)).duration
    try:
        heard = client.transcribe(audio)
    except Exception as error:
        if not any(sign in str(error) for sign in NO_RECOGNIZER):
            raise
        result.notes.append(f"The words were not checked. {describe(error)}")
        return
    result.wer = word_error_rate([sentence], [heard], "en")
    if result.wer > WORST_WER:
        result.outcome = "failed"
        result.notes.append(f"The words were wrong: {sentence!r} was heard as {heard!r}.")
