"""Tells an update's new replica from the old one, which answers until it is replaced."""

from dataclasses import dataclass, field

from huggingface_hub import get_session

GRACE_POLLS = 24
"""How long the platform may go on reporting the state from before the update."""
WITHOUT_REPLICAS = ("paused", "scaledToZero", "failed")


@dataclass
class Rollout:
    state_before: str
    updated_at: float
    """When the update was made, in Unix seconds by the platform's clock."""
    restarts: bool | None
    """Whether replicas are replaced. None if only secrets, which cannot be read, may differ."""
    token: str | None = field(repr=False)
    """The bearer token for speechkit's own routes."""
    is_unconfirmed: bool = False
    _has_moved: bool = False
    _polls: int = 0
    _old_answers: int = 0

    def observe(self, state: str) -> None:
        self._polls += 1
        self._has_moved |= state != self.state_before

    @property
    def may_be_stale(self) -> bool:
        """Whether the last state may still be that of the old configuration."""
        return not self._has_moved and self._polls <= GRACE_POLLS

    def is_done(self, url: str) -> bool:
        """Whether the healthy replica at this URL has the update."""
        if self.restarts is False or self.state_before in WITHOUT_REPLICAS:
            return True
        if (started_at := self._started_at(url)) is None:
            # A plain handler does not say when it started, which leaves the platform's word.
            self.is_unconfirmed = not self._has_moved
            return not self.may_be_stale
        self.is_unconfirmed = started_at < self.updated_at
        if self.is_unconfirmed:
            self._old_answers += 1
        return not self.is_unconfirmed or (not self.restarts and self._old_answers > GRACE_POLLS)

    def _started_at(self, url: str) -> float | None:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            response = get_session().get(f"{url}/v1/models", headers=headers, timeout=30)
            return float(response.json()["data"][0]["created"])
        except Exception:
            return None
