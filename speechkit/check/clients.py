"""The three kinds of client, as `speechkit check` plays them."""

import base64
import json
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from huggingface_hub import InferenceClient

from speechkit.audio.write.encode import encode, from_pcm16
from speechkit.core.errors import EngineError, UnsupportedError
from speechkit.models.orpheus.vocabulary import SAMPLE_RATE

TIMEOUT_SECONDS = 600
PLAIN_CONTAINER = "the plain container cannot serve this client; deploy without --plain"


@dataclass(frozen=True)
class Spoken:
    wav: bytes
    first_audio: float
    """Seconds until the caller had any audio."""
    taken: float


class Client(Protocol):
    name: str

    def speak(self, text: str) -> Spoken: ...

    def transcribe(self, wav: bytes) -> str: ...


class Connection:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = url.rstrip("/").removesuffix("/v1")
        self.token = token

    def open(
        self,
        path: str,
        body: bytes | None = None,
        kind: str = "application/json",
        method: str | None = None,
    ) -> Any:
        # The last header holds the request while an endpoint that has scaled to zero starts.
        headers = {"Content-Type": kind, "X-Scale-Up-Timeout": str(TIMEOUT_SECONDS)}
        request = urllib.request.Request(self.url + path, body, headers, method=method)
        if self.token:
            request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        try:
            return urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            if error.code == 404 and path.startswith("/v1/") and method != "DELETE":
                raise UnsupportedError(PLAIN_CONTAINER) from None
            detail = error.read(500).decode(errors="replace")
            raise EngineError(f"HTTP {error.code}: {detail}", code=_code_in(detail)) from None

    def upload(self, path: str, name: str, file: bytes, fields: Mapping[str, str]) -> Any:
        """Posts a form with one file, and returns the JSON reply."""
        mark = uuid.uuid4().hex
        part = f"--{mark}\r\nContent-Disposition: form-data; name="
        head = "".join(f'{part}"{key}"\r\n\r\n{value}\r\n' for key, value in fields.items())
        head += f'{part}"{name}"; filename="a"\r\n\r\n'
        body = head.encode() + file + f"\r\n--{mark}--\r\n".encode()
        with self.open(path, body, f"multipart/form-data; boundary={mark}") as response:
            return json.load(response)

    def predict(self, request: dict[str, Any]) -> dict[str, Any]:
        with self.open("/", json.dumps(request).encode()) as response:
            reply: dict[str, Any] = json.load(response)
        if "error" in reply:
            raise EngineError(reply["error"])
        return reply


def _code_in(reply: str) -> str | None:
    """Of an error in OpenAI's form."""
    try:
        return str(json.loads(reply)["error"]["code"])
    except (ValueError, LookupError, TypeError):
        return None


class LegacyClient:
    name = "Legacy JSON"

    def __init__(self, connection: Connection, **fields: Any) -> None:
        self._connection = connection
        self._fields = fields

    def speak(self, text: str) -> Spoken:
        start = time.perf_counter()
        request = {"inputs": text, "parameters": {"return_audio_sample": False}, **self._fields}
        reply = self._connection.predict(request)
        taken = time.perf_counter() - start
        return Spoken(base64.b64decode(reply["audio_b64"]), taken, taken)

    def transcribe(self, wav: bytes) -> str:
        return str(self._connection.predict({"inputs": base64.b64encode(wav).decode()})["text"])


class CloningClient(LegacyClient):
    name = "Cloned voice"

    def __init__(self, connection: Connection, text: str, recording: bytes) -> None:
        super().__init__(connection)
        self._pair = [text, base64.b64encode(recording).decode()]

    def speak(self, text: str) -> Spoken:
        request = {"inputs": "", "enroll_user": True, "enrollments": [self._pair]}
        features = self._connection.predict(request)["cloning_features"]
        self._fields = {"clone": True, "cloning_features": features}
        return super().speak(text)


class HubClient:
    name = "InferenceClient"

    def __init__(self, connection: Connection) -> None:
        # With no token of its own it would send the user's Hub token, to any host.
        token = connection.token or "none"
        self._client = InferenceClient(connection.url, token=token, timeout=TIMEOUT_SECONDS)

    def speak(self, text: str) -> Spoken:
        start = time.perf_counter()
        wav = self._client.text_to_speech(text)
        taken = time.perf_counter() - start
        if not wav.startswith(b"RIFF"):
            raise UnsupportedError(PLAIN_CONTAINER)
        return Spoken(wav, taken, taken)

    def transcribe(self, wav: bytes) -> str:
        return self._client.automatic_speech_recognition(wav).text


class OpenAiClient:
    name = "OpenAI stream"

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def speak(self, text: str) -> Spoken:
        request = {"model": "tts-1", "voice": "alloy", "input": text, "response_format": "pcm"}
        start = time.perf_counter()
        with self._connection.open("/v1/audio/speech", json.dumps(request).encode()) as response:
            pcm = response.read(2)
            first_audio = time.perf_counter() - start
            pcm += response.read()
        taken = time.perf_counter() - start
        return Spoken(encode(from_pcm16(pcm), SAMPLE_RATE, "wav"), first_audio, taken)

    def transcribe(self, wav: bytes) -> str:
        return str(self._connection.upload("/v1/audio/transcriptions", "file", wav, {})["text"])
