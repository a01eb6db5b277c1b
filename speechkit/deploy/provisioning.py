"""Creates or updates an Inference Endpoint, and waits for it."""

import inspect
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from huggingface_hub import HfApi, InferenceEndpoint, get_session
from huggingface_hub.errors import HfHubHTTPError

from speechkit.core.errors import SetupError
from speechkit.deploy.endpoint_settings import EndpointSettings
from speechkit.deploy.hub_client import call_endpoints_api, hub_errors, redact, status_of
from speechkit.deploy.rollout import Rollout
from speechkit.deploy.scaling import METRIC

POLL_SECONDS = 5.0
CLOUD_REGIONS = {"us": "aws/us-east-1", "eu": "aws/eu-west-1"}
H100_REGION = "gcp/us-east4"
CLIENT_PARAMETERS = inspect.signature(HfApi.create_inference_endpoint).parameters
CLIENT_SETS_THRESHOLD = "scaling_threshold" in CLIENT_PARAMETERS


@dataclass(frozen=True)
class Endpoint:
    api: HfApi
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def page(self) -> str:
        return f"https://endpoints.huggingface.co/{self.namespace}/endpoints/{self.name}"

    def find(self) -> InferenceEndpoint | None:
        with self._errors("look up"):
            try:
                return self._fetch()
            except HfHubHTTPError as error:
                if status_of(error) == 404:
                    return None
                raise

    def create(
        self, settings: EndpointSettings, revision: str, region: str | None, threshold: float | None
    ) -> None:
        arguments = settings.arguments | _measure(threshold)
        arguments["region"] = region = new_endpoint_region(region, arguments["instance_type"])
        if region and "/" in region:
            arguments["vendor"], arguments["region"] = region.split("/")
        arguments["type"] = settings.access  # The client's default admits every account.
        with self._errors("create", settings.secrets.values()), warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # Only `vendor` pins a cloud.
            self.api.create_inference_endpoint(
                self.name, namespace=self.namespace, revision=revision, **arguments
            )

    def update(
        self, settings: EndpointSettings, revision: str, threshold: float | None
    ) -> InferenceEndpoint:
        arguments = settings.arguments | _measure(threshold)
        with self._errors("update", settings.secrets.values()):
            updated = self.api.update_inference_endpoint(
                self.name, namespace=self.namespace, revision=revision, **arguments
            )
            if updated.status == "paused":
                self.api.resume_inference_endpoint(self.name, namespace=self.namespace)
        return updated

    def set_threshold(self, threshold: float) -> None:
        """Sets the autoscaling threshold, which older clients cannot send with the rest."""
        change = {"compute": {"scaling": {"measure": {METRIC: threshold}}}}
        with self._errors("set the autoscaling threshold of"):
            call_endpoints_api(self.api, "PUT", f"endpoint/{self}", change)

    def wait(
        self,
        minutes: float,
        report: Callable[[str], None],
        secrets: Iterable[str],
        rollout: Rollout | None,
    ) -> str:
        """The URL, once it answers. The client's own wait shows no progress and no cause."""
        deadline = time.monotonic() + minutes * 60
        while True:
            time.sleep(POLL_SECONDS)  # First, as the state may still be the old revision's.
            if (endpoint := self._poll()) is None:
                state = "out of reach"
            else:
                state, status = endpoint.status, endpoint.raw["status"]
                if rollout:
                    rollout.observe(state)
                is_stale = rollout and rollout.may_be_stale
                if state in ("failed", "updateFailed", "paused") and not is_stale:
                    cause = status.get("errorMessage") or status.get("message") or "no cause given"
                    raise SetupError(
                        f"The endpoint {self} did not start ({state}): {redact(secrets, cause)}\n"
                        f"Its logs are at {self.page}"
                    )
                # The request also wakes one that has scaled to zero.
                if state in ("running", "scaledToZero") and self._is_healthy(endpoint):
                    if rollout is None or rollout.is_done(str(endpoint.url)):
                        return str(endpoint.url)
                    state = "answering from its old replica"
            report(state)
            if time.monotonic() >= deadline:
                raise SetupError(
                    f"The endpoint {self} is still {state} after {minutes:g} minutes. "
                    f"It may yet start, and is billed until you pause it at {self.page}"
                )

    def _fetch(self) -> InferenceEndpoint:
        return self.api.get_inference_endpoint(self.name, namespace=self.namespace)

    def _poll(self) -> InferenceEndpoint | None:
        """Returns the endpoint, or None after a passing fault, which must not end a long wait."""
        with self._errors("watch"):
            try:
                return self._fetch()
            except Exception as error:
                if status_of(error) in (401, 403, 404):
                    raise
                return None

    def _is_healthy(self, endpoint: InferenceEndpoint) -> bool:
        url = f"{endpoint.url}/{endpoint.health_route.lstrip('/')}"
        headers = {"Authorization": f"Bearer {self.api.token}"}
        try:
            status = get_session().get(url, headers=headers, timeout=30).status_code
        except Exception:  # A new endpoint's name takes a while to resolve.
            return False
        if status in (401, 403):
            raise SetupError(f"{endpoint.url} is up, but this token is not allowed to call it.")
        return status == 200

    def _errors(self, action: str, secrets: Iterable[str] = ()) -> AbstractContextManager[None]:
        advice = (
            f"The token must be allowed to manage {self.namespace}'s Inference Endpoints, "
            "and that account needs a payment method."
        )
        return hub_errors(f"{action} the endpoint {self}", advice, secrets)


def new_endpoint_region(region: str | None, instance_type: str) -> str | None:
    """Newer clients take `us`, `eu` or nothing. Older ones need a vendor and its region."""
    vendor = CLIENT_PARAMETERS.get("vendor")
    if vendor and vendor.default is vendor.empty:
        region = region or "us"
        only_on_gcp = instance_type == "nvidia-h100" and region == "us"
        region = H100_REGION if only_on_gcp else CLOUD_REGIONS.get(region, region)
    return region


def _measure(threshold: float | None) -> dict[str, Any]:
    if threshold is None or not CLIENT_SETS_THRESHOLD:
        return {}
    return {"scaling_metric": METRIC, "scaling_threshold": threshold}
