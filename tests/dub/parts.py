"""Recordings to dub, and ways to look into the result."""

import json

import av
import numpy as np

from speechkit.audio.read.soundtrack import Soundtrack
from speechkit.audio.read.tracks import TrackChoice
from speechkit.formats.cues import Cue
from speechkit.formats.subtitles import to_vtt
from tests.tones import SECONDS_PER_CHARACTER

RATE = 48_000
HUM_HZ, HUM_LEVEL = 150, 0.2


def hum(seconds, channels=1):
    wave = HUM_LEVEL * np.sin(2 * np.pi * HUM_HZ * np.arange(round(seconds * RATE)) / RATE)
    return wave.astype(np.float32)[:, None].repeat(channels, axis=1)


def lasting(seconds, letter="a"):
    """A sentence that the tones take so long to say."""
    return letter.upper() + letter * (round(seconds / SECONDS_PER_CHARACTER) - 2) + "."


def script(*cues, language="en"):
    """Each cue is a start, an end, a text and perhaps a speaker."""
    return to_vtt([Cue(*cue) for cue in cues], language).encode()


def sound_of(path, track=None):
    """At RATE, on the file's clock, with a column for each channel."""
    soundtrack = Soundtrack(path, TrackChoice(track), 10_000)
    soundtrack.start(RATE)
    try:
        return soundtrack.take(1000 * RATE)
    finally:
        soundtrack.close()


def level(sound, hz, start, end):
    """The amplitude of one frequency between two times."""
    piece = sound.reshape(len(sound), -1)[round(start * RATE) : round(end * RATE), 0]
    window, turns = np.hanning(len(piece)), np.exp(2j * np.pi * hz * np.arange(len(piece)) / RATE)
    return 2 * abs((piece * window) @ turns) / window.sum()


def spans_of(sound, hz, step=0.02):
    """When a tone sounds."""
    times = np.arange(0, len(sound) / RATE - step, step)
    is_on = np.array([level(sound, hz, time, time + step) > 0.04 for time in times])
    return (np.flatnonzero(np.diff(is_on, prepend=False, append=False)) * step).reshape(-1, 2)


def packets(path, kind="video", number=0):
    with av.open(str(path)) as container:
        return [
            (bytes(packet), round(float(packet.pts * packet.time_base), 2))
            for packet in container.demux(**{kind: number})
            if packet.size
        ]


def asked(request):
    return json.loads(request["messages"][-1]["content"].splitlines()[0])


def in_capitals(request):
    """A chat model whose translation can be told from its source."""
    return [asked(request)["line"].upper()]
