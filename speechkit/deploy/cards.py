"""The GPUs that Inference Endpoints rents out, and what Orpheus does on each."""

from dataclasses import dataclass

from speechkit.models.orpheus.capacity import lone_stream_speed, real_time_streams


@dataclass(frozen=True)
class Card:
    name: str
    bytes_per_second: float
    """The maker's figure for its memory."""

    @property
    def instance_type(self) -> str:
        return f"nvidia-{self.name.lower()}"

    @property
    def streams(self) -> int:
        return real_time_streams(self.bytes_per_second)

    @property
    def lone_speed(self) -> float:
        return lone_stream_speed(self.bytes_per_second)


CARDS = {
    card.instance_type: card
    for card in (
        Card("T4", 0.32e12),
        Card("L4", 0.30e12),
        Card("A10G", 0.60e12),
        Card("L40S", 0.864e12),
        Card("A100", 2.039e12),
        Card("H100", 3.35e12),
        Card("H200", 4.8e12),
    )
}
"""By instance type. The first that can stream has the lowest list price of those that can."""
