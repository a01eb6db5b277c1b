"""Videos with a given soundtrack, for the tests and the measurements of dubbing."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np

from speechkit.core.speech import Samples

FRAMES_A_SECOND = 10


def in_turn(
    clips: Sequence[Samples], rate: int, pauses: Sequence[float]
) -> tuple[Samples, list[float]]:
    """The clips with a pause before each and after the last, and where each starts."""
    pieces, starts = [np.zeros(round(pauses[0] * rate), np.float32)], []
    for clip, pause in zip(clips, pauses[1:], strict=True):
        starts.append(sum(map(len, pieces)) / rate)
        pieces += [clip, np.zeros(round(pause * rate), np.float32)]
    return np.concatenate(pieces), starts


def write_video(
    path: Path,
    sound: Samples,
    rate: int,
    *,
    codecs: tuple[str, str] = ("libx264", "aac"),
    picture_seconds: float | None = None,
    sound_from: float = 0.0,
    repeats: int = 1,
    rotation: int = 0,
) -> Path:
    """`sound` is mono, or has a column for each channel. The picture is a moving bar."""
    frames = sound.reshape(len(sound), -1)
    layout = av.AudioLayout(f"{frames.shape[1]}c").name
    total = repeats * len(frames)
    seconds = picture_seconds or sound_from + total / rate
    with av.open(str(path), "w") as container:
        video = cast(av.VideoStream, container.add_stream(codecs[0], FRAMES_A_SECOND))
        video.width, video.height, video.pix_fmt = 64, 48, "yuv420p"
        if rotation:
            video.set_display_rotation(rotation)
        options = {"aac_coder": "fast"} if codecs[1] == "aac" else {}
        audio = cast(av.AudioStream, container.add_stream(codecs[1], rate, options, layout=layout))
        step = rate // FRAMES_A_SECOND
        for number in range(max(round(seconds * FRAMES_A_SECOND), -(-total // step))):
            if number < round(seconds * FRAMES_A_SECOND):
                image = np.zeros((48, 64, 3), np.uint8)
                image[:, number % 64] = 255
                picture = av.VideoFrame.from_ndarray(image, format="rgb24")
                picture.pts = number
                container.mux(video.encode(picture))
            if (first := number * step) < total:
                block = frames[np.arange(first, min(first + step, total)) % len(frames)]
                frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", layout)
                frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
                frame.pts = first + round(sound_from * rate)
                container.mux(audio.encode(frame))
        container.mux([*video.encode(None), *audio.encode(None)])
    return path
