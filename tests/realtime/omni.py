"""A strict stand-in for vLLM-Omni 0.30 serving Nemotron VoiceChat. It notes each breach.

For each frame that it hears while it is speaking, it speaks one frame of a tone.
"""

import base64
import json
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from speechkit.audio.pcm import to_pcm16
from tests.helpers import b64

FRAMES = 12
TONE = (0.5 * np.sin(2 * np.pi * 437 * np.arange(FRAMES * 1764) / 22050)).astype(np.float32)
RESUME_TOKEN = "the-resume-token"
HANDSHAKE = {
    "input_audio_format": "pcm_f32le",
    "sample_rate_hz": 16000,
    "output_audio_format": "pcm16",
    "turn_detection": None,
    "extra_body": {"auto_response": True},
}


class Omni:
    def __init__(self):
        self.breaches, self.sessions, self.frames, self.times, self.received = [], [], [], [], []
        self.is_taken = False
        self.sent = self.acknowledged = 0
        self._calls, self._to_speak = set(), 0
        self._lock = threading.Lock()

    def handle(self, socket):
        try:
            with suppress(ConnectionClosed):
                self._converse(socket)
        except Exception as breach:
            self.breaches.append(breach)

    def _converse(self, socket):
        url = urlsplit(socket.request.path)
        assert url.path == "/v1/realtime"
        assert parse_qs(url.query) == {"duplex": ["1"], "autostart": ["0"]}
        first = json.loads(socket.recv(10))
        session = first["session"]
        assert first["type"] == "session.update" and HANDSHAKE.items() <= session.items()
        assert session["model"] and set(session["modalities"]) == {"audio", "text"}
        assert len(session["tools"]) <= 5 and all(tool["name"] for tool in session["tools"])
        if self.is_taken:
            error = {"code": "resource_exhausted", "message": "No free session"}
            socket.send(json.dumps({"type": "error", "error": error}))
            return
        # Only session.close gives the slot back: a bare disconnect holds it.
        self.is_taken, self.socket, self.sent, self.acknowledged = True, socket, 0, 0
        self.sessions.append(session)
        created = {"session": {"capabilities": {}}, "resume_token": RESUME_TOKEN}
        socket.send(json.dumps({"type": "session.created", **created}))
        self.send("session.updated", session={"resume_token": RESUME_TOKEN})
        for message in socket:
            self.received.append(event := json.loads(message))
            getattr(self, "on_" + event["type"].replace(".", "_"))(event)

    def send(self, type, **fields):
        with self._lock:
            self.sent += 1
            head = {"type": type, "event_id": f"e{self.sent}", "server_event_seq": self.sent}
            self.socket.send(json.dumps(head | fields))

    def on_session_close(self, _):
        self.is_taken = False
        self.send("session.closed", reason="client_close")

    def on_session_heartbeat(self, _):
        self.send("session.heartbeat_ack")

    def on_session_event_ack(self, event):
        assert self.acknowledged < event["server_event_seq"] <= self.sent
        self.acknowledged = event["server_event_seq"]

    def on_input_audio_buffer_append(self, event):
        assert (event["format"], event["sample_rate_hz"]) == ("pcm_f32le", 16000)
        frame = np.frombuffer(base64.b64decode(event["audio"], validate=True), "<f4")
        assert len(frame) == 1280 and np.isfinite(frame).all()
        self.frames.append(frame)
        self.times.append(time.monotonic())
        if not self._to_speak:
            self.send("response.listen", response={"status": "listening"})
            return
        place = {"response_id": "r", "item_id": "i", "output_index": 0, "content_index": 0}
        audio = b64(to_pcm16(TONE[(FRAMES - self._to_speak) * 1764 :][:1764]))
        extras = {"format": "pcm16", "sample_rate_hz": 22050, "metadata": {"session_id": "s"}}
        self.send("response.output_audio.delta", **place, delta=audio, **extras)
        self._to_speak -= 1
        if not self._to_speak:
            self.send("response.output_audio_transcript.delta", **place, delta="Hello.")
            self.send("response.output_audio.done", **place)
            part = {"type": "output_audio", "transcript": "Hello.", "audio_duration_ms": 960}
            item = {"id": "i", "type": "message", "role": "assistant", "content": [part]}
            self._respond("response.done", "completed", [item])

    def on_conversation_item_create(self, event):
        item = event["item"]
        assert item["type"] == "function_call_output" and isinstance(item["output"], str)
        self._calls.remove(item["call_id"])
        self._add(item | {"id": "o"})
        self.speak()

    def on_conversation_item_retrieve(self, event):
        error = {"type": "invalid_request_error", "code": "item_not_found", "message": "Not found"}
        self.send("error", error=error | {"event_id": event["event_id"]})

    def speak(self):
        self.send("input_audio_buffer.speech_started", item_id="u", audio_start_ms=0)
        self.send("turn.event", event="assistant_started")
        self._respond("response.created", "in_progress", [])
        self.send("response.speak", response_id="r")
        self._to_speak = FRAMES

    def call(self, name, arguments):
        self._calls.add("c")
        item = {"id": "f", "type": "function_call", "name": name, "call_id": "c"}
        item["arguments"] = arguments
        place = {"response_id": "r", "output_index": 0}
        self._respond("response.created", "in_progress", [])
        self._add(item)
        self.send("response.output_item.added", **place, item=item)
        # As in the real server, this event has no name.
        done = {"item_id": "f", "call_id": "c", "arguments": arguments}
        self.send("response.function_call_arguments.done", **place, **done)
        self._respond("response.done", "completed", [item])

    def _add(self, item):
        for verb in ("added", "created"):
            self.send(f"conversation.item.{verb}", item=item, previous_item_id=None)

    def _respond(self, type, status, output):
        response = {"id": "r", "status": status, "output": output}
        self.send(type, response_id="r", response=response | {"metadata": {"session_id": "s"}})


@contextmanager
def omni_server():
    omni = Omni()
    with serve(omni.handle, "127.0.0.1", 0) as server:
        omni.url = f"http://127.0.0.1:{server.socket.getsockname()[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield omni
    assert omni.breaches == []
