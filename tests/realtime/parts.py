"""A scripted chat server, and a caller on OpenAI's own realtime client."""

import base64
import json
import queue
import select
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import openai
from openai.types.beta.realtime import RealtimeServerEvent as BetaEvent
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter
from websockets.exceptions import ConnectionClosed

from speechkit.audio.pcm import from_pcm16, to_pcm16
from speechkit.audio.resample import resample
from tests.helpers import answering, b64, silence

HOLD = object()
"""In a script: wait for `release`, or for the client to hang up."""
BREAK = object()
"""In a script: end the stream without finishing."""
WEATHER = {
    "type": "function",
    "name": "get_weather",
    "description": "The weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}
HEARD = "conversation.item.input_audio_transcription.completed"
WORDS = "conversation.item.input_audio_transcription.delta"
AUDIO = "response.output_audio.delta"
PATIENCE = 120


def call(index, id=None, name=None, arguments=""):
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]}


class ChatServer(ThreadingHTTPServer):
    """Each of `scripts` is a status, or a list of texts, deltas and raw bytes.

    When none is left, `answer` gives one for the request.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Chat)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.release = threading.Event()
        self.reset()

    def reset(self):
        self.scripts, self.requests, self.keys, self.hang_ups = [], [], [], 0
        self.traceparents, self.unsupported = [], {}
        self.answer = lambda request: ["Very well."]
        self.release.clear()

    @property
    def history(self):
        messages = self.requests[-1]["messages"]
        return [(each["role"], each["content"]) for each in messages if each["role"] != "system"]


class _Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        assert self.path == "/v1/chat/completions"
        server.keys.append(self.headers["authorization"])
        server.traceparents.append(self.headers["traceparent"])
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        server.requests.append(request)
        for name in server.unsupported.keys() & request.keys():
            self.send_response(400)
            self.end_headers()
            fault = {"message": "Not supported.", "param": name, "code": server.unsupported[name]}
            self.wfile.write(json.dumps({"error": fault}).encode())
            return
        script = server.scripts.pop(0) if server.scripts else server.answer(request)
        self.send_response(script if isinstance(script, int) else 200)
        self.end_headers()
        if isinstance(script, int):
            message = f"Not now, {self.headers['authorization']}"
            self.wfile.write(json.dumps({"error": {"message": message}}).encode())
            return
        ending = "stop"
        for step in script:
            if step is BREAK or (step is HOLD and not self._wait()):
                return
            if isinstance(step, bytes):
                self.wfile.write(step)
            elif isinstance(step, dict) and "finish_reason" in step:
                ending = step["finish_reason"]
            elif step is not HOLD:
                self._send({"delta": {"content": step} if isinstance(step, str) else step})
        self._send({"delta": {}, "finish_reason": ending})
        self._send(usage={"prompt_tokens": 11, "completion_tokens": 5})
        self.wfile.write(b"data: [DONE]\n\n")

    def _wait(self):
        while not self.server.release.is_set():
            if select.select([self.connection], [], [], 0.02)[0]:
                self.server.hang_ups += 1
                return False
            with suppress(OSError):
                self.wfile.write(b": keep-alive\n\n")
        return True

    def _send(self, *choices, **more):
        chunk = json.dumps({"choices": choices, **more}, ensure_ascii=False)
        self.wfile.write(f"data: {chunk}\n\n".encode())

    def log_message(self, *_):
        pass


@contextmanager
def chat_server():
    with answering(ChatServer()) as server:
        yield server
        server.release.set()


class Caller:
    """Every event that it reads must be valid by the SDK's own types."""

    SHAPES = (TypeAdapter(RealtimeServerEvent), TypeAdapter(BetaEvent))

    def __init__(self, connection, is_beta):
        self.connection = connection
        self.events = []
        self._shape = self.SHAPES[is_beta]
        self._arrivals = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with suppress(ConnectionClosed):
            while True:
                self._arrivals.put(json.loads(self.connection.recv_bytes()))
        self._arrivals.put({"type": "closed"})

    def send(self, type, **fields):
        self.send_raw(json.dumps({"type": type, **fields}))

    def send_raw(self, message):
        self.connection._connection.send(message)

    def until(self, type):
        while True:
            self.events.append(event := self._arrivals.get(timeout=PATIENCE))
            # Those types allow only OpenAI's own names of models, and demand its client secret.
            if "session" not in event and event["type"] != "closed":
                self._shape.validate_python(event)
            if event["type"] == type:
                return event
            assert event["type"] not in ("error", "closed"), event

    def update(self, **session):
        self.connection.session.update(session=session)
        return self.until("session.updated")

    def refusal(self, type, **fields):
        self.send(type, event_id="mine", **fields)
        error = self.until("error")["error"]
        assert error["event_id"] == "mine"
        return error

    def settle(self):
        """Read all that the events so far have brought about at once."""
        self.update()

    def say(self, *pieces, paced=False, pause=1.0):
        """16 kHz audio, and a pause after it, as 24 kHz events of 40 ms."""
        data = to_pcm16(resample(np.concatenate([*pieces, silence(pause)]), 16000, 24000))
        start = time.monotonic()
        for first in range(0, len(data), 1920):
            if paced:
                time.sleep(max(0, start + first / 48000 - time.monotonic()))
            self.connection.input_audio_buffer.append(audio=b64(data[first : first + 1920]))

    def write(self, text, role="user", **fields):
        item = {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
        self.send("conversation.item.create", item=item, **fields)

    def ask(self, text="Hello.", **response):
        self.write(text)
        self.send("response.create", response=response)

    def answer(self):
        return self.until("response.done")["response"]

    def of(self, type):
        return [event for event in self.events if event["type"] == type]

    def sound(self, response, type=AUDIO):
        own = [event for event in self.of(type) if event["response_id"] == response["id"]]
        return b"".join(base64.b64decode(event["delta"]) for event in own)

    def samples(self, response):
        return from_pcm16(self.sound(response))


@contextmanager
def calling(server, beta=False, key="unused", **options):
    base = server.url.replace("http", "ws") + "/v1"
    client = openai.OpenAI(base_url=f"{server.url}/v1", websocket_base_url=base, api_key=key)
    realtime = client.beta.realtime if beta else client.realtime
    with realtime.connect(model="gpt-realtime", **options) as connection:
        yield Caller(connection, beta)


def said(response):
    (part,) = response["output"][0]["content"]
    return part.get("transcript", part.get("text"))
