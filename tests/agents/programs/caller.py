"""A person on the line, whose microphone and loudspeaker run at the pace of real time.

It waits for things to happen and never for a time, so a busy machine only makes a call longer.
"""

import asyncio
import json
import logging
import sys
import time
from pathlib import Path

RATE = 24_000
FRAME_SECONDS = 0.02
PATIENCE = 90
ATTEMPTS = 5
PROTOCOL_LOGGERS = ("pipecat.services", "livekit.plugins.elevenlabs", "livekit.plugins.openai")


def recording(name, rate=RATE):
    return Path(f"{name}-{rate}.pcm").read_bytes()


def report(**facts):
    Path("report.json").write_text(json.dumps(facts))


def is_complaint(logger, level):
    """Outside the code that speaks the protocols, the frameworks also warn of a busy machine."""
    return level >= (logging.WARNING if logger.startswith(PROTOCOL_LOGGERS) else logging.ERROR)


def log_complaints():
    complaints = logging.FileHandler("complaints.log")
    complaints.addFilter(lambda record: is_complaint(record.name, record.levelno))
    logging.basicConfig(level=logging.INFO, handlers=[complaints, logging.StreamHandler()])


async def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"Never happened: {what}"
        await asyncio.sleep(0.01)


class Loudspeaker:
    def __init__(self):
        self.audio = bytearray()
        self.is_stopped = False
        self._ends_at = 0
        self._paused_at = None

    @property
    def _now(self):
        return self._paused_at or time.monotonic()

    @property
    def unplayed(self):
        return max(0, self._ends_at - self._now)

    @property
    def quiet(self):
        return self._now - self._ends_at

    @property
    def played(self):
        return len(self.audio) / 2 / RATE - self.unplayed

    def play(self, audio):
        self._ends_at = self._now + self.unplayed + len(audio) / 2 / RATE
        self.audio += audio

    def pause(self):
        self._paused_at = self._now

    def resume(self):
        self._ends_at, self._paused_at = time.monotonic() + self.unplayed, None

    def stop(self):
        del self.audio[2 * round(self.played * RATE) :]
        self._ends_at, self.is_stopped = 0, True

    def save(self, name):
        Path(f"{name}.pcm").write_bytes(self.audio)


class Caller:
    """A framework's program connects it, and tells it of each transcript."""

    def __init__(self, rate=RATE):
        self.rate = rate
        self.loudspeaker = Loudspeaker()
        self.transcripts, self.interims = [], []
        self.timeouts = 0
        self._unsaid = bytearray()
        self._is_interrupted = False

    async def microphone(self):
        size, due = 2 * round(self.rate * FRAME_SECONDS), time.monotonic()
        while True:
            frame = bytes(self._unsaid[:size]).ljust(size, b"\0")
            del self._unsaid[:size]
            yield frame
            due += FRAME_SECONDS
            await asyncio.sleep(due - time.monotonic())

    def transcribed(self, text, is_final):
        if is_final:
            self.transcripts.append(text)
        elif self._unsaid:
            self.interims.append(text)

    def stop_playing(self):
        """What the framework does when it is interrupted."""
        if self.loudspeaker.audio:
            self.loudspeaker.stop()
            self.loudspeaker.save("story")
            self.loudspeaker = Loudspeaker()
            self._is_interrupted = True

    async def say(self, name):
        self._unsaid += recording(name, self.rate)
        await until(lambda: not self._unsaid, f"saying the {name}")

    async def listen(self, name):
        """Until about as much has played as the recording of that name, and then all is quiet."""
        seconds = len(recording(name)) / 2 / RATE
        await until(lambda: self.loudspeaker.played > 0.7 * seconds, f"hearing the {name}")
        await until(lambda: self.loudspeaker.quiet > 1, f"the end of the {name}")
        self.loudspeaker.save(name)
        self.loudspeaker = Loudspeaker()

    async def call(self, is_greeted=True):
        """Does what the command line names."""
        if is_greeted:
            await self.listen("greeting")
        await getattr(self, sys.argv[1])()
        report(transcripts=self.transcripts, interims=self.interims, timeouts=self.timeouts)

    async def interrupt(self):
        await self.say("request")
        # LiveKit lets nobody interrupt an agent's first 3 s.
        await until(lambda: self.loudspeaker.played > 4, "hearing the story")
        await self.say("question")
        await until(lambda: self._is_interrupted, "the story's stopping")
        await self.listen("answer")

    async def ask(self):
        await self.say("question")
        await self.listen("answer")

    async def fall_silent(self):
        await self.say("question")
        await until(lambda: self.timeouts, "the timeout")
        before = len(self.loudspeaker.audio)
        await until(lambda: len(self.loudspeaker.audio) > before, "the agent's speaking again")

    async def dictate(self):
        """A busy server may skip a turn's partial transcripts, so the caller tries again."""
        for _ in range(ATTEMPTS):
            self.transcripts.clear()
            await self.say("dictation")
            await self.listen("answer")
            if self.interims:
                return
