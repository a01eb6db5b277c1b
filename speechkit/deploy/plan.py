"""All that a deploy will do, worked out before anything is changed."""

from dataclasses import dataclass

from huggingface_hub import InferenceEndpoint

from speechkit.core.errors import ConflictError, NotFoundError
from speechkit.deploy.bundle import Changes, choose_extras, plan_changes
from speechkit.deploy.endpoint_settings import (
    EndpointOptions,
    EndpointSettings,
    default_name,
    settle,
)
from speechkit.deploy.endpoints import Endpoint
from speechkit.deploy.hub import log_in
from speechkit.deploy.repository import Repository, Revision


@dataclass(frozen=True)
class Plan:
    repository: Repository
    revision: str
    """The commit that the changes go on top of. Without changes, the endpoint runs it."""
    changes: Changes
    endpoint: Endpoint
    current: InferenceEndpoint | None
    settings: EndpointSettings


def make_plan(
    name: str,
    options: EndpointOptions,
    *,
    nemo: bool | None,
    overwrite: bool,
    pull_request: bool,
    diarize: bool | None = None,
) -> Plan:
    api, user = log_in()
    repository = Repository(api, name)
    main = repository.read()
    endpoint = Endpoint(api, options.namespace or user, options.name or default_name(name))
    current = endpoint.find()
    if current and current.repository != name and not overwrite:
        raise ConflictError(
            f"The endpoint {endpoint} serves {current.repository}. "
            "Choose another --name, or pass --overwrite to switch it."
        )
    settings = settle(name, options, current.raw if current else None)

    running = _running(repository, current) or main
    extras = choose_extras(
        main.contents, running.contents.manifest, nemo, options.voice_store, diarize
    )
    changes = plan_changes(main.contents, extras, overwrite)
    if (
        changes
        and pull_request
        and changes.applied_to(main.contents.blobs) == running.contents.blobs
    ):
        # It runs an open pull request with these very files, so a second would add nothing.
        return Plan(repository, running.sha, Changes(), endpoint, current, settings)
    return Plan(repository, main.sha, changes, endpoint, current, settings)


def _running(repository: Repository, current: InferenceEndpoint | None) -> Revision | None:
    if current is None or current.repository != repository.name:
        return None
    try:
        return repository.read(current.revision)
    except NotFoundError:  # Its pull request was deleted.
        return None
