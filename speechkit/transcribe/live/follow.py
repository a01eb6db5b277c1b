"""Transcribes a stream that has no other events than its audio and its end."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import numpy as np

from speechkit.core.speech import Samples
from speechkit.core.tasks import Tasks
from speechkit.core.transcript import RECOGNITION_RATE, Segment, Transcript
from speechkit.transcribe.live.live_recognizer import LiveRecognizer
from speechkit.transcribe.live.turn import Turn
from speechkit.transcribe.live.turn_buffer import TurnBuffer
from speechkit.transcribe.live.turn_detector import TurnRules
from speechkit.transcribe.windows import VAD_PROBABILITY

RULES = TurnRules(threshold=VAD_PROBABILITY, silence_seconds=1.0)
"""Nobody waits for an answer, so a turn is long, and soft speech counts as in a file."""


async def follow(
    audio: AsyncGenerator[Samples, None], recognizer: LiveRecognizer, max_turn_seconds: float
) -> AsyncGenerator[Segment | Transcript, None]:
    """Words as they become stable, and after each turn's last words, the turn."""
    tasks, found = Tasks(), asyncio.Queue[list[Segment] | Transcript | None]()
    turns = TurnBuffer(
        recognizer, tasks.start, lambda _, words: found.put_nowait(words), max_turn_seconds
    )

    async def finish(turn: Turn) -> None:
        await asyncio.wait(turn.pieces)
        found.put_nowait(turn.finish())
        recognizer.conclude(turn.transcript)
        found.put_nowait(turn.transcript)

    async def feed() -> None:
        try:
            async with aclosing(audio):
                async for samples in audio:
                    async for each in turns.push(samples, RULES):
                        if isinstance(each, Turn):
                            await finish(each)
                    await asyncio.sleep(0)
            turns.add(np.zeros(RECOGNITION_RATE // 10, np.float32))  # No commit may be shorter.
            await finish(turns.commit())
        finally:
            found.put_nowait(None)

    feeder = tasks.start(feed())
    try:
        while (item := await found.get()) is not None:
            for each in item if isinstance(item, list) else [item]:
                yield each
        await feeder
    finally:
        await tasks.close()
