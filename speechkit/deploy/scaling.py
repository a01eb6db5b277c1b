"""When an endpoint should add a replica.

The platform's defaults suit a server that takes one request at a time. One caller keeps a batching
engine's GPU over 80% busy, and two are over 1.5 pending requests, on a card with room for dozens.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from speechkit.core.settings import variable
from speechkit.deploy.endpoint_settings import EndpointSettings, has_routes
from speechkit.deploy.gpus import GPUS

METRIC = "pendingRequests"
PLAIN_THRESHOLD = 1.5
DEFAULT_MEASURE = {"hardwareUsage": 80}
LEAST_BATCH = 16
"""Any card takes this many at little cost to each caller, even if slower than real time."""
FULL_SHARE = 0.5
"""A replica takes minutes to start, and a stream stops being pending at its first audio."""


@dataclass(frozen=True)
class Scaling:
    threshold: float | None = None
    """Pending requests for each replica. None leaves the endpoint's rule alone."""
    warnings: tuple[str, ...] = ()


def choose_scaling(
    settings: EndpointSettings, current: Mapping[str, Any] | None, orpheus: bool
) -> Scaling:
    env, compute = settings.arguments["env"], current["compute"] if current else {}
    instance_type = settings.arguments["instance_type"] or compute["instanceType"]
    wanted = _threshold(instance_type, env, orpheus)
    scaling = compute.get("scaling", {})
    measure = {name: value for name, value in (scaling.get("measure") or {}).items() if value}
    # With one replica the platform's default has never acted, so no one has come to rely on it.
    if not current or not measure or (measure == DEFAULT_MEASURE and scaling["maxReplica"] == 1):
        return Scaling(wanted if has_routes(env) else None)
    if measure == {METRIC: wanted}:
        return Scaling()
    earlier_env = current["model"].get("env") or {}
    if measure == {METRIC: _threshold(compute["instanceType"], earlier_env, orpheus)} and (
        has_routes(earlier_env) or scaling["maxReplica"] == 1
    ):
        return Scaling(wanted)  # An earlier deploy's, for other hardware or settings.
    is_eager = measure in (DEFAULT_MEASURE, {METRIC: PLAIN_THRESHOLD})
    if is_eager and has_routes(env) and settings.arguments["max_replica"] > 1:
        warning = (
            "The endpoint keeps its autoscaling rule, which adds a replica for one or two callers. "
            f"On its settings page, choose pending requests with a threshold of {wanted:g}."
        )
        return Scaling(warnings=(warning,))
    return Scaling()


def _threshold(instance_type: str, env: Mapping[str, str], orpheus: bool) -> float:
    if not has_routes(env):
        return PLAIN_THRESHOLD
    gpu = GPUS.get(instance_type) if orpheus else None
    batch = max(LEAST_BATCH, gpu.streams if gpu else 0)
    for setting in ("max_requests", *(["max_streams"] if orpheus else [])):
        if (limit := env.get(variable(setting), "")).isdecimal():
            batch = min(batch, int(limit))
    return max(PLAIN_THRESHOLD, FULL_SHARE * batch)
