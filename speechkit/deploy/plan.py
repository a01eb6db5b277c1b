"""All that a deploy will do, worked out before anything is changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from huggingface_hub import HfApi, InferenceEndpoint

from speechkit.core.errors import ConflictError, NotFoundError, SetupError
from speechkit.deploy.bundle import Changes, Contents, choose_extras, plan_changes
from speechkit.deploy.endpoint_settings import (
    VOICE_STORE,
    EndpointOptions,
    EndpointSettings,
    default_name,
    settle,
)
from speechkit.deploy.endpoints import Endpoint
from speechkit.deploy.hardware import Hardware, review_hardware
from speechkit.deploy.hub import log_in, without
from speechkit.deploy.hub_repository import Repository, Revision
from speechkit.deploy.scaling import Scaling, choose_scaling
from speechkit.deploy.workload import names_nemo_model, speaks_with_orpheus


@dataclass(frozen=True)
class Plan:
    repository: Repository
    revision: str
    """The commit that the changes go on top of. Without changes, the endpoint runs it."""
    changes: Changes
    endpoint: Endpoint
    current: InferenceEndpoint | None
    settings: EndpointSettings
    hardware: Hardware = field(default_factory=Hardware)
    scaling: Scaling = field(default_factory=Scaling)

    @property
    def warnings(self) -> list[str]:
        return [*self.settings.warnings, *self.hardware.warnings, *self.scaling.warnings]

    def restarts(self, revision: str) -> bool | None:
        """Whether an update to this commit replaces the replicas. None if that cannot be told."""
        if self.current is None:
            return False
        arguments = self.settings.arguments
        model, compute = self.current.raw["model"], self.current.raw["compute"]
        if (
            (self.current.repository, self.current.revision) != (self.repository.name, revision)
            or arguments["env"] != (model.get("env") or {})
            or arguments["instance_type"] not in (None, compute["instanceType"])
            or arguments["instance_size"] not in (None, compute["instanceSize"])
            or (arguments["secrets"] or {}).keys() - (model.get("secrets") or {}).keys()
        ):
            return True
        return None if arguments["secrets"] else False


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
    described = current.raw if current else None
    settings = settle(name, options, described)
    variables = {**settings.arguments["env"], **options.secrets}
    orpheus = speaks_with_orpheus(main.contents, variables)
    hardware = review_hardware(endpoint, current, settings, options.region, orpheus)
    scaling = choose_scaling(settings, described, orpheus)

    running = _running(repository, current) or main
    nemo, warnings = _choose_nemo(api, main.contents, variables, nemo)
    settings.warnings.extend(without(settings.secrets, warning) for warning in warnings)
    extras = choose_extras(
        main.contents, running.contents.manifest, nemo, variables.get(VOICE_STORE), diarize
    )
    revision, changes = main.sha, plan_changes(main.contents, extras, overwrite)
    if (
        changes
        and pull_request
        and changes.applied_to(main.contents.blobs) == running.contents.blobs
    ):
        # It runs an open pull request with these very files, so a second would add nothing.
        revision, changes = running.sha, Changes()
    return Plan(repository, revision, changes, endpoint, current, settings, hardware, scaling)


def _choose_nemo(
    api: HfApi, contents: Contents, variables: Mapping[str, str], flag: bool | None
) -> tuple[bool | None, list[str]]:
    """The flag, turned on if it was not given and the variables need NeMo, and any warnings."""
    try:
        is_needed = flag or names_nemo_model(api, contents, variables)
    except SetupError as error:  # The endpoint may have a token of its own that can read it.
        advice = "" if flag is False else " If it is a NeMo model, pass --nemo."
        return flag, [f"The recognizer was not checked. {error}{advice}"]
    if is_needed and flag is False:
        return flag, ["The recognizer is NeMo's, so with --no-nemo it cannot be loaded."]
    return is_needed or flag, []


def _running(repository: Repository, current: InferenceEndpoint | None) -> Revision | None:
    if current is None or current.repository != repository.name:
        return None
    try:
        return repository.read(current.revision)
    except NotFoundError:  # Its pull request was deleted.
        return None
