"""Calls the recipe's `RealtimeSession`."""

import asyncio
import logging

import recipe
from caller import Caller, log_complaints

TRANSCRIBED = "input_audio_transcription_completed"

caller = Caller()


async def send(session):
    async for audio in caller.microphone():
        await session.send_audio(audio)


async def receive(session):
    async for event in session:
        if event.type == "audio":
            caller.loudspeaker.play(event.audio.data)
        elif event.type == "audio_interrupted":
            caller.stop_playing()
        elif event.type == "input_audio_timeout_triggered":
            caller.timeouts += 1
        elif event.type == "error":
            logging.error(event.error)
        elif event.type == "raw_model_event" and event.data.type == TRANSCRIBED:
            caller.transcribed(event.data.transcript, is_final=True)


async def main():
    log_complaints()
    async with await recipe.connect() as session, asyncio.TaskGroup() as tasks:
        line = [tasks.create_task(send(session)), tasks.create_task(receive(session))]
        await caller.call(is_greeted=False)
        for task in line:
            task.cancel()


asyncio.run(main())
