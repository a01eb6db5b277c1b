"""Runs the recipe's `VoicePipeline` on the recordings that the command line names."""

import asyncio
import sys

import numpy as np
import recipe
from agents.voice import AudioInput, StreamedAudioInput
from caller import RATE, Loudspeaker, log_complaints, recording, report

PAUSE = bytes(2 * RATE * 4)
"""Longer than any turn detection waits."""


async def recorded(name):
    return AudioInput(np.frombuffer(recording(name), np.int16))


async def streamed(*names):
    """The audio ends with the last word, so the SDK has to end the last turn itself."""
    microphone = StreamedAudioInput()
    samples = np.frombuffer(PAUSE.join(map(recording, names)), np.int16)
    for start in range(0, len(samples), RATE // 10):
        await microphone.add_audio(samples[start : start + RATE // 10])
    await microphone.add_audio(None)
    return microphone


async def main(kind, *names):
    log_complaints()
    audio = await {"recorded": recorded, "streamed": streamed}[kind](*names)
    turns, loudspeaker = 0, Loudspeaker()
    async for event in (await recipe.pipeline.run(audio)).stream():
        if event.type == "voice_stream_event_audio":
            loudspeaker.play(event.data.tobytes())
        elif event.type == "voice_stream_event_error":
            raise event.error
        elif event.event == "turn_ended":
            loudspeaker.save(f"turn-{turns}")
            turns, loudspeaker = turns + 1, Loudspeaker()
    report(turns=turns)


asyncio.run(main(*sys.argv[1:]))
