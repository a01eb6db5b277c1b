"""The hardware that the Hub offers to an account, with its prices and the account's quota."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from huggingface_hub import HfApi

from speechkit.core.errors import SetupError
from speechkit.deploy.hub_client import call_endpoints_api, hub_errors

CLOSED = {"not_available", "deprecated"}


@dataclass(frozen=True)
class Quota:
    """An account's limit and use, counted in accelerators."""

    limit: int
    used: int


@dataclass(frozen=True)
class Offer:
    instance_type: str
    instance_size: str
    region: str
    """A continent such as `us`, or a cloud's region such as `aws/us-east-1`."""
    is_available: bool
    accelerators: int
    price: float | None
    """Dollars for an hour of one replica."""
    quota: Quota | None


def read_offers(api: HfApi, namespace: str, by_cloud: bool) -> list[Offer]:
    """huggingface_hub 2 can list only by continent, and 0.36 not at all, so this asks the API."""
    route, parse = ("provider", _by_cloud) if by_cloud else ("compute", _by_continent)
    with hub_errors("read the Hub's list of hardware", "The token may not see it."):
        listing = call_endpoints_api(api, "GET", f"{route}/{namespace}")
    try:
        offers = list(parse(listing))
    except (LookupError, TypeError, AttributeError):
        offers = []
    if not offers:
        raise SetupError("The Hub's list of hardware is empty, or in a form unknown to speechkit.")
    return offers


def _by_continent(listing: Mapping[str, Any]) -> Iterator[Offer]:
    for compute in listing["computes"]:
        for region in compute["geoRegions"]:
            is_available = not compute["deprecated"] and region["computeStatus"] not in CLOSED
            yield _offer(compute, region["geoRegionName"].lower(), is_available)


def _by_cloud(listing: Mapping[str, Any]) -> Iterator[Offer]:
    for vendor in listing["vendors"]:
        for region in vendor["regions"]:
            for compute in region["computes"]:
                statuses = {level.get("status") for level in (vendor, region, compute)}
                yield _offer(compute, f"{vendor['name']}/{region['name']}", not statuses & CLOSED)


def _offer(compute: Mapping[str, Any], region: str, is_available: bool) -> Offer:
    quota = compute.get("quota")
    return Offer(
        compute["instanceType"],
        compute["instanceSize"],
        region,
        is_available,
        compute["numAccelerators"],
        compute.get("pricePerHour"),
        Quota(quota["maxAccelerators"], quota["usedAccelerators"]) if quota else None,
    )
