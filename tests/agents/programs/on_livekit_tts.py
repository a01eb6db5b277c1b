"""Uses the speech of the recipe's session by itself."""

import asyncio
import re
import sys
from pathlib import Path

import recipe
from caller import log_complaints, report
from livekit import rtc
from livekit.agents.types import USERDATA_TIMED_TRANSCRIPT
from livekit.agents.utils import http_context


def save(name, frames):
    Path(name).write_bytes(rtc.combine_audio_frames(frames).to_wav_bytes())


async def main(text):
    log_complaints()
    async with http_context.open(), recipe.make_session().tts as tts:
        voices = await tts.list_voices()
        async with tts.synthesize(text) as whole:
            save("synthesize.wav", [event.frame async for event in whole])
        tts.update_options(voice_id=voices[0].id)
        async with tts.stream() as stream:
            for token in re.findall(r"\s*\S{1,4}", text):
                stream.push_text(token)
            stream.end_input()
            frames = [event.frame async for event in stream]
    save("stream.wav", frames)
    timed = [word for frame in frames for word in frame.userdata.get(USERDATA_TIMED_TRANSCRIPT, ())]
    report(voices=[voice.id for voice in voices], words=[(word, word.start_time) for word in timed])


asyncio.run(main(sys.argv[1]))
