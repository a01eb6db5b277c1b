"""Whether a server speaks, transcribes and clones for each kind of client, and stores voices."""

import io
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

import soundfile

from speechkit.check.clients import (
    VOICES,
    Client,
    CloningClient,
    HubClient,
    LegacyClient,
    OpenAiClient,
    PlainContainerError,
    ReplyError,
    ServerConnection,
    SpeechReply,
)
from speechkit.check.diagnosis import WRONG_WORDS, diagnose
from speechkit.core.errors import StoreError, UnsupportedError, describe
from speechkit.runtime.language_routing import NO_VOICE
from speechkit.text.scoring import word_error_rate

SENTENCES = (
    "The children walked to the market early in the morning.",
    "Their mother had asked them to bring home some bread and milk.",
    "On the way they met an old man who was selling baskets.",
    "He told them a long story about the river and the king.",
)
FIGURES = "1, 2, 3, 4, 5."
"""A voice of any language can say these."""
SAMPLE = Path(__file__).with_name("sample.opus")
"""The first sentence, spoken by Piper's en_US-ljspeech-medium."""
WORST_WER = 0.3
"""A working model and recognizer may differ by a word or two of a sentence."""

STORE = "Voice store"


@dataclass
class RoundTripResult:
    name: str
    outcome: Literal["ok", "skipped", "failed"] = "ok"
    wer: float | None = None
    first_audio: float | None = None
    real_time_factor: float | None = None
    notes: list[str] = field(default_factory=list)
    advice: str | None = None

    def record(self, error: Exception, is_expected: bool = False) -> Self:
        if is_expected or isinstance(error, PlainContainerError):
            self.outcome = "skipped"
        else:
            self.outcome, self.advice = "failed", diagnose(error)
        self.notes.append(describe(error))
        return self


def check_server(url: str, token: str | None) -> Iterator[RoundTripResult]:
    try:
        connection = ServerConnection(url, token)
        connection.call("GET", "/health")
    except Exception as error:
        yield RoundTripResult("Health").record(error)
        return
    clients: list[Client] = [
        LegacyClient(connection),
        HubClient(connection),
        OpenAiClient(connection),
        CloningClient(connection, SENTENCES[0], SAMPLE.read_bytes()),
    ]
    for client, sentence in zip(clients, SENTENCES, strict=True):
        result = RoundTripResult(client.name)
        try:
            _round_trip(connection, client, sentence, result)
        except Exception as error:
            result.record(error)
        yield result
    yield _check_store(connection)


def _check_store(connection: ServerConnection) -> RoundTripResult:
    try:
        return RoundTripResult(STORE, notes=_try_store(connection))
    except Exception as error:
        return RoundTripResult(STORE).record(error)


def _round_trip(
    connection: ServerConnection, client: Client, sentence: str, result: RoundTripResult
) -> None:
    try:
        spoken = client.speak(sentence)
    except Exception as error:
        clones = isinstance(client, CloningClient)
        if NO_VOICE in str(error):
            _time(client.speak(FIGURES), result)
            result.notes.append("Its voice is not English, so it only counted, unchecked.")
        elif not connection.lacks("cloning" if clones else "speech", error):
            raise
        elif clones:
            result.record(error, is_expected=True)
            return
        else:
            result.notes.append("It only transcribes, so it was sent a recording.")
        sentence, audio = SENTENCES[0], SAMPLE.read_bytes()
    else:
        audio = spoken.wav
        _time(spoken, result)
    try:
        transcript = client.transcribe(audio)
    except Exception as error:
        if not connection.lacks("transcription", error):
            raise
        result.notes.append(f"The words were not checked. {describe(error)}")
        return
    result.wer = word_error_rate([sentence], [transcript], "en")
    if result.wer > WORST_WER:
        result.outcome, result.advice = "failed", WRONG_WORDS
        result.notes.append(f"The words were wrong: {sentence!r} was heard as {transcript!r}.")


def _time(spoken: SpeechReply, result: RoundTripResult) -> None:
    result.first_audio = spoken.first_audio
    result.real_time_factor = spoken.seconds / soundfile.info(io.BytesIO(spoken.wav)).duration


def _try_store(connection: ServerConnection) -> list[str]:
    """Returns notes on storing and deleting a voice. A missing bucket would list as empty."""
    if not connection.call("GET", VOICES).json()["can_clone"]:
        return ["It was only read, as this model stores no voices."]
    fields = {"name": f"speechkit-check-{uuid.uuid4().hex[:8]}", "transcript": SENTENCES[0]}
    files = {"audio_sample": SAMPLE.read_bytes()}
    try:
        reply = connection.call("POST", VOICES, data=fields, files=files)
    except ReplyError as error:
        if error.code != UnsupportedError.code:
            raise
        return ["It was only read: without SPEECHKIT_VOICE_STORE, an endpoint stores no voices."]
    voice = reply.json()["id"]
    try:
        if voice not in (each["id"] for each in connection.call("GET", VOICES).json()["data"]):
            raise StoreError("A voice was stored, but is not listed.")
    finally:
        try:
            connection.call("DELETE", f"{VOICES}/{voice}")
        except ReplyError as error:
            raise StoreError(f"The voice {fields['name']} was not deleted. {error}") from None
    return []
