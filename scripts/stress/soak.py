"""Loads a server of its own with mixed clients, and checks every reply and the server's memory.

    python -m scripts.stress.soak [--minutes 10] [--clients 32]

The server runs the CPU default on loopback. Each speech reply is checked against its own text's
length, and each transcript against its own recording's words.
"""

import argparse
import base64
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psutil
import requests

from scripts.harness.servers import serving

NOUNS = ("river", "market", "teacher", "window", "garden", "morning", "doctor", "village")
TIMEOUT_SECONDS = 300
ALLOWED_GROWTH = 1.05


class Client:
    def __init__(self, url: str) -> None:
        self.url = url
        self.texts = {
            noun: f"This is the {noun}." + " We like it." * i for i, noun in enumerate(NOUNS)
        }
        self.seconds = {noun: self._streamed_seconds(text) for noun, text in self.texts.items()}
        self.clips = {noun: self._speech(f"This is the {noun}.", "wav").content for noun in NOUNS}

    def actions(self) -> list[Callable[[str], bool]]:
        return [self.stream, self.legacy, self.transcribe, self.raw_audio, self.hang_up, self.bad]

    def stream(self, noun: str) -> bool:
        return self._is_as_long(noun, self._streamed_seconds(self.texts[noun]))

    def legacy(self, noun: str) -> bool:
        reply = self._post("/", json={"inputs": self.texts[noun]}).json()
        return self._is_as_long(noun, (len(base64.b64decode(reply["audio_b64"])) - 44) / 48_000)

    def transcribe(self, noun: str) -> bool:
        reply = self._post("/v1/audio/transcriptions", files={"file": self.clips[noun]})
        return noun in reply.json()["text"].lower()

    def raw_audio(self, noun: str) -> bool:
        return noun in self._post("/", data=self.clips[noun]).json()["text"].lower()

    def hang_up(self, noun: str) -> bool:
        with self._speech(f"{self.texts[noun]} " * 200, "mp3") as reply:
            return bool(next(reply.iter_content(None)))

    def bad(self, noun: str) -> bool:
        replies = [
            self._post("/v1/audio/transcriptions", files={"file": noun * 1000}),
            self._post("/v1/audio/speech", json={"input": noun, "speed": 99}),
            self._post("/", data="{" + noun),
        ]
        return all(reply.status_code == 400 and reply.json()["error"] for reply in replies)

    def _is_as_long(self, noun: str, seconds: float) -> bool:
        return abs(seconds - self.seconds[noun]) < 0.3 + 0.2 * self.seconds[noun]  # Piper varies.

    def _streamed_seconds(self, text: str) -> float:
        return len(self._speech(text, "pcm").content) / 48_000

    def _speech(self, text: str, format: str) -> requests.Response:
        return self._post("/v1/audio/speech", json={"input": text, "response_format": format})

    def _post(self, path: str, **body: Any) -> requests.Response:
        return requests.post(self.url + path, stream=True, timeout=TIMEOUT_SECONDS, **body)


def run_client(client: Client, seed: int, deadline: float) -> Counter[str]:
    draw, counts = random.Random(seed), Counter[str]()
    while time.monotonic() < deadline:
        action = draw.choice(client.actions())
        try:
            outcome = "right" if action(draw.choice(NOUNS)) else "WRONG"
        except Exception as error:
            outcome = f"LOST ({type(error).__name__})"
        counts[f"{action.__name__}: {outcome}"] += 1
    return counts


def soak(url: str, server: psutil.Popen, clients: int, seconds: float) -> bool:
    client, deadline = Client(url), time.monotonic() + seconds
    memory = []
    with ThreadPoolExecutor(clients) as pool:
        work = [pool.submit(run_client, client, seed, deadline) for seed in range(clients)]
        while time.monotonic() < deadline:
            memory.append(server.memory_info().rss / 2**20)
            time.sleep(seconds / 200)
        counts = sum((future.result() for future in work), Counter[str]())
    for name, count in sorted(counts.items()):
        print(f"{count:6} {name}")
    size = len(memory) // 4
    quarters = [statistics.median(memory[i * size : (i + 1) * size]) for i in range(4)]
    print("Memory by quarter, MiB:", *(f"{value:.0f}" for value in quarters))
    # The first quarter includes the allocators' warming up.
    return all("right" in name for name in counts) and quarters[3] <= ALLOWED_GROWTH * quarters[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--clients", type=int, default=32)
    arguments = parser.parse_args()
    with serving(sys.executable, "-m", "speechkit", "serve") as server:
        holds = soak(server.url, server.process, arguments.clients, 60 * arguments.minutes)
    raise SystemExit(not holds)


if __name__ == "__main__":
    main()
