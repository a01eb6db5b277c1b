"""From the end of the caller's speech to the answer's first audio, on the CPU default and SmolLM2.

    python -m scripts.benchmarks.conversation

The other side runs the same stages one after another, on the same engines: it waits out the
silence, transcribes, gets the whole reply, and takes the first audio of its speech.

The stages and their total are all means over the same turns, so each column adds up.
"""

import argparse
import base64
import json
import threading
import time
from itertools import pairwise
from typing import Any

import numpy as np
import requests
from websockets.sync.client import connect

from scripts.servers import small_chat_model
from speechkit import SpeechKit
from speechkit.audio.pcm import to_pcm16
from speechkit.audio.write.encode import encode
from speechkit.core.speech import Samples
from speechkit.server.realtime.session import DEFAULT_INSTRUCTIONS, PCM_RATE
from speechkit.server.run import in_background

QUESTIONS = (
    "What is the capital of France?",
    "Why is the sky blue?",
    "How do I cook rice?",
    "Tell me something about the moon.",
    "Hello, how are you today?",
)
SAMPLING = {"temperature": 0}
TOKENS = 40
STEP = PCM_RATE // 50
STAGES = {
    "input_audio_buffer.speech_stopped": "Waiting for the turn to end",
    "conversation.item.input_audio_transcription.completed": "Transcribing",
    "response.output_audio_transcript.delta": "The chat model",
    "response.output_audio.delta": "Speaking",
}


def realtime(url: str, speech: Samples) -> list[float]:
    """Each stage's seconds."""
    audio = np.pad(speech, (0, PCM_RATE))
    with connect(url.replace("http", "ws") + "/v1/realtime") as socket:

        def send(type: str, **fields: Any) -> None:
            socket.send(json.dumps({"type": type, **fields}))

        def talk() -> None:
            for first in range(0, len(audio), STEP):
                time.sleep(max(0, start + (first + STEP) / PCM_RATE - time.perf_counter()))
                data = to_pcm16(audio[first : first + STEP])
                send("input_audio_buffer.append", audio=base64.b64encode(data).decode())

        send("session.update", session={"max_output_tokens": TOKENS, **SAMPLING})
        start = time.perf_counter()
        (talker := threading.Thread(target=talk)).start()
        firsts: dict[str, float] = {}
        while "response.done" not in firsts:
            firsts.setdefault(json.loads(socket.recv())["type"], time.perf_counter())
        talker.join()
    moments = [start + len(speech) / PCM_RATE, *(firsts[event] for event in STAGES)]
    return [later - earlier for earlier, later in pairwise(moments)]


def in_sequence(kit: SpeechKit, speech: Samples, waited: float) -> list[float]:
    moments = [time.perf_counter()]
    text = kit.transcribe(encode(speech, PCM_RATE, "wav")).text
    moments.append(time.perf_counter())
    messages = [
        {"role": "system", "content": DEFAULT_INSTRUCTIONS},
        {"role": "user", "content": text},
    ]
    body = {"model": kit.settings.chat_model, "messages": messages, "max_tokens": TOKENS}
    reply = requests.post(f"{kit.settings.chat_url}/chat/completions", json=body | SAMPLING).json()
    moments.append(time.perf_counter())
    with kit.stream(reply["choices"][0]["message"]["content"]) as stream:
        next(stream)
        moments.append(time.perf_counter())
        list(stream)  # So that it does not run on into the other side's time.
    return [waited, *(later - earlier for earlier, later in pairwise(moments))]


def column(turns: list[list[float]]) -> list[str]:
    """Each stage's mean, their sum, and the range of the turns."""
    means, totals = np.mean(turns, axis=0).round(2), np.sum(turns, axis=1)
    cells = [f"{seconds:.2f} s" for seconds in (*means, means.sum())]
    return [*cells, f"{totals.min():.2f} to {totals.max():.2f} s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    given = parser.parse_args()
    with small_chat_model() as chat, SpeechKit(None, **chat) as kit:
        kit.warm_up()
        questions = [kit.speak(text).samples for text in QUESTIONS]
        in_sequence(kit, questions[0], 0)
        ours, theirs = [], []
        with in_background(kit) as url:
            realtime(url, questions[0])  # Each side's first turn only warms it up.
            for speech in questions * given.repeats:
                ours.append(stages := realtime(url, speech))
                theirs.append(in_sequence(kit, speech, waited=stages[0]))
    names = [*STAGES.values(), "End of speech to first audio", "Fastest and slowest turn"]
    for row in zip(names, column(ours), column(theirs), strict=True):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
