"""Calls the recipe's `bot`, over a transport that ends at the caller."""

import asyncio
import sys

import recipe
from caller import Caller, is_complaint
from loguru import logger
from pipecat.frames.frames import EndWorkerFrame, InputAudioRawFrame, InterruptionFrame
from pipecat.processors.frame_processor import FrameDirection
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import BaseTransport, TransportParams

BUFFER_SECONDS = 0.1

caller = Caller(rate=16_000)


class Microphone(BaseInputTransport):
    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)
        self._listening = asyncio.create_task(self._listen())

    async def _listen(self):
        async for audio in caller.microphone():
            await self.push_audio_frame(InputAudioRawFrame(audio, caller.rate, 1))

    async def hang_up(self):
        self._listening.cancel()
        await self.push_frame(EndWorkerFrame(), FrameDirection.UPSTREAM)


class Loudspeaker(BaseOutputTransport):
    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, InterruptionFrame):
            caller.stop_playing()

    async def write_audio_frame(self, frame):
        caller.loudspeaker.play(frame.audio)
        await asyncio.sleep(caller.loudspeaker.unplayed - BUFFER_SECONDS)
        return True

    async def send_message(self, frame):
        """Pipecat tells its users' apps of transcripts in this way."""
        if frame.message["type"] == "user-transcription":
            caller.transcribed(frame.message["data"]["text"], frame.message["data"]["final"])


class Line(BaseTransport):
    def __init__(self):
        super().__init__()
        params = TransportParams(audio_in_enabled=True, audio_out_enabled=True)
        self._input, self._output = Microphone(params), Loudspeaker(params)

    def input(self):
        return self._input

    def output(self):
        return self._output


async def main():
    logger.remove()
    logger.add(sys.stdout, level="DEBUG")
    logger.add("complaints.log", filter=lambda log: is_complaint(log["name"], log["level"].no))
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(recipe.bot(line := Line()))
        await caller.call()
        await line.input().hang_up()


asyncio.run(main())
