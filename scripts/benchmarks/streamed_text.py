"""First audio with a chat model's reply arriving at 30 tokens a second, beside the usual way:
waiting for its first sentence, and sending that to /v1/audio/speech.

python -m scripts.benchmarks.streamed_text replies.json

If that file is missing, the small chat model's greedy replies are first saved in it, as tokens.
Each time counts from the first token. The ratio is that of the two sides' medians.
"""

import argparse
import base64
import json
import statistics
import threading
import time
from itertools import accumulate
from pathlib import Path

import requests
from websockets.sync.client import connect

from scripts.benchmarks.common import in_own_process, report
from scripts.harness.servers import MODEL
from speechkit import SpeechKit
from speechkit.server.run import in_background
from speechkit.text.split import split_sentences

TOKENS_PER_SECOND = 30
BYTES_PER_SECOND = 48_000
REPLY_TOKENS = 60
QUESTIONS = (
    "What is the capital of France?", "Why is the sky blue?", "How do I boil an egg?",
    "Can you help me book a table for tonight?", "My order has not arrived. What should I do?",
    "Tell me something about elephants.", "What is 15% of 80?", "Who wrote Things Fall Apart?",
    "How can I sleep better?", "Hello, how are you today?", "What should I see in Lagos?",
    "I forgot my password.", "Explain inflation simply.", "When did people first land on the Moon?",
    "Recommend a film for a rainy day.", "Is coffee bad for me?", "How far is a marathon?",
    "Thank you, that is all for now.", "What does a pharmacist do?", "Should I rent or buy a home?",
    "How do vaccines work?", "I would like to cancel my subscription.", "Tell me a joke.",
    "What is the tallest mountain in Africa?",
)  # fmt: skip


def chat_replies() -> list[list[str]]:
    from transformers import pipeline

    chat = pipeline("text-generation", MODEL, dtype="float32")
    assert chat.tokenizer is not None
    replies = []
    for question in QUESTIONS:
        messages = [{"role": "user", "content": question}]
        answer = chat(messages, max_new_tokens=REPLY_TOKENS, do_sample=False)
        text = answer[0]["generated_text"][-1]["content"]
        spans = chat.tokenizer(text, return_offsets_mapping=True)["offset_mapping"]
        ends = sorted({end for _, end in spans})
        replies.append([text[a:b] for a, b in zip([0, *ends], ends, strict=False)])
    return replies


def wait_for_token(start: float, index: int) -> None:
    time.sleep(max(0, start + index / TOKENS_PER_SECOND - time.perf_counter()))


def by_sentence(session: requests.Session, url: str, tokens: list[str]) -> float:
    """It is sent with its last token, sooner than a client could know that it had ended."""
    sentence = split_sentences("".join(tokens))[0].strip().splitlines()[0]
    last = next(i for i, text in enumerate(accumulate(tokens)) if sentence in text)
    wait_for_token(start := time.perf_counter(), last)
    body = {"input": sentence, "response_format": "pcm"}
    with session.post(f"{url}/v1/audio/speech", json=body, stream=True) as reply:
        reply.raise_for_status()
        next(chunks := reply.iter_content(None))
        first = time.perf_counter() - start
        list(chunks)
    return first


def streamed(url: str, tokens: list[str], schedule: list[int] | None) -> tuple[float, float]:
    """First audio, and how long a player would then have stood waiting for more."""
    path = "/v1/text-to-speech/default/stream-input?output_format=pcm_24000"
    with connect(url.replace("http", "ws") + path, proxy=None) as socket:
        config = {"chunk_length_schedule": schedule}
        socket.send(json.dumps({"text": " ", "generation_config": config}))

        def write() -> None:
            for index, token in enumerate([*tokens, ""]):
                wait_for_token(start, index)
                socket.send(json.dumps({"text": token}))

        start, first, played_out, stalled = time.perf_counter(), 0.0, 0.0, 0.0
        (writer := threading.Thread(target=write)).start()
        for message in socket:
            if audio := base64.b64decode(json.loads(message)["audio"] or ""):
                now = time.perf_counter() - start
                stalled += max(0, now - played_out) if first else 0
                first = first or now
                played_out = max(played_out, now) + len(audio) / BYTES_PER_SECOND
        writer.join()
    return first, stalled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path)
    parser.add_argument("--schedule", type=int, nargs="+", help="300 waits for punctuation")
    given = parser.parse_args()
    if not given.replies.exists():
        given.replies.write_text(json.dumps(in_own_process(chat_replies)))
    with SpeechKit(asr_engine="none") as kit, requests.Session() as session:
        kit.warm_up()
        with in_background(kit) as url:
            rows = [
                (*streamed(url, tokens, given.schedule), by_sentence(session, url, tokens))
                for tokens in json.loads(given.replies.read_text())
            ]
    firsts, stalls, usual = zip(*rows, strict=True)
    ours, theirs = statistics.median(firsts), statistics.median(usual)
    report("First audio, at 30 tokens a second", ours, theirs, "s", ours / theirs)
    ratios = sorted(first / other for first, _, other in rows)
    print(
        f"Reply by reply: median {statistics.median(ratios):.2f}x, from {ratios[0]:.2f}x to "
        f"{ratios[-1]:.2f}x. Playback stalled in {sum(map(bool, stalls))} of {len(rows)}, "
        f"for {max(stalls):.2f} s at most."
    )


if __name__ == "__main__":
    main()
