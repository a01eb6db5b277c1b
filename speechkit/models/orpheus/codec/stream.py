"""The SNAC codec: recordings to frames, and streams of frames to audio, batched across requests."""

import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from speechkit.core.batcher import Batcher
from speechkit.core.errors import SetupError
from speechkit.core.priority import LIVE, Priority
from speechkit.core.speech import Samples
from speechkit.models.orpheus.codec.cuda_graphs import (
    SHAPES,
    Decode,
    Recorder,
    Replays,
    cuda_recorder,
)
from speechkit.models.orpheus.codec.decoder import ENDLESS, signed, snake
from speechkit.models.orpheus.codec.layers import Layers
from speechkit.models.orpheus.codec.pool import BLANK_ROW, StatePool, to_host
from speechkit.models.orpheus.codec.precision import exact_convolution, matrix_products
from speechkit.models.orpheus.codec.snac_library import Snake1d, load_snac
from speechkit.models.orpheus.codec.variants import choose_variant
from speechkit.models.orpheus.frames import Frame
from speechkit.models.orpheus.vocabulary import (
    CODEBOOK_SIZE,
    FRAME_SAMPLES,
    FRAME_TOKENS,
    SAMPLE_RATE,
    SLOTS_BY_LEVEL,
)

CPU_STEP_STREAMS, CPU_STEP_FRAMES = 8, 8
"""A step's limits on a CPU, which bound its memory and the time that other streams wait."""
PART_SECONDS = 3.0
"""How much later a part is needed for each step of priority: a short part's length."""
RELAXED_SECONDS = 0.3
RELAXED_STEP_FRAMES = 4
"""A stream that is this far ahead of its listener, or has none, gathers this many frames, to save
on steps. Each frame decides anew, so it gives up no more of that lead than one frame's length."""
POOL_STEPS = 8
"""The pool starts with room for the streams of this many steps, and doubles when it must."""
FILLER: Frame = (0,) * FRAME_TOKENS
NO_SAMPLES = np.empty(0, np.float32)


class Codec:
    def __init__(
        self, folder: Path, device: str, variant: str = "auto", recorder: Recorder | None = None
    ) -> None:
        self._snac = load_snac(folder, device)
        shape = (self._snac.sampling_rate, self._snac.codebook_size, list(self._snac.vq_strides))
        if shape != (SAMPLE_RATE, CODEBOOK_SIZE, [4, 2, 1]):
            raise SetupError(f"{folder} is not the 24 kHz SNAC codec that Orpheus speaks through.")
        _prepare_encoder(self._snac)
        self.layers = Layers(self._snac)
        self.lag_frames = math.ceil(self.layers.delay / FRAME_SAMPLES)
        self._stream = None
        if device == "cuda":
            torch.cuda.synchronize()
            # Its own stream, so that decoding never queues behind a recording or NeMo.
            self._stream = torch.cuda.Stream(priority=-1)  # type: ignore[no-untyped-call]
            recorder = recorder or cuda_recorder()
        streams, self.step_frames = CPU_STEP_STREAMS, CPU_STEP_FRAMES
        with self._on_own_stream():
            self.variant = choose_variant(self.layers, variant)
            self.decode: Decode = (decoder := self.variant.decoder(self.layers))
            if recorder is not None:
                streams, self.step_frames = max(SHAPES)  # So that every step has a recorded shape.
                with matrix_products(self.variant.in_tf32):
                    self.decode = Replays(decoder, recorder, self.variant.replay_tolerance)
            if device == "cuda":
                torch.cuda.empty_cache()  # What the comparisons took is vLLM's to use.
            self.pool = StatePool(self.layers, POOL_STEPS * streams)
        self.steps = Batcher("snac-decode", self._decode, streams)
        # Encoding a recording takes long enough to stall every stream, so it has its own thread.
        self._recordings = Batcher("snac-encode", self._encode)

    async def encode(self, samples: Samples) -> list[Frame]:
        return await self._recordings.submit(samples)

    def stream(
        self, seed: int | None, priority: Priority | None = None, speed: float = 1
    ) -> "CodecStream":
        """A new stream, to be closed. The seed fixes the decoder's noise, and None turns it off."""
        return CodecStream(self, seed, priority or Priority(LIVE), speed)

    def close(self) -> None:
        self.steps.close()
        self._recordings.close()

    @torch.inference_mode()
    def _encode(self, recordings: list[Samples]) -> list[list[Frame]]:
        (samples,) = recordings
        levels = self._snac.encode(torch.tensor(samples, device=self.layers.device)[None, None])
        frames = np.empty((levels[0].shape[1], FRAME_TOKENS), np.int64)
        for codes, slots in zip(levels, SLOTS_BY_LEVEL, strict=True):
            frames[:, slots] = to_host(codes).view(-1, len(slots)).numpy()
        return [[tuple(frame) for frame in frames.tolist()]]

    def _decode(self, steps: list[tuple[int, ...]]) -> list[Samples]:
        with self._on_own_stream():
            return [*self.pool.step(self.decode, steps)]

    def _on_own_stream(self) -> AbstractContextManager[object]:
        return torch.cuda.stream(self._stream) if self._stream else nullcontext()


def _prepare_encoder(snac: Any) -> None:
    for module in (*snac.encoder.modules(), *snac.quantizer.modules()):
        if isinstance(module, Snake1d):
            # snac's own is TorchScript, which on a GPU needs a compiler that some builds break.
            module.forward = partial(snake, module.alpha)
        elif isinstance(module, torch.nn.Conv1d):
            geometry = ("stride", "padding", "dilation", "groups")
            exact = partial(exact_convolution, **{name: getattr(module, name) for name in geometry})
            module._conv_forward = exact  # type: ignore[method-assign]


class CodecStream:
    """Gives exactly FRAME_SAMPLES a frame, and the same samples however the frames are grouped."""

    def __init__(self, codec: Codec, seed: int | None, priority: Priority, speed: float) -> None:
        self._codec = codec
        self._frame_seconds = FRAME_SAMPLES / SAMPLE_RATE / speed
        """A frame's length at the speed at which it is played."""
        self._priority = priority
        self._due = math.inf
        self._noise = (signed(seed or 0), 0 if seed is None else 1)
        self._row = BLANK_ROW
        self._decoded = 0
        self._held: list[Frame] = []

    async def push(self, frames: Sequence[Frame]) -> Samples:
        self._held += frames
        if self._decoded + len(self._held) < self._codec.lag_frames:
            return NO_SAMPLES  # No sample is final yet.
        now = time.monotonic()
        deadline = self._deadline(now)
        is_relaxed = self._priority.value > LIVE or deadline - now > RELAXED_SECONDS
        if is_relaxed and len(self._held) < RELAXED_STEP_FRAMES:
            return NO_SAMPLES
        return await self._drain(ENDLESS, deadline)

    async def finish(self) -> Samples:
        """The samples that were waiting for later frames."""
        length = self._decoded + len(self._held)
        if length:
            self._held += [FILLER] * self._codec.lag_frames
        return await self._drain(length, self._deadline(time.monotonic()))

    def close(self) -> None:
        """A step that is still running does no harm: the row's next owner comes after it."""
        if self._row != BLANK_ROW:
            self._codec.pool.give_back(self._row)
            self._row = BLANK_ROW

    async def _drain(self, length: int, deadline: float) -> Samples:
        codec, pieces = self._codec, []
        while self._held:
            frames, self._held = self._held[: codec.step_frames], self._held[codec.step_frames :]
            source, self._row = self._row, self._row or codec.pool.take_row()
            step = (source, self._row, self._decoded, length, *self._noise, *chain(*frames))
            audio = await codec.steps.submit(step, deadline, len(frames))
            start = self._decoded * FRAME_SAMPLES - codec.layers.delay
            pieces.append(audio[max(0, -start) : length * FRAME_SAMPLES - start].data)
            self._decoded += len(frames)
            deadline += len(frames) * self._frame_seconds
        # A copy, since a view would keep a whole batch alive. numpy's own would hand over the GIL.
        return np.frombuffer(bytearray().join(pieces), np.float32)

    def _deadline(self, now: float) -> float:
        """When a listener would run out of audio. The earliest deadline is decoded first."""
        # The part may have waited for a permit, and moves up as those before it are heard.
        self._due = min(self._due, now + self._priority.value * PART_SECONDS)
        return self._due + self._decoded * self._frame_seconds
