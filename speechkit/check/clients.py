"""The three kinds of client, as `speechkit check` plays them."""

import base64
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import httpx
from huggingface_hub import InferenceClient

from speechkit.audio.pcm import from_pcm16
from speechkit.audio.write.encode import encode
from speechkit.core.errors import SpeechKitError, UnsupportedError

TIMEOUT_SECONDS = 600
VOICES = "/v1/audio/voices"
OPENAI_PCM_RATE = 24_000


class PlainContainerError(Exception):
    def __init__(self) -> None:
        super().__init__("the plain container cannot serve this client; deploy without --plain")


class ReplyError(SpeechKitError):
    """An error that the server sent, with its code if it gave one."""

    def __init__(self, message: str, code: str | None, response: httpx.Response) -> None:
        super().__init__(message, code=code)
        self.response = response


@dataclass(frozen=True)
class SpeechReply:
    wav: bytes
    first_audio: float
    """Seconds until the caller had any audio."""
    seconds: float


class ServerConnection:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = url.rstrip("/").removesuffix("/v1")
        self.token = token
        # This holds a request while an endpoint that has scaled to zero starts.
        headers = {"X-Scale-Up-Timeout": str(TIMEOUT_SECONDS)}
        self._http = httpx.Client(
            headers=headers | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=TIMEOUT_SECONDS,
            follow_redirects=True,
            limits=httpx.Limits(max_keepalive_connections=0),  # So there is nothing to close.
        )

    @contextmanager
    def open(self, method: str, path: str, **content: Any) -> Iterator[httpx.Response]:
        with self._http.stream(method, self.url + path, **content) as response:
            if response.status_code == 404 and path.startswith("/v1/") and method != "DELETE":
                raise PlainContainerError
            if not response.is_success:
                detail = response.read()[:500].decode(errors="replace")
                message = f"HTTP {response.status_code}: {detail}"
                raise ReplyError(message, _openai_code(response), response)
            yield response

    def call(self, method: str, path: str, **content: Any) -> httpx.Response:
        with self.open(method, path, **content) as response:
            response.read()
        return response

    def predict(self, request: dict[str, Any]) -> dict[str, Any]:
        response = self.call("POST", "/", json=request | {"return_error_code": True})
        if "error" in (reply := dict(response.json())):
            raise ReplyError(reply["error"], reply.get("code"), response)
        return reply

    def lacks(self, task: Literal["speech", "transcription", "cloning"], error: Exception) -> bool:
        """Whether this error came because the server does not do the task at all."""
        if isinstance(error, ReplyError) and error.code == UnsupportedError.code:
            return True
        try:  # InferenceClient gets no code, and nor does a legacy client of an older server.
            if task == "cloning":
                return not self.call("GET", VOICES).json()["can_clone"]
            return all(m["task"] != task for m in self.call("GET", "/v1/models").json()["data"])
        except Exception:
            return False


def _openai_code(response: httpx.Response) -> str | None:
    try:
        return str(response.json()["error"]["code"])
    except (ValueError, LookupError, TypeError):
        return None


class LegacyClient:
    name = "Legacy JSON"

    def __init__(self, connection: ServerConnection) -> None:
        self._connection = connection
        self._fields: dict[str, Any] = {}

    def speak(self, text: str) -> SpeechReply:
        start = time.perf_counter()
        request = {"inputs": text, "parameters": {"return_audio_sample": False}, **self._fields}
        reply = self._connection.predict(request)
        seconds = time.perf_counter() - start
        return SpeechReply(base64.b64decode(reply["audio_b64"]), seconds, seconds)

    def transcribe(self, wav: bytes) -> str:
        return str(self._connection.predict({"inputs": base64.b64encode(wav).decode()})["text"])


class CloningClient(LegacyClient):
    name = "Cloned voice"

    def __init__(self, connection: ServerConnection, text: str, recording: bytes) -> None:
        super().__init__(connection)
        self._pair = [text, base64.b64encode(recording).decode()]

    def speak(self, text: str) -> SpeechReply:
        request = {"inputs": "", "enroll_user": True, "enrollments": [self._pair]}
        features = self._connection.predict(request)["cloning_features"]
        self._fields = {"clone": True, "cloning_features": features}
        return super().speak(text)


class HubClient:
    name = "InferenceClient"

    def __init__(self, connection: ServerConnection) -> None:
        # With no token of its own it would send the user's Hub token, to any host.
        token = connection.token or "none"
        self._client = InferenceClient(connection.url, token=token, timeout=TIMEOUT_SECONDS)

    def speak(self, text: str) -> SpeechReply:
        start = time.perf_counter()
        wav = self._client.text_to_speech(text)
        seconds = time.perf_counter() - start
        if not wav.startswith(b"RIFF"):
            raise PlainContainerError
        return SpeechReply(wav, seconds, seconds)

    def transcribe(self, wav: bytes) -> str:
        return self._client.automatic_speech_recognition(wav).text


class OpenAiClient:
    name = "OpenAI stream"

    def __init__(self, connection: ServerConnection) -> None:
        self._connection = connection

    def speak(self, text: str) -> SpeechReply:
        request = {"model": "tts-1", "voice": "alloy", "input": text, "response_format": "pcm"}
        start = time.perf_counter()
        with self._connection.open("POST", "/v1/audio/speech", json=request) as response:
            chunks = response.iter_bytes()
            pcm = next(chunks, b"")
            first_audio = time.perf_counter() - start
            pcm += b"".join(chunks)
        seconds = time.perf_counter() - start
        rate = int(response.headers.get("x-sample-rate", OPENAI_PCM_RATE))
        return SpeechReply(encode(from_pcm16(pcm), rate, "wav"), first_audio, seconds)

    def transcribe(self, wav: bytes) -> str:
        response = self._connection.call("POST", "/v1/audio/transcriptions", files={"file": wav})
        return str(response.json()["text"])


Client = LegacyClient | HubClient | OpenAiClient
