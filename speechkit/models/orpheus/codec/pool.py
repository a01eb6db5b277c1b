"""The state of every stream, as the rows of one tensor on the decoder's device."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from speechkit.models.orpheus.codec.cuda_graphs import Decode
from speechkit.models.orpheus.codec.layers import Layers

BLANK_ROW = 0
"""The row that a stream's first step reads, so that a row that is used again needs no clearing."""


class StatePool:
    """Rows are taken and given back on the event loop, and steps run on the codec's one thread."""

    @torch.inference_mode()
    def __init__(self, layers: Layers, rows: int) -> None:
        self.states = torch.zeros(rows, layers.state_size, device=layers.device)
        self._rows = BLANK_ROW + 1
        self._free: list[int] = []

    def take_row(self) -> int:
        if self._free:
            return self._free.pop()
        self._rows += 1
        return self._rows - 1

    def give_back(self, row: int) -> None:
        self._free.append(row)

    @torch.inference_mode()
    def step(self, decode: Decode, steps: Sequence[Sequence[int]]) -> NDArray[np.float32]:
        """Each stream's audio, from the row to read, the row to write, and the decoder's inputs."""
        table = np.array(steps, np.int64)
        while self._rows > self.states.shape[0]:
            self.states = torch.cat([self.states, torch.zeros_like(self.states)])
        inputs = torch.from_numpy(table)
        if self.states.is_cuda:  # A copy from memory that is not pinned may wait.
            inputs = inputs.pin_memory().to(self.states.device, non_blocking=True)
        audio, states = decode(inputs[:, 2:], self.states.index_select(0, inputs[:, 0]))
        # First, since a step that fails is run again, and must then find its state unchanged.
        samples = to_host(audio)
        self.states.index_copy_(0, inputs[:, 1], states)
        return samples.numpy()


def to_host(tensor: Tensor) -> Tensor:
    """A copy, for which the thread sleeps. torch's own ways to wait for a GPU spin."""
    copy = tensor.to("cpu", non_blocking=True, copy=True)
    if tensor.is_cuda:
        arrival = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
        arrival.record()
        arrival.synchronize()
    return copy
