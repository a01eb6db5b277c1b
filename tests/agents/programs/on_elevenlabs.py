"""Goes on from the recipe, with the SDK's other ways to speak."""

import base64
import re
import sys
from pathlib import Path

import recipe
from caller import report
from elevenlabs import save
from recipe import client


def over_http(text):
    speech = client.text_to_speech
    voices = client.voices.get_all().voices
    voice = voices[0].voice_id
    save(speech.stream(voice, text=text), "stream.mp3")
    save(speech.convert(voice, text=text, output_format="pcm_24000"), "convert.pcm")
    whole = speech.convert_with_timestamps(voice, text=text)
    Path("timed.mp3").write_bytes(base64.b64decode(whole.audio_base_64))
    parts = list(speech.stream_with_timestamps(voice, text=text))
    save((base64.b64decode(part.audio_base_64) for part in parts), "timed-stream.mp3")
    report(
        voices=[each.voice_id for each in voices],
        searched=[each.voice_id for each in client.voices.search().voices],
        fetched=client.voices.get(voice).voice_id,
        whole=[whole.alignment.dict()],
        parts=[part.alignment.dict() for part in parts if part.alignment],
    )


def over_a_socket(text):
    tokens = iter(text.split("|") if "|" in text else re.findall(r"\s*\S{1,4}", text))
    tokens = getattr(recipe, "whole_words", iter)(tokens)
    save(client.text_to_speech.convert_realtime("alloy", text=tokens), "realtime.mp3")
    report()


{"http": over_http, "socket": over_a_socket}[sys.argv[1]](sys.argv[2])
