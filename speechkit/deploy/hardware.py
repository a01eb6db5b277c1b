"""Whether the hardware that a deploy asks for can be had, what it costs, and what it carries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from huggingface_hub import InferenceEndpoint

from speechkit.core.errors import InvalidRequestError, LimitError, SetupError
from speechkit.core.settings import variable
from speechkit.deploy.endpoint_settings import EndpointSettings, has_routes
from speechkit.deploy.gpus import GPUS, Gpu
from speechkit.deploy.offers import Offer, read_offers
from speechkit.deploy.provisioning import Endpoint, new_endpoint_region
from speechkit.models.orpheus.capacity import lone_stream_speed

QUOTA_PAGE = "https://endpoints.huggingface.co/contact"


@dataclass(frozen=True)
class Order:
    """The hardware that the endpoint will have after the deploy."""

    instance_type: str
    instance_size: str
    region: str | None
    """The region, or None to let the platform choose."""
    min_replicas: int
    max_replicas: int
    held_replicas: int = 0
    """The most replicas of this very hardware that the quota may count for it already."""

    def __str__(self) -> str:
        where = f" in {self.region}" if self.region else ""
        return f"{self.instance_type} {self.instance_size}{where}"

    def is_for(self, offer: Offer) -> bool:
        """Whether the offer is for this hardware, in any region."""
        same_type = offer.instance_type == self.instance_type
        return same_type and offer.instance_size == self.instance_size

    def reaches(self, offer: Offer) -> bool:
        return offer.is_available and self.region in (None, offer.region)


@dataclass
class HardwareReview:
    """The plan's lines and warnings about the hardware."""

    lines: list[str]
    warnings: list[str] = field(default_factory=list)


def review_hardware(
    endpoint: Endpoint,
    current: InferenceEndpoint | None,
    settings: EndpointSettings,
    region: str | None,
    orpheus: bool,
) -> HardwareReview:
    """Raises if the Hub would refuse the endpoint."""
    order = _order(current, settings.arguments, region)
    hardware = HardwareReview(lines=[f"GPU: {order}"])
    offers: list[Offer] = []
    try:
        offers = read_offers(endpoint.api, endpoint.namespace, "/" in (order.region or ""))
    except SetupError as error:
        hardware.warnings.append(f"The GPU, its region and the quota were not checked. {error}")
    else:
        if offer := _find_offer(order, offers):
            if offer.price is not None:
                hardware.lines.append(f"price: ${offer.price:.2f} an hour for each replica")
            hardware.warnings += _check_quota(order, offer, endpoint.namespace)
        else:
            hardware.warnings.append(f"The Hub no longer offers {order}, which the endpoint keeps.")
    if orpheus:
        _estimate(order, offers, settings.arguments["env"], hardware)
    return hardware


def _order(
    current: InferenceEndpoint | None, arguments: Mapping[str, Any], region: str | None
) -> Order:
    wanted = arguments["instance_type"], arguments["instance_size"]
    replicas = arguments["min_replica"], arguments["max_replica"]
    if current is None:
        return Order(*wanted, new_endpoint_region(region, wanted[0]), *replicas)
    compute, provider = current.raw["compute"], current.raw.get("provider")
    region = compute.get("geoRegion") or (provider and f"{provider['vendor']}/{provider['region']}")
    kept = compute["instanceType"], compute["instanceSize"]
    # A paused endpoint has given its hardware back. One that has scaled to zero has not.
    holds_it = wanted in (kept, (None, None)) and current.status != "paused"
    held = compute["scaling"]["maxReplica"] if holds_it else 0
    return Order(*(wanted if wanted[0] else kept), region, *replicas, held)


def _find_offer(order: Order, offers: Sequence[Offer]) -> Offer | None:
    """Returns the matching offer, or None if the endpoint keeps hardware that is not offered."""
    if found := next((o for o in offers if order.is_for(o) and order.reaches(o)), None):
        return found
    if order.held_replicas:
        return None
    regions = sorted({offer.region for offer in offers})
    if order.region and order.region not in regions:
        raise InvalidRequestError(
            f"The Hub has no region {order.region}. It has {', '.join(regions)}.", param="--region"
        )
    message = f"The Hub does not offer {order} now."
    if elsewhere := sorted({o.region for o in offers if order.is_for(o) and o.is_available}):
        message += f" A new endpoint can have it with --region {' or '.join(elsewhere)}."
    if others := sorted({offer.instance_type for offer in _single_gpus(order, offers)}):
        message += f" --gpu can be {', '.join(others)}."
    raise InvalidRequestError(message, param="--gpu")


def _single_gpus(order: Order, offers: Sequence[Offer]) -> list[Offer]:
    """What --gpu can choose in the order's region."""
    return [
        offer
        for offer in offers
        if order.reaches(offer)
        and offer.instance_size == "x1"
        and offer.instance_type.startswith("nvidia-")
    ]


def _check_quota(order: Order, offer: Offer, namespace: str) -> list[str]:
    if offer.quota is None:
        return [f"The Hub gave no quota for {order}, so that was not checked."]
    own = min(offer.quota.used, order.held_replicas * offer.accelerators)
    room = max(0, offer.quota.limit - offer.quota.used + own) // max(1, offer.accelerators)
    state = (
        f"{namespace}'s quota for {order.instance_type} is {offer.quota.limit}, "
        f"with {offer.quota.used} in use"
    )
    if room < (needed := max(1, order.min_replicas)):
        raise LimitError(
            f"{state}, and this endpoint needs {needed * offer.accelerators}. Pause another "
            f"endpoint, choose another --gpu, or ask for more at {QUOTA_PAGE}"
        )
    if room < order.max_replicas:
        return [f"{state}: room for {room} of the {order.max_replicas} replicas."]
    return []


def _estimate(
    order: Order, offers: Sequence[Offer], env: Mapping[str, str], hardware: HardwareReview
) -> None:
    if (gpu := GPUS.get(order.instance_type)) is None:
        hardware.lines.append(f"live streams: unknown, as speechkit does not know {order}")
        return
    estimate = f"about {gpu.streams} for each replica" if gpu.streams else "none"
    if has_routes(env):
        hardware.lines.append(f"live streams: {estimate} (an estimate for Orpheus 3B in 16 bits)")
    else:
        hardware.lines.append("live streams: none, as a plain handler gives only whole replies")
    if not gpu.streams:
        speed = lone_stream_speed(gpu.bytes_per_second)
        hardware.warnings.append(
            f"The {gpu.name} cannot stream: Orpheus speaks there at an estimated "
            f"{speed:.2f} of real time, which suits only whole files. "
            + _cheapest_that_streams(order, offers)
        )
    if gpu.name == "T4" and variable("dtype") not in env:
        hardware.warnings.append(
            f"Orpheus runs on a T4 only with --env {variable('dtype')}=float16."
        )


def _cheapest_that_streams(order: Order, offers: Sequence[Offer]) -> str:
    def advice(gpu: Gpu) -> str:
        return f"The cheapest that can is --gpu {gpu.name}, with about {gpu.streams} streams"

    able = {kind: gpu for kind, gpu in GPUS.items() if gpu.streams}
    priced = [o for o in _single_gpus(order, offers) if o.instance_type in able and o.price]
    if not priced:
        first = next(iter(able.values()))
        return advice(first) + (", but the Hub lists no price for it here." if offers else ".")
    offer = min(priced, key=lambda offer: offer.price or 0)
    is_full = offer.quota and offer.quota.used >= offer.quota.limit
    return (
        f"{advice(able[offer.instance_type])} for ${offer.price:.2f} an hour."
        f"{' It needs more quota than you have left.' if is_full else ''}"
    )
