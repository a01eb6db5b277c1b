"""The server as a Ray Serve application: `serve run speechkit.deploy.ray:build model=...`."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError
from ray import serve
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from speechkit.core.errors import SetupError
from speechkit.core.settings import Settings, variable
from speechkit.kit import SpeechKit
from speechkit.runtime.registry import check_engines
from speechkit.runtime.repository import settings_for_repository
from speechkit.server.access import refuse_empty_keys
from speechkit.server.app import create_app
from speechkit.server.logs import start_logging
from speechkit.server.service import LEAST_CAPACITY, Service

logger = logging.getLogger(__name__)

REPLICA_HEADER = "x-speechkit-replica"
HEALTH_CHECK_SECONDS = 2


class Arguments(BaseModel):
    """The builder's own arguments. Any other is a setting."""

    model: str = ""
    gpus: NonNegativeInt = 1  # No fractions: the engines plan for all of a card's memory.
    cpus: PositiveFloat = 2
    min_replicas: NonNegativeInt = 1
    max_replicas: PositiveInt = 4
    target_ongoing_requests: PositiveFloat = 16
    max_queued_requests: PositiveInt = 256


def build(arguments: Mapping[str, Any]) -> Any:
    """The application, from the arguments and this process's `SPEECHKIT_*` variables."""
    for key in arguments.keys() & {"api_key", "api_keys", "chat_api_key"}:
        raise SetupError(f"Ray logs its arguments, so give the key as {variable(key)} instead.")
    own = _own_arguments(arguments)
    settings = Settings.load(
        **{name: value for name, value in arguments.items() if name not in Arguments.model_fields}
    )
    check_engines(settings)
    refuse_empty_keys(settings)
    # No more than the guard admits, so that Ray tries another replica before that one refuses.
    capacity = settings.max_requests or LEAST_CAPACITY
    if own.target_ongoing_requests > capacity:
        raise SetupError(
            f"target_ongoing_requests is {own.target_ongoing_requests:g}, but a replica takes "
            f"only {capacity} requests (SPEECHKIT_MAX_REQUESTS)."
        )
    if own.max_replicas > 1 and settings.voice_store is None:
        logger.warning(
            "SPEECHKIT_VOICE_STORE is not set here. Unless the nodes set it to a shared folder or "
            "URL, a stored voice will be known only on the node that stored it."
        )
    deployment = serve.deployment(
        serve.ingress()(Replica),
        name="speechkit",
        ray_actor_options={"num_gpus": own.gpus, "num_cpus": own.cpus},
        autoscaling_config=own.model_dump(
            include={"min_replicas", "max_replicas", "target_ongoing_requests"}
        ),
        max_ongoing_requests=capacity,
        max_queued_requests=own.max_queued_requests,
        health_check_period_s=HEALTH_CHECK_SECONDS,
        graceful_shutdown_timeout_s=settings.drain_seconds,
    )
    # Not as a runtime environment, which Ray shows in its status and its dashboard.
    return deployment.bind(own.model, settings.model_dump(exclude_unset=True))


def _own_arguments(arguments: Mapping[str, Any]) -> Arguments:
    try:
        own = Arguments.model_validate(arguments)
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise SetupError(f"Bad argument. {faults}.") from None
    if own.min_replicas > own.max_replicas:
        raise SetupError(f"min_replicas is more than max_replicas, which is {own.max_replicas}.")
    return own


class Replica:
    """One kit and its app. Ray sends no traffic until the constructor has returned."""

    kit: SpeechKit | None = None

    def __init__(self, model: str, settings: Mapping[str, Any]) -> None:
        self.kit = SpeechKit(settings_for_repository(model, Settings.load(**settings)))
        try:
            self.kit.warm_up()
        except BaseException:
            self.close()
            raise
        self.api = create_app(self.kit)

    def __serve_build_asgi_app__(self) -> FastAPI:
        start_logging(self.api.state.service.settings, owns_process=False)
        # Added last, so it stands outside the guard, and sees its refusals too.
        replica = serve.get_replica_context().replica_id.unique_id
        self.api.add_middleware(ReplicaHeaders, replica=replica)
        return self.api

    def check_health(self) -> None:
        """The app restarts a dead engine itself. If it cannot, Ray replaces the replica."""
        service: Service = self.api.state.service
        if service.failure is not None:
            raise SetupError(str(service.unavailable()))

    def close(self) -> None:
        kit, self.kit = self.kit, None
        if kit is not None:
            kit.close()

    def __del__(self) -> None:
        """Ray calls this once the replica has drained."""
        self.close()


class ReplicaHeaders:
    """Names the replica in each reply, and leaves the request id to Ray, whose proxy adds it."""

    def __init__(self, app: ASGIApp, replica: str) -> None:
        self._app = app
        self._replica = replica

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_named(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                del headers["x-request-id"]
                headers[REPLICA_HEADER] = self._replica
            await send(message)

        await self._app(scope, receive, send_named)
