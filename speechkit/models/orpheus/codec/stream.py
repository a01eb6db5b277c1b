"""The SNAC codec: recordings to frames, and streams of frames to audio, batched across requests."""

import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from snac import SNAC
from snac.layers import Snake1d

from speechkit.core.batcher import Batcher
from speechkit.core.errors import SetupError
from speechkit.core.priority import LIVE, Priority
from speechkit.core.speech import Samples
from speechkit.models.orpheus.codec.cuda_graphs import SHAPES, Recorder, Replays, cuda_recorder
from speechkit.models.orpheus.codec.decoder import StreamingDecoder
from speechkit.models.orpheus.frames import Frame
from speechkit.models.orpheus.vocabulary import (
    CODEBOOK_SIZE,
    FRAME_SAMPLES,
    FRAME_TOKENS,
    SAMPLE_RATE,
    SLOTS_BY_LEVEL,
)

CPU_STEP_STREAMS, CPU_STEP_FRAMES = 8, 8
"""Bound a step's memory, and the time for which it keeps other streams waiting."""
PART_SECONDS = 3.0
"""How much later a part is needed for each step of priority: a short part's length."""
RELAXED_SECONDS = 1.0
RELAXED_STEP_FRAMES = 4
"""A stream that is this far ahead of its listener gathers this many frames, to save on steps."""
ENDLESS = 2**40
FILLER: Frame = (0,) * FRAME_TOKENS


@dataclass(frozen=True)
class _Step:
    frames: Sequence[Frame]
    random: np.random.Generator | None
    state: torch.Tensor
    span: tuple[int, int]


class Codec:
    def __init__(self, folder: Path, device: str, recorder: Recorder | None = None) -> None:
        self._snac = SNAC.from_pretrained(str(folder)).to(device).requires_grad_(False)
        shape = (self._snac.sampling_rate, self._snac.codebook_size, list(self._snac.vq_strides))
        if shape != (SAMPLE_RATE, CODEBOOK_SIZE, [4, 2, 1]):
            raise SetupError(f"{folder} is not the 24 kHz SNAC codec that Orpheus speaks through.")
        for module in self._snac.encoder.modules():
            if isinstance(module, Snake1d):
                module.forward = partial(_snake, module.alpha)
        self._device = device
        self.decoder = StreamingDecoder(self._snac)
        self.lag_frames = math.ceil(self.decoder.delay / FRAME_SAMPLES)
        self.blank_state = torch.zeros(self.decoder.state_size, device=device)
        self._stream = self.replays = None
        if device == "cuda":
            torch.cuda.synchronize()
            # Its own stream, so that decoding never queues behind a recording or NeMo.
            self._stream = torch.cuda.Stream(priority=-1)  # type: ignore[no-untyped-call]
            recorder = recorder or cuda_recorder()
        streams, self.step_frames = CPU_STEP_STREAMS, CPU_STEP_FRAMES
        if recorder is not None:
            streams, self.step_frames = max(SHAPES)  # So that every step has a recorded shape.
            with self._on_own_stream():
                self.replays = Replays(self.decoder, recorder, device)
        self.steps = Batcher("snac-decode", self._decode, streams)
        # Encoding a recording takes long enough to stall every stream, so it has its own thread.
        self._recordings = Batcher("snac-encode", self._encode)

    async def encode(self, samples: Samples) -> list[Frame]:
        return await self._recordings.submit(samples)

    def stream(self, seed: int | None, priority: Priority | None = None) -> "CodecStream":
        """A new stream. The seed fixes the decoder's noise, and None turns the noise off."""
        return CodecStream(self, seed, priority or Priority(LIVE))

    def close(self) -> None:
        self.steps.close()
        self._recordings.close()

    @torch.inference_mode()
    def _encode(self, recordings: list[Samples]) -> list[list[Frame]]:
        (samples,) = recordings
        levels = self._snac.encode(torch.tensor(samples, device=self._device)[None, None])
        frames = np.empty((levels[0].shape[1], FRAME_TOKENS), np.int64)
        for codes, slots in zip(levels, SLOTS_BY_LEVEL, strict=True):
            frames[:, slots] = codes.view(-1, len(slots)).cpu().numpy()
        return [[tuple(frame) for frame in frames.tolist()]]

    @torch.inference_mode()
    def _decode(self, steps: list[_Step]) -> list[tuple[Samples, torch.Tensor]]:
        with self._on_own_stream():
            codes = torch.tensor([step.frames for step in steps], device=self._device)
            state = torch.stack([step.state for step in steps])
            noise = torch.from_numpy(self._noise(steps)).to(self._device)
            span = torch.tensor([step.span for step in steps], device=self._device)
            if self.replays is not None:
                audio, state = self.replays(codes, state, noise, span)
            else:
                spans = (step.span for step in steps)
                near_an_end = any(first < self.lag_frames or end != ENDLESS for first, end in spans)
                audio, state = self.decoder(codes, state, noise, span if near_an_end else None)
            # Copies: the next replay overwrites these, and a view would keep a whole batch alive.
            states = [row.clone() for row in state]
            # The one wait for the device's results, for the whole batch.
            return list(zip(audio.to("cpu", copy=True).numpy(), states, strict=True))

    def _on_own_stream(self) -> AbstractContextManager[object]:
        return torch.cuda.stream(self._stream) if self._stream else nullcontext()

    def _noise(self, steps: list[_Step]) -> NDArray[np.float32]:
        # Drawn frame by frame, so that it depends on the position and not on the grouping.
        shape = (len(steps), len(steps[0].frames), self.decoder.noise_per_frame)
        noise = np.zeros(shape, np.float32)
        for step, rows in zip(steps, noise, strict=True):
            if step.random is not None:
                step.random.standard_normal(dtype=np.float32, out=rows)
        return noise


def _snake(alpha: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """snac's own is TorchScript, which on a GPU needs a compiler that some torch builds break."""
    return x + (alpha + 1e-9).reciprocal() * torch.sin(alpha * x).pow(2)


class CodecStream:
    """Gives exactly FRAME_SAMPLES a frame, and the same samples however the frames are grouped."""

    def __init__(self, codec: Codec, seed: int | None, priority: Priority) -> None:
        self._codec = codec
        self._priority = priority
        self._due = math.inf
        self._random = None if seed is None else np.random.default_rng(seed % 2**64)
        self._state = codec.blank_state
        self._decoded = 0
        self._held: list[Frame] = []

    async def push(self, frames: Sequence[Frame]) -> Samples:
        self._held += frames
        if self._decoded + len(self._held) < self._codec.lag_frames:
            return np.empty(0, np.float32)  # No sample is settled yet.
        is_relaxed = self._deadline() - time.monotonic() > RELAXED_SECONDS
        if is_relaxed and len(self._held) < RELAXED_STEP_FRAMES:
            return np.empty(0, np.float32)
        return await self._drain(ENDLESS)

    async def finish(self) -> Samples:
        """The samples that were waiting for later frames."""
        length = self._decoded + len(self._held)
        if length:
            self._held += [FILLER] * self._codec.lag_frames
        return await self._drain(length)

    async def _drain(self, length: int) -> Samples:
        pieces = [np.empty(0, np.float32)]
        while self._held:
            most = self._codec.step_frames
            frames, self._held = self._held[:most], self._held[most:]
            step = _Step(frames, self._random, self._state, (self._decoded, length))
            audio, self._state = await self._codec.steps.submit(step, self._deadline(), len(frames))
            start = self._decoded * FRAME_SAMPLES - self._codec.decoder.delay
            pieces.append(audio[max(0, -start) : length * FRAME_SAMPLES - start])
            self._decoded += len(frames)
        return np.concatenate(pieces)

    def _deadline(self) -> float:
        """When a listener would run out of audio. The earliest deadline is decoded first."""
        # The part may have waited for a permit, and moves up as those before it are heard.
        self._due = min(self._due, time.monotonic() + self._priority.value * PART_SECONDS)
        return self._due + self._decoded * FRAME_SAMPLES / SAMPLE_RATE
