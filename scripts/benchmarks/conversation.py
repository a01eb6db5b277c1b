"""From the end of the caller's speech to the answer's first audio, on the CPU default and SmolLM2.

    python -m scripts.benchmarks.conversation

The other side runs the same stages one after another, on the same engines: it waits out the
silence, transcribes, gets the whole reply, and takes the first audio of its speech.

The stages and their total are all means over the same turns, so each column adds up.
"""

import argparse
import time
from collections import defaultdict
from itertools import pairwise

import numpy as np
import requests

from scripts.harness.realtime_call import AUDIO, HEARD, STOPPED, call, first, reconfigure
from scripts.harness.servers import small_chat_model
from speechkit import SpeechKit
from speechkit.audio.write.encode import encode
from speechkit.core.speech import Samples
from speechkit.server.run import in_background
from speechkit.speak.phrases import LONGEST_PHRASE
from speechkit.wire.realtime.session import DEFAULT_INSTRUCTIONS, PCM_RATE

QUESTIONS = (
    "What is the capital of France?",
    "Why is the sky blue?",
    "How do I cook rice?",
    "Tell me something about the moon.",
    "Hello, how are you today?",
    "I am going to visit my grandmother in Lagos next week and I wonder what I should bring her.",
    "Could you explain in a few words why the days are so much longer in summer than in winter?",
)
SAMPLING = {"temperature": 0}
TOKENS = 40
STAGES = {
    STOPPED: "Waiting for the turn to end",
    HEARD: "Transcribing",
    "response.output_audio_transcript.delta": "The chat model",
    AUDIO: "Speaking",
}


def realtime(url: str, speech: Samples, detection: str = "server_vad") -> list[float]:
    """Each stage's seconds."""
    session = {"max_output_tokens": TOKENS, "turn_detection": {"type": detection}, **SAMPLING}
    audio = np.pad(speech, (0, PCM_RATE * (1 if detection == "server_vad" else 4)))
    arrivals = call(url, audio, PCM_RATE, session, until="response.done")
    moments = [len(speech) / PCM_RATE, *(first(arrivals, event) for event in STAGES)]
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
    parser.add_argument("--turn-model", help="adds a column for semantic_vad, with this model")
    given = parser.parse_args()
    with small_chat_model() as chat, SpeechKit(None, turn_model=given.turn_model, **chat) as kit:
        kit.warm_up()
        questions = [kit.speak(text).samples for text in QUESTIONS]
        in_sequence(kit, questions[0], 0)
        sides = defaultdict(list)
        with in_background(kit) as url:
            realtime(url, questions[0])  # Each side's first turn only warms it up.
            for speech in questions * given.repeats:
                sides["Realtime"].append(stages := realtime(url, speech))
                if given.turn_model:
                    sides["`semantic_vad`"].append(realtime(url, speech, "semantic_vad"))
                reconfigure(kit, partial_transcripts=False)
                sides["No partial results"].append(realtime(url, speech))
                reconfigure(kit, partial_transcripts=False, early_start_characters=LONGEST_PHRASE)
                sides["Nor an early start"].append(realtime(url, speech))
                reconfigure(kit)
                sides["One after another"].append(in_sequence(kit, speech, waited=stages[0]))
    print(f"| Stage | {' | '.join(sides)} |")
    names = [*STAGES.values(), "End of speech to first audio", "Fastest and slowest turn"]
    for row in zip(names, *map(column, sides.values()), strict=True):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
