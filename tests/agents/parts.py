"""Runs a recipe from the docs in the clients' environment, under one of the `programs`."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from speechkit.audio.pcm import from_pcm16, to_pcm16
from speechkit.audio.resample import resample
from speechkit.text.scoring import comparable_words, word_error_rate
from tests.helpers import ROOT, STORY, wav
from tests.realtime.parts import BREAK, call

PYTHON = ROOT / ".venv-agents/bin/python"
PROGRAMS = Path(__file__).parent / "programs"
KEY = "YOUR-KEY"
RECIPES = dict(
    re.findall(r"(?ms)^```python agents-(\S+)\n(.*?)^```", (ROOT / "docs/agents.md").read_text())
)
LINES = {
    "greeting": "Good morning, how can I help you?",
    "request": "Please tell me a story about the children.",
    "story": " ".join(STORY),
    "question": "What is the capital of France?",
    "answer": "That would be Paris, which stands on a wide river.",
    # It has no pause at which a client might end the turn.
    "dictation": "I would like to know when the next train leaves for the city and how much it "
    "will cost to take my brother and his two small children with me in the morning.",
}
CUES = {"story": "story", "capital": "answer", "morning": "answer"}
"""A word that the caller says, and the line that answers it."""


class Answers:
    """Scripts for the chat server, chosen by the question, since a client may ask twice."""

    def __init__(self, chat):
        self._chat = chat

    def pop(self, _):
        asked = [text for role, text in history(self._chat) if role == "user"]
        last = words(asked[-1]) if asked else []
        line = next((line for word, line in CUES.items() if word in last), "greeting")
        request = self._chat.requests[-1]
        if line == "answer" and request.get("tools") and request["messages"][-1]["role"] != "tool":
            deltas = [call(0, "call_1", "find_capital", '{"country": "France"}')]
            ending = "tool_calls"
        else:
            deltas = [{"content": word} for word in re.findall(r"\s*\S+", LINES[line])]
            ending = "stop"
        return [*map(_chunk, deltas), _chunk({}, ending), b"data: [DONE]\n\n", BREAK]


def _chunk(delta, ending=None):
    """With every field that OpenAI's types demand."""
    choice = {"index": 0, "delta": delta, "finish_reason": ending}
    chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    return f"data: {json.dumps(chunk | {'choices': [choice]})}\n\n".encode()


def history(chat):
    """What the chat model was last told, with one entry each time that the speaker changes."""
    turns = []
    for role, content in chat.history:
        text = " ".join(part["text"] for part in content) if isinstance(content, list) else content
        if not text:
            continue
        if turns and turns[-1][0] == role:
            text = f"{turns.pop()[1]} {text}"
        turns.append((role, text.strip()))
    return turns


def is_about(text, expected):
    """Our small recognizer may miss one word in five."""
    return word_error_rate([expected], [text]) <= 0.2


def words(text):
    return comparable_words(text)


@dataclass
class Client:
    folder: Path
    kit: object
    chat: object

    def record(self, spoken):
        for name, text in LINES.items():
            for rate in (16000, 24000) if name != "story" else ():
                audio = to_pcm16(resample(spoken(text), 16000, rate))
                (self.folder / f"{name}-{rate}.pcm").write_bytes(audio)

    def run(self, url, recipes, program, *arguments, changes=(), **variables):
        """`changes` pairs a text in the recipe with what replaces it. Returns the report."""
        code = "\n".join(RECIPES[name] for name in recipes.split())
        for old, new in dict(changes).items():
            assert old in code
            code = code.replace(old, new)
        code = code.replace("http://127.0.0.1:11434/v1", self.chat.url)
        code = code.replace("http://127.0.0.1:8000", url)
        code = code.replace("ws://127.0.0.1:8000", url.replace("http", "ws"))
        (self.folder / "recipe.py").write_text(code)
        # Nothing of ours is passed on, so no client finds a key to its maker's cloud.
        environment = {
            "HOME": str(self.folder),
            "PYTHONPATH": f"{PROGRAMS}:{self.folder}",
            "DO_NOT_TRACK": "1",
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "ORT_DISABLE_TELEMETRY": "1",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
        }
        command = [PYTHON, PROGRAMS / f"{program}.py", *arguments]
        subprocess.run(
            command, cwd=self.folder, env=environment | variables, check=True, timeout=400
        )
        return json.loads((self.folder / "report.json").read_text())

    def complaints(self):
        """The errors that the client logged, and its warnings about the protocols."""
        log = self.folder / "complaints.log"
        return log.read_text().splitlines() if log.exists() else []

    def heard(self, name):
        """The words in a file that the client wrote."""
        data = (self.folder / name).read_bytes()
        audio = wav(from_pcm16(data)) if name.endswith(".pcm") else data
        return self.kit.transcribe(audio, language="en").text
