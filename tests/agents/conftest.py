import json
from contextlib import ExitStack

import pytest
from fastapi import FastAPI

from tests.agents.parts import KEY, PYTHON, Answers, Client
from tests.helpers import ROOT
from tests.realtime.parts import chat_server
from tests.serving import borrowing, in_thread

TURN_MODEL = "pipecat/audio/turn/smart_turn/data/smart-turn-v3.2-cpu.onnx"


@pytest.fixture
def chat():
    with chat_server() as server:
        server.scripts = Answers(server)
        yield server


@pytest.fixture
def client(tmp_path, cpu_kit, spoken, chat):
    assert PYTHON.exists(), "`scripts/test --full` installs the clients."
    client = Client(tmp_path, cpu_kit, chat)
    client.record(spoken)
    return client


@pytest.fixture
def sent(monkeypatch):
    """Every message that the server sends on a WebSocket, and how each HTTP request went."""
    messages, call = [], FastAPI.__call__

    async def watched(app, scope, receive, send):
        async def noting(message):
            if message["type"] == "websocket.send" and message.get("text"):
                messages.append({"type": "message"} | json.loads(message["text"]))
            elif message["type"].endswith("http.response.start") and scope["path"] != "/health":
                warnings = json.loads(dict(message["headers"]).get(b"x-speechkit-warnings", "[]"))
                error = message["status"] != 200 and f"{message['status']} for {scope['path']}"
                messages.append({"type": "reply", "error": error, "warnings": warnings})
            await send(message)

        await call(app, scope, receive, noting)

    monkeypatch.setattr(FastAPI, "__call__", watched)
    return messages


@pytest.fixture
def serve(cpu_kit, sent):
    """Starts a server that demands the recipes' key, and returns its address.

    No client may get an error or a warning from it.
    """
    (turn_model,) = ROOT.glob(f".venv-agents/lib/*/site-packages/{TURN_MODEL}")
    with ExitStack() as stack:

        def start(**settings):
            kit = borrowing(cpu_kit, api_key=KEY, turn_model=str(turn_model), **settings)
            return stack.enter_context(in_thread(stack.enter_context(kit))).url

        yield start
    assert [warning for each in sent for warning in each.get("warnings", ())] == []
    errors = [each["error"] for each in sent if each.get("error")]
    # LiveKit cancels a response that the caller's voice has cancelled already, and expects this.
    assert [error for error in errors if "response_cancel_not_active" not in str(error)] == []
