"""Sounds and files for the audio tests."""

import io

import av
import numpy as np
import soundfile

from speechkit.audio.read.blocks import at_rate, downmix
from speechkit.audio.read.decode import AudioReader


def tone(seconds, rate=24000, level=0.5):
    return (level * np.sin(2 * np.pi * 440 * np.arange(round(seconds * rate)) / rate)).astype("f4")


def noise(*shape):
    return np.random.default_rng(0).uniform(-0.5, 0.5, shape).astype("f4")


def sndfile_bytes(samples, rate=24000, format="WAV", subtype=None):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, subtype, format=format)
    return buffer.getvalue()


def ffmpeg_bytes(samples, rate, muxer, codec, layout="mono", bit_rate=None, tracks=1, **options):
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=muxer, container_options=options) as container:
        for stream in [container.add_stream(codec, rate, layout=layout) for _ in range(tracks)]:
            if bit_rate:
                stream.bit_rate = bit_rate
        for stream in container.streams:
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.pts = rate, 0
            container.mux(stream.encode(frame) + stream.encode(None))
    return buffer.getvalue()


def read(source):
    with AudioReader(source) as reader:
        return np.concatenate([np.zeros(0, "f4"), *mono_blocks(reader)]), reader


def rms(samples):
    return float(np.sqrt(np.mean(samples**2)))


def mono_blocks(reader):
    """The mix of the reader's channels at its own rate, a block at a time."""
    return (frames[:, 0] for frames in at_rate(downmix(reader.frames()), reader.sample_rate))
