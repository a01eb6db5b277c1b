"""CUDA graphs for the decoder's steps, whose many small kernels are slow to launch."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor

from speechkit.core.errors import describe
from speechkit.models.orpheus.codec.decoder import StreamingDecoder
from speechkit.models.orpheus.vocabulary import CODEBOOK_SIZE, FRAME_TOKENS

logger = logging.getLogger(__name__)

Outputs = tuple[Tensor, Tensor]
Recorder = Callable[[Callable[[], Outputs]], Callable[[], Outputs]]
"""Takes work that reads fixed tensors, and gives a quicker way to do it again."""

SHAPES = tuple(product((64, 48, 32, 16, 8, 4, 2, 1), (4, 3, 2, 1)))
"""Streams and frames. The largest comes first, so that the others fit in its memory."""
TOLERANCE = 1e-4


def cuda_recorder() -> Recorder:
    pool = torch.cuda.graph_pool_handle()

    def record(work: Callable[[], Outputs]) -> Callable[[], Outputs]:
        work()  # Libraries choose their kernels at the first call, which cannot be recorded.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
            outputs = work()

        def replay() -> Outputs:
            graph.replay()
            return outputs

        return replay

    return record


@dataclass(frozen=True)
class _Recording:
    inputs: tuple[Tensor, ...]
    replay: Callable[[], Outputs]

    def __call__(self, *inputs: Tensor) -> Outputs:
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
    def __init__(self, decoder: StreamingDecoder, record: Recorder, device: str) -> None:
        self._decoder = decoder
        self._device = device
        # A third of a megabyte for each stream, so all recordings share one pair.
        self._state, self._next_state = torch.zeros(
            2, max(SHAPES)[0], decoder.state_size, device=device
        )
        self.recordings: dict[tuple[int, int], _Recording] = {}
        for shape in SHAPES:
            try:
                self.recordings[shape] = self._checked_recording(record, *shape)
            except Exception as error:
                logger.warning("The codec stays eager for %s: %s", shape, describe(error))
        if device == "cuda":
            torch.cuda.empty_cache()  # What the eager comparisons took is vLLM's to use.

    @torch.inference_mode()
    def __call__(self, codes: Tensor, state: Tensor, noise: Tensor, span: Tensor) -> Outputs:
        streams, frames = codes.shape[:2]
        fitting = [shape for shape in self.recordings if shape[0] >= streams and shape[1] == frames]
        run = self.recordings[min(fitting)] if fitting else self._decoder
        return run(codes, state, noise, span)

    def _checked_recording(self, record: Recorder, streams: int, frames: int) -> _Recording:
        codes, _, noise, span = random_inputs(self._decoder, streams, frames, self._device)
        fixed = (codes, self._state[:streams], noise, span)

        def work() -> Outputs:
            audio, state = self._decoder(*fixed)
            return audio, self._next_state[:streams].copy_(state)

        recording = _Recording(fixed, record(work))
        fresh = random_inputs(self._decoder, streams, frames, self._device)
        for replayed, eager in zip(recording(*fresh), self._decoder(*fresh), strict=True):
            if not torch.allclose(replayed, eager, rtol=TOLERANCE, atol=TOLERANCE):
                raise ValueError("the replay differs from the eager result")
        return recording


def random_inputs(
    decoder: StreamingDecoder, streams: int, frames: int, device: str
) -> tuple[Tensor, ...]:
    """The codes, state, noise and span of one step."""
    first = torch.randint(2, 6, (streams, 1), device=device)
    return (
        torch.randint(CODEBOOK_SIZE, (streams, frames, FRAME_TOKENS), device=device),
        0.1 * torch.randn(streams, decoder.state_size, device=device),
        torch.randn(streams, frames, decoder.noise_per_frame, device=device),
        torch.cat([first, first + frames], dim=1),
    )
