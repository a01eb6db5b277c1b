"""TF32, which rounds a product's inputs to 10 bits. torch's switches for it are process-wide."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor


def exact_convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> Tensor:
    """A convolution without cuDNN's default TF32. Only this entry turns it off for one call."""
    return torch._convolution(
        *(x, weight, bias, stride, padding, dilation),
        transposed=False,
        output_padding=[0] * len(stride),
        groups=groups,
        benchmark=False,
        deterministic=torch.backends.cudnn.deterministic,
        cudnn_enabled=torch.backends.cudnn.enabled,
        allow_tf32=False,
    )


@contextmanager
def matrix_products(in_tf32: bool) -> Iterator[None]:
    """Sets the products' precision, at start-up only. A CUDA graph keeps the one it was recorded
    in."""
    switch = torch.backends.cuda.matmul
    before = switch.fp32_precision
    if (before == "tf32") == in_tf32:
        yield
        return
    switch.fp32_precision = "tf32" if in_tf32 else "ieee"
    try:
        yield
    finally:
        switch.fp32_precision = before
