import asyncio
import base64
import io
import json
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import soundfile

from speechkit.core.tasks import cancel_and_wait
from speechkit.models.checkpoints.files import find_checkpoint
from speechkit.models.whisper.checkpoint import Checkpoint

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests/data/reference"
CASES = [json.loads(line) for line in (REFERENCE / "cases.jsonl").read_text().splitlines()]


def resolve(value):
    """In a recorded request, "@x.wav" is that file in base64 and "@x.b64" that file's text."""
    if isinstance(value, dict):
        return {key: resolve(item) for key, item in value.items()}
    if isinstance(value, list):
        return [resolve(item) for item in value]
    if isinstance(value, str) and value.startswith("@"):
        data = (REFERENCE / value[1:]).read_bytes()
        return data.decode() if value.endswith(".b64") else b64(data)
    return value


def whisper_checkpoint(model):
    return Checkpoint(model, find_checkpoint(model))


def b64(data):
    return base64.b64encode(data).decode()


def wav(samples, rate=24000, format="WAV"):
    soundfile.write(buffer := io.BytesIO(), samples, rate, format=format)
    return buffer.getvalue()


STORY = (
    "The children walked to the market early in the morning.",
    "Their mother had asked them to buy bread, fish and oranges.",
    "On the way they met an old man who was selling baskets.",
    "He told them a long story about the river and the king.",
    "When they came home, the sun was already high in the sky.",
    "Nobody was angry, because they had remembered everything.",
    "After dinner the whole family sat outside under the big tree.",
    "Their father played the drum while the little ones danced.",
    "Later the rain began to fall, and they all went inside.",
    "It was the best day that any of them could remember.",
)


def silence(seconds, rate=16000):
    return np.zeros(round(seconds * rate), np.float32)


def wav16(*pieces):
    return wav(np.concatenate(pieces), 16000)


def hiss(seconds, rate=24000, level=0.1):
    return np.random.default_rng(0).normal(0, level, round(seconds * rate)).astype(np.float32)


def heard(reply):
    samples, rate = soundfile.read(
        io.BytesIO(base64.b64decode(reply["audio_b64"])), dtype="float32"
    )
    assert rate == reply["sample_rate"]
    return samples


def snr_db(signal, reference):
    assert signal.shape == reference.shape
    return 10 * np.log10(np.sum(reference**2) / max(np.sum((signal - reference) ** 2), 1e-30))


def prose(characters):
    """Sentences that all differ, without digits."""
    things = ["river", "market", "teacher", "drum", "harvest", "lantern", "journey"]
    sentences, index = [], 0
    while sum(map(len, sentences)) + len(sentences) < characters:
        a, b, c = (things[index // 7**place % 7] for place in range(3))
        sentences.append(f"The {a} met the {b} beyond the {c}.")
        index += 1
    return " ".join(sentences)


def eventually(condition, seconds=120):
    """Waits for something that must happen; the limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def reading_books(kit, count, **options):
    """Long texts that are being spoken as for a file, until the block ends."""

    async def read():
        async for _ in kit.stream(prose(20_000), live=False, **options):
            pass

    async def until(done):
        books = [asyncio.create_task(read()) for _ in range(count)]
        await asyncio.to_thread(done.wait)
        await cancel_and_wait(books)

    thread = threading.Thread(target=asyncio.run, args=(until(done := threading.Event()),))
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def answering(server):
    """A `socketserver` server that answers until the block ends, however it ends."""
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
