"""Who the work in hand is for. The server sets these, and they follow its tasks and threads."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import NamedTuple

KEY_SHARE = 3 / 4
"""The share that one key may take of the slots that other keys leave."""
SECRET_SHARE = 1 / 2
"""The share that a client secret may take of the slots that its key has left."""


class Caller(NamedTuple):
    key_name: str | None = None
    """The key's name in SPEECHKIT_API_KEYS. It owns stored voices, and labels the metrics."""
    secret: bytes | None = None
    """Tells a client secret from the others of its key."""
    has_other_keys: bool = False
    """Keys of other names use the server too."""

    @property
    def has_share(self) -> bool:
        return self.has_other_keys or self.secret is not None

    def over_share(
        self, held: Mapping["Caller", int], capacity: int, *, is_keys_own: bool = False
    ) -> str | None:
        """Who has more than its share, for a message. `held` includes what is being asked for.

        Each takes only part of what the rest leave, so a few greedy callers leave room too. With
        `is_keys_own`, the capacity is this key's alone.
        """
        own = held.get(self, 0)
        of_key = sum(count for other, count in held.items() if other.key_name == self.key_name)
        room: float = capacity
        if self.has_other_keys and not is_keys_own:
            room = KEY_SHARE * (capacity - sum(held.values()) + of_key)
            if of_key > max(1, room):
                return "This key"
        least = 2 if is_keys_own and capacity > 2 else 1  # A page both listens and speaks.
        if self.secret is not None and own > max(least, SECRET_SHARE * (room - of_key + own)):
            return "This client secret"
        return None


current_caller: ContextVar[Caller] = ContextVar("caller", default=Caller())  # noqa: B039
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
