"""Calls the recipe's session, which is wired to the caller as it would be to a room."""

import asyncio
import time

import recipe
from caller import RATE, Caller, log_complaints, until
from livekit import rtc
from livekit.agents import Agent
from livekit.agents.utils import http_context
from livekit.agents.voice import io
from livekit.agents.voice.transcription import TranscriptSynchronizer

caller = Caller()


class Microphone(io.AudioInput):
    def __init__(self):
        super().__init__(label="microphone")
        self._frames = caller.microphone()

    async def __anext__(self):
        audio = await anext(self._frames)
        return rtc.AudioFrame(audio, RATE, 1, len(audio) // 2)


class Loudspeaker(io.AudioOutput):
    def __init__(self):
        capabilities = io.AudioOutputCapabilities(pause=True)
        super().__init__(label="loudspeaker", capabilities=capabilities, sample_rate=RATE)
        self._playing = self._ending = None

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if self._playing is None:
            self._playing = caller.loudspeaker
            self.on_playback_started(created_at=time.time())
        self._playing.play(bytes(frame.data))

    def flush(self):
        super().flush()
        if self._playing and not self._ending:
            self._ending = asyncio.create_task(self._play_out())

    async def _play_out(self):
        await until(lambda: not self._playing.unplayed, "the end of the playback")
        played, self._playing, self._ending = self._playing, None, None
        self.on_playback_finished(playback_position=played.played, interrupted=played.is_stopped)

    def clear_buffer(self):
        if self._playing is caller.loudspeaker:
            caller.stop_playing()

    def pause(self):
        caller.loudspeaker.pause()

    def resume(self):
        caller.loudspeaker.resume()


async def main():
    log_complaints()
    async with http_context.open():
        session = recipe.make_session()
        outputs = TranscriptSynchronizer(next_in_chain_audio=Loudspeaker(), next_in_chain_text=None)
        session.input.audio = Microphone()
        session.output.audio = outputs.audio_output
        session.output.transcription = outputs.text_output
        session.on(
            "user_input_transcribed",
            lambda event: caller.transcribed(event.transcript, event.is_final),
        )
        await session.start(Agent(instructions="Be brief."))
        session.generate_reply()
        await caller.call()
        await session.aclose()
        await outputs.aclose()


asyncio.run(main())
