"""speechkit transcribe, following a live pipe."""

import asyncio
import signal
from collections.abc import AsyncGenerator, Callable

from speechkit.audio.read.live import live_samples
from speechkit.audio.read.pipe import Pipe
from speechkit.cli.console import warn
from speechkit.core.bridge import Stream
from speechkit.core.options import TranscribeOptions
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE, Segment
from speechkit.core.warnings import has_loss
from speechkit.kit import SpeechKit
from speechkit.transcribe.track_choice import track_choice


def can_follow(options: TranscribeOptions) -> bool:
    return not (options.names_speakers or options.channels == "split")


def print_live(
    kit: SpeechKit, pipe: Pipe, options: TranscribeOptions, send: Callable[[bytes], None]
) -> bool:
    """Words as they become stable, and a line for each turn. Gives whether none were cut."""
    warnings: list[str] = []
    blocks = live_samples(pipe, RECOGNITION_RATE, track_choice(options), warnings)

    async def audio() -> AsyncGenerator[Samples, None]:
        while (samples := await asyncio.to_thread(next, blocks, None)) is not None:
            yield samples

    def finish_up(*_: object) -> None:
        """Ctrl-C is how a recording ends, so it must not cost the last words. A second stops."""
        signal.signal(signal.SIGINT, on_interrupt)
        pipe.stop()

    kit.bridge.call(kit.runtime.transcription.check(options))
    on_interrupt, shown, is_whole = signal.signal(signal.SIGINT, finish_up), set[str](), True
    try:
        with Stream(kit.bridge, kit.runtime.transcription.follow(audio(), options)) as stream:
            for item in stream:
                if isinstance(item, Segment):
                    send(item.text.encode())
                    continue
                send(b"\n" if item.segments else b"")
                warn(note for note in (*warnings, *item.warnings) if note not in shown)
                shown.update(warnings, item.warnings)
                is_whole &= item.finish_reason == "stop"
    finally:
        finish_up()
    warn(note for note in warnings if note not in shown)
    return is_whole and not has_loss(warnings)
