"""Decodes a pipe as it fills."""

from collections.abc import Iterator

from speechkit.audio.read.blocks import at_rate, downmix
from speechkit.audio.read.ffmpeg_decoder import decode_packets, float_blocks, open_container
from speechkit.audio.read.pipe import Pipe
from speechkit.audio.read.source import check_finite
from speechkit.audio.read.tracks import TrackChoice
from speechkit.core.speech import Samples

STEP_SECONDS = 0.1
# FFmpeg would otherwise read seconds ahead to learn the format, and trust a WAV header's size.
_AT_ONCE = {"analyzeduration": "200000", "max_probe_packets": "1", "ignore_length": "1"}
MIXED = "A live pipe's channels are mixed, so overlapping speech may be lost. See --no-live."


def live_samples(
    pipe: Pipe, rate: int, track: TrackChoice, warnings: list[str]
) -> Iterator[Samples]:
    with open_container(pipe, **_AT_ONCE) as container:
        stream = track.among(container, warnings)
        if stream.channels > 1:
            warnings.append(MIXED)
        blocks = float_blocks(decode_packets(container.demux(stream), stream, warnings))
        for frames in at_rate(downmix(blocks, seconds=STEP_SECONDS), rate):
            yield check_finite(frames[:, 0])
