"""All that a deploy will do, worked out before anything is changed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from huggingface_hub import HfApi, InferenceEndpoint

from speechkit.core.errors import ConflictError, NotFoundError, SetupError
from speechkit.core.setting_lists import read_keys, read_models
from speechkit.core.settings import MOUNTED_REPOSITORY, variable
from speechkit.deploy.bundle import BundleOptions, Changes, Contents, plan_changes
from speechkit.deploy.endpoint_settings import (
    API_KEY,
    API_KEYS,
    VOICE_STORE,
    EndpointOptions,
    EndpointSettings,
    default_name,
    merge_settings,
)
from speechkit.deploy.hardware import HardwareReview, review_hardware
from speechkit.deploy.hub_client import log_in, redact
from speechkit.deploy.hub_repository import Repository, Revision
from speechkit.deploy.provisioning import Endpoint
from speechkit.deploy.scaling import Scaling, choose_scaling
from speechkit.models.checkpoints.files import HUB_ID
from speechkit.models.piper.loader import PIPER_NAME
from speechkit.runtime.registry import BACKENDS


@dataclass(frozen=True)
class DeployPlan:
    repository: Repository
    revision: str
    """The commit that the changes go on top of. Without changes, the endpoint runs it."""
    changes: Changes
    endpoint: Endpoint
    current: InferenceEndpoint | None
    settings: EndpointSettings
    hardware: HardwareReview
    scaling: Scaling

    @property
    def warnings(self) -> list[str]:
        return [*self.settings.warnings, *self.hardware.warnings, *self.scaling.warnings]

    @property
    def caller_token(self) -> str | None:
        """What our routes take as the bearer. None if they have a key that is not at hand."""
        if self.settings.has_api_key:
            secrets = self.settings.secrets
            named = (key for _, key in read_keys(secrets.get(API_KEYS) or ()))
            given = [secrets.get(API_KEY), *named]
            return next(filter(None, given), os.getenv(API_KEY))
        return str(self.endpoint.api.token)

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
            or self.settings.secrets.keys() - (model.get("secrets") or {}).keys()
        ):
            return True
        return None if self.settings.secrets else False


def make_plan(
    name: str, options: EndpointOptions, bundle: BundleOptions, commit: bool
) -> DeployPlan:
    api, user = log_in()
    repository = Repository(api, name)
    main = repository.read()
    endpoint = Endpoint(api, options.namespace or user, options.name or default_name(name))
    current = endpoint.find()
    if current and current.repository != name and not bundle.overwrite:
        raise ConflictError(
            f"The endpoint {endpoint} serves {current.repository}. "
            "Choose another --name, or pass --overwrite to switch it."
        )
    described = current.raw if current else None
    settings = merge_settings(name, options, described)
    variables = {**settings.arguments["env"], **options.secrets}
    orpheus = speaks_with_orpheus(main, variables)
    hardware = review_hardware(endpoint, current, settings, options.region, orpheus)
    scaling = choose_scaling(settings, described, orpheus)

    running = _running(repository, current) or main
    nemo, warnings = _choose_nemo(api, main, variables, bundle.nemo)
    settings.warnings.extend(redact(settings.secrets.values(), text) for text in warnings)
    bundle = replace(bundle, nemo=nemo, voice_store=variables.get(VOICE_STORE))
    revision, changes = main.sha, plan_changes(main, running.manifest, bundle)
    if changes and not commit and changes.applied_to(main.blobs) == running.blobs:
        # It runs an open pull request with these very files, so a second would add nothing.
        revision, changes = running.sha, Changes()
    return DeployPlan(repository, revision, changes, endpoint, current, settings, hardware, scaling)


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


def speaks_with_orpheus(contents: Contents, env: Mapping[str, str]) -> bool:
    engines = ["auto", *(row.engine for row in BACKENDS if row.family == "orpheus")]
    if (env.get(variable("tts_engine")) or "auto") not in engines:
        return False
    if model := env.get(variable("tts_model")):
        return not (PIPER_NAME.fullmatch(model) or model.endswith(".onnx"))
    is_piper = any(path.endswith(".onnx.json") and "/" not in path for path in contents.blobs)
    has_model = "config.json" in contents.blobs or contents.has_adapter
    return has_model and not (contents.has_recognizer or is_piper)


def names_nemo_model(api: HfApi, contents: Contents, env: Mapping[str, str]) -> bool:
    """Whether the variables ask for NeMo. Raises if they name a repository that cannot be read."""
    if (engine := env.get(variable("asr_engine")) or "auto") == "nemo":
        return True
    default = [env.get(variable("asr_model"), "")] if engine == "auto" else []
    additional = [source for _, source in read_models(env.get(variable("models"), ""))]
    return any(_is_nemo(api, contents, model) for model in [*default, *additional])


def _is_nemo(api: HfApi, contents: Contents, model: str) -> bool:
    if model.endswith(".nemo"):
        return True
    if HUB_ID.fullmatch(model):
        return Repository(api, model).read().has_nemo_model
    files = (PurePosixPath(MOUNTED_REPOSITORY, path) for path in contents.blobs)
    return any(file.suffix == ".nemo" and file.parent == PurePosixPath(model) for file in files)
