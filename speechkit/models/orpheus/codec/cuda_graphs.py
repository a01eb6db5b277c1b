"""CUDA graphs for the decoder's steps, whose many small kernels are slow to launch."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

import torch
from torch import Tensor

from speechkit.core.errors import describe
from speechkit.models.orpheus.codec.decoder import CODES, StreamingDecoder, random_step
from speechkit.models.orpheus.vocabulary import FRAME_TOKENS

logger = logging.getLogger(__name__)

GraphOutputs: TypeAlias = tuple[Tensor, Tensor]
Decode: TypeAlias = Callable[[Tensor, Tensor], GraphOutputs]
"""A `StreamingDecoder`, or its replays."""
Recorder: TypeAlias = Callable[[Callable[[], GraphOutputs]], Callable[[], GraphOutputs]]
"""Takes work that reads fixed tensors, and gives a quicker way to do it again."""

SHAPES = tuple(product((64, 48, 32, 16, 8, 4, 2, 1), (4, 3, 2, 1)))
"""Streams and frames. The largest comes first, so that the others fit in its memory."""


def cuda_recorder() -> Recorder:
    pool = torch.cuda.graph_pool_handle()

    def record(work: Callable[[], GraphOutputs]) -> Callable[[], GraphOutputs]:
        work()  # Libraries choose their kernels at the first call, which cannot be recorded.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
            outputs = work()

        def replay() -> GraphOutputs:
            graph.replay()
            return outputs

        return replay

    return record


@dataclass(frozen=True)
class _CapturedGraph:
    inputs: tuple[Tensor, Tensor]
    replay: Callable[[], GraphOutputs]

    def __call__(self, *inputs: Tensor) -> GraphOutputs:
        streams = len(inputs[0])
        for fixed, given in zip(self.inputs, inputs, strict=True):
            fixed[:streams] = given  # Rows are independent, so stale ones below do no harm.
        audio, state = self.replay()
        return audio[:streams], state[:streams]


class Replays:
    """Decodes as the decoder does. A shape that fails, or differs from eager, is left eager.

    What a call returns is overwritten by the next.
    """

    @torch.inference_mode()
    def __init__(self, decoder: StreamingDecoder, record: Recorder, tolerance: float) -> None:
        """The tolerance is for the error's norm, as a share of each stream's own."""
        self._decoder, self._tolerance = decoder, tolerance
        # A third of a megabyte for each stream, so all recordings share one pair.
        self._state, self._next_state = torch.zeros(
            2, max(SHAPES)[0], decoder.layers.state_size, device=decoder.layers.device
        )
        self.recordings: dict[tuple[int, int], _CapturedGraph] = {}
        for shape in SHAPES:
            try:
                self.recordings[shape] = self._checked_recording(record, *shape)
            except Exception as error:
                logger.warning("The codec stays eager for %s: %s", shape, describe(error))

    @torch.inference_mode()
    def __call__(self, inputs: Tensor, state: Tensor) -> GraphOutputs:
        streams, frames = len(inputs), (inputs.shape[1] - CODES) // FRAME_TOKENS
        fitting = [shape for shape in self.recordings if shape[0] >= streams and shape[1] == frames]
        run = self.recordings[min(fitting)] if fitting else self._decoder
        return run(inputs, state)

    def _checked_recording(self, record: Recorder, streams: int, frames: int) -> _CapturedGraph:
        decoder, next_state = self._decoder, self._next_state[:streams]
        fixed = (random_step(decoder.layers, streams, frames)[0], self._state[:streams])

        def work() -> GraphOutputs:
            audio, state = decoder(*fixed)
            return audio, next_state.copy_(state)

        recording = _CapturedGraph(fixed, record(work))
        fresh = random_step(decoder.layers, streams, frames, seed=1)
        for replayed, eager in zip(recording(*fresh), decoder(*fresh), strict=True):
            if not ((replayed - eager).norm(dim=1) <= self._tolerance * eager.norm(dim=1)).all():
                raise ValueError("the replay differs from the eager result")
        return recording
