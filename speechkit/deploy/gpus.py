"""The GPUs that Inference Endpoints rents out, and what Orpheus does on each."""

from dataclasses import dataclass

from speechkit.models.orpheus.capacity import guess_step_time


@dataclass(frozen=True)
class Gpu:
    name: str
    bytes_per_second: float
    """The maker's figure for its memory."""

    @property
    def instance_type(self) -> str:
        return f"nvidia-{self.name.lower()}"

    @property
    def streams(self) -> int:
        return guess_step_time(self.bytes_per_second).streams()


GPUS = {
    gpu.instance_type: gpu
    for gpu in (
        Gpu("T4", 0.32e12),
        Gpu("L4", 0.30e12),
        Gpu("A10G", 0.60e12),
        Gpu("L40S", 0.864e12),
        Gpu("A100", 2.039e12),
        Gpu("H100", 3.35e12),
        Gpu("H200", 4.8e12),
    )
}
"""The GPUs by instance type. Of those that can stream, the first has the lowest list price."""
