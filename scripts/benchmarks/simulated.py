"""A GPU's engine and codec without the GPU, so that all the rest of the server runs at its load."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, SupportsInt

import torch

from scripts.test_models.stand_ins import standing_in
from speechkit import SpeechKit
from speechkit.core.options import Sampling
from speechkit.core.protocols import TokenEngine
from speechkit.models.orpheus import vocabulary as ids
from speechkit.models.orpheus.admission import AdmissionControl
from speechkit.models.orpheus.codec.stream import Codec
from speechkit.models.orpheus.frames import frame_tokens
from speechkit.models.orpheus.prompts import TextEncoder
from speechkit.models.orpheus.synthesizer import Orpheus

FRAMES_PER_SECOND = ids.SAMPLE_RATE / ids.FRAME_SAMPLES
LABEL = "Eniola: "
CODEC_STEP_SECONDS = 0.0005
FRAME = frame_tokens([range(ids.FRAME_TOKENS)])


def frames_left(prompt: Sequence[int], characters_per_second: float = 15) -> int:
    """The frames that a person would still take. The tiny tokenizer has a token for each byte."""
    characters = sum(token < ids.BEGIN_OF_TEXT for token in prompt) - len(LABEL)
    done = sum(token in ids.AUDIO_IDS for token in prompt) // ids.FRAME_TOKENS
    return max(1, round(characters / characters_per_second * FRAMES_PER_SECOND) - done)


class SimulatedEngine(TokenEngine):
    """An engine whose step takes `step_seconds(batch)` by its own clock, however late we run."""

    parallel_parts = 32

    def __init__(
        self, step_seconds: Callable[[int], float], characters_per_second: float = 15
    ) -> None:
        self._step_seconds = step_seconds
        self._characters_per_second = characters_per_second
        self._batch = self._step = 0
        self._due: defaultdict[int, list[asyncio.Future[None]]] = defaultdict(list)
        self._stepping: asyncio.Task[None] | None = None

    async def generate(
        self, prompt: Sequence[int], sampling: Sampling, priority: SupportsInt
    ) -> AsyncGenerator[Sequence[int], None]:
        self._batch += 1
        if self._stepping is None or self._stepping.done():
            self._stepping = asyncio.create_task(self._run())
        step, loop = self._step + 1, asyncio.get_running_loop()  # It joins the next step.
        try:
            for _ in range(frames_left(prompt, self._characters_per_second)):
                if (step := step + ids.FRAME_TOKENS) > self._step:
                    self._due[step].append(whole := loop.create_future())
                    await whole
                yield FRAME
            yield [ids.END_OF_SPEECH]
        finally:
            self._batch -= 1

    async def _run(self) -> None:
        clock = time.monotonic()
        while self._batch:
            clock += self._step_seconds(self._batch)
            if (left := clock - time.monotonic()) > 0:
                await asyncio.sleep(left)
            self._step += 1
            for whole in self._due.pop(self._step, ()):
                if not whole.done():
                    whole.set_result(None)

    def close(self) -> None:
        pass


def silent_codec(folder: Path) -> Codec:
    """A codec whose host code all runs, on a GPU's batches, with a sleep for the arithmetic."""
    codec: Any = Codec(folder, "cpu")
    codec.steps._size, codec.step_frames = 64, 4
    silence = torch.zeros(64, 4 * ids.FRAME_SAMPLES)

    def decode(inputs: torch.Tensor, state: torch.Tensor, *_: object) -> tuple[torch.Tensor, ...]:
        time.sleep(CODEC_STEP_SECONDS)
        frames = inputs.numel() // len(inputs) // ids.FRAME_TOKENS
        return silence[: len(inputs), : frames * ids.FRAME_SAMPLES], state

    codec.decode = codec.replays = decode  # The second is its name in release 26f1c24.
    return codec  # type: ignore[no-any-return]


def _hypa_s_voices(kit: SpeechKit) -> Any:
    """`overhead` also runs this on release 26f1c24, which has no profiles."""
    try:
        from speechkit.models.orpheus.identify import ModelProfile
        from speechkit.models.orpheus.profile import shipped
    except ModuleNotFoundError:
        return import_module("speechkit.models.orpheus.voices").VoiceList.for_model(
            "", kit.settings
        )
    return {None: ModelProfile(shipped("hypa"), shipped("hypa").abilities)}


@contextmanager
def simulated_kit(
    model: Path, codec: Path, engine: SimulatedEngine, admission: AdmissionControl
) -> Iterator[SpeechKit]:
    with SpeechKit(asr_engine="none") as kit:
        hypa = _hypa_s_voices(kit)
        parts = (engine, silent_codec(codec), TextEncoder(model), hypa, kit.settings, admission)
        with standing_in(kit.settings, "tts", Orpheus(*parts)):
            kit.warm_up()
        yield kit
