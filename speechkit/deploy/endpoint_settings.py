"""An endpoint's settings: those given, on top of those that it has, on top of the defaults."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from typer import Option

from speechkit.core.errors import ConflictError, InvalidRequestError
from speechkit.core.settings import ENV_PREFIX, SERVE_VARIABLES, Settings, variable
from speechkit.deploy.gpus import GPUS
from speechkit.models.checkpoints.profile_file import WHISPER_PROFILES
from speechkit.models.orpheus.profile import profile_names
from speechkit.runtime.registry import check_engines

AccessLevel = Literal["private", "authenticated", "public"]

GPU_NAMES = tuple(gpu.name for gpu in GPUS.values())
GPU_CHOICES = ", ".join(GPU_NAMES)
DEFAULT_GPU = "L4"
LONGEST_NAME = 32
API_KEY = variable("api_key")
API_KEYS = variable("api_keys")
KEYS = (API_KEY, API_KEYS, variable("chat_api_key"))
ROUTES = variable("routes")
VOICES = variable("voices")
PROFILE = variable("profile")
VOICE_STORE = variable("voice_store")


@dataclass(frozen=True)
class EndpointOptions:
    """What the user gave. None means not given."""

    name: Annotated[str | None, Option(help="The endpoint's; by default the model's.")] = None
    namespace: Annotated[str | None, Option(help="Who owns the endpoint; by default you.")] = None
    gpu: Annotated[
        str | None, Option(help=f"{GPU_CHOICES}; by default L4, which cannot stream.")
    ] = None
    region: Annotated[str | None, Option(help="us, eu, or one such as aws/us-east-1.")] = None
    access: Annotated[AccessLevel | None, Option(help="By default private.")] = None
    min_replicas: Annotated[int | None, Option(min=0, help="By default 1.")] = None
    max_replicas: Annotated[int | None, Option(min=1, help="By default the minimum.")] = None
    scale_to_zero: Annotated[
        int | None, Option(min=1, metavar="MINUTES", help="Stop when idle for this long.")
    ] = None
    routes: Annotated[
        bool | None,
        Option("--routes/--plain", help="The server's routes (the default), or a plain handler."),
    ] = None
    env: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        is_gpu = not self.gpu or self.gpu.upper() in GPU_NAMES or self.gpu.startswith("nvidia-")
        is_name = re.fullmatch(rf"[a-z0-9-]{{1,{LONGEST_NAME}}}", self.name or "a")
        is_region = re.fullmatch(r"us|eu|\w+/[\w-]+", self.region or "us")
        InvalidRequestError.unless(
            [
                ("--gpu", is_gpu, f"one of {GPU_CHOICES}, or an instance type (nvidia-...)"),
                ("--name", bool(is_name), f"up to {LONGEST_NAME} of a-z, 0-9 and -"),
                ("--region", bool(is_region), "us, eu, or a cloud's own, such as aws/us-east-1"),
                (
                    "--min-replicas",
                    not (self.scale_to_zero and self.min_replicas),
                    "0 to scale to zero",
                ),
                *((key, key not in self.env, "given with --secret") for key in KEYS),
            ]
        )
        # A bad setting would otherwise show only after minutes of paid start-up.
        settings = Settings.load(
            **{
                name.removeprefix(ENV_PREFIX).lower(): value or None
                for name, value in {**self.env, **self.secrets}.items()
                if name.startswith(ENV_PREFIX) and name not in SERVE_VARIABLES
            }
        )
        check_engines(settings)
        profile = (self.env.get(PROFILE) or "/").lower()
        names = (*profile_names(), *WHISPER_PROFILES)
        is_profile = profile in names or profile.startswith("/")
        choices = f"a path on the endpoint, or one of {', '.join(names)}"
        InvalidRequestError.unless([(PROFILE, is_profile, choices)])

    @property
    def voice_store(self) -> str | None:
        return self.secrets.get(VOICE_STORE, self.env.get(VOICE_STORE))


@dataclass(frozen=True)
class EndpointSettings:
    access: str
    arguments: dict[str, Any] = field(repr=False)
    """The keywords of huggingface_hub's create or update. An update leaves alone what is None."""
    has_api_key: bool
    warnings: list[str]

    @property
    def secrets(self) -> dict[str, str]:
        """The secrets that were given. Their values must never be shown."""
        return self.arguments["secrets"] or {}


def default_name(repository: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", repository.rpartition("/")[2].lower())
    return name[:LONGEST_NAME].strip("-")


def has_routes(env: Mapping[str, str]) -> bool:
    return env.get(ROUTES, "").lower() in ("true", "t", "1", "yes", "y", "on")


def merge_settings(
    repository: str, options: EndpointOptions, current: Mapping[str, Any] | None
) -> EndpointSettings:
    """`current` is the API's description of the endpoint, if it exists."""
    model = current["model"] if current else {}
    access = current["type"] if current else options.access or "private"
    if options.access not in (None, access):
        raise ConflictError(f"The endpoint is {access}. Only its settings page can change that.")

    kept_secrets = set(model.get("secrets") or ())
    # Secrets are sent as one set, and cannot be read back to complete it.
    if options.secrets and (missing := sorted(kept_secrets - options.secrets.keys())):
        raise ConflictError(
            f"The endpoint also has the secrets {', '.join(missing)}, which could be lost. "
            "Give them again with --secret, or give none to keep them all."
        )
    secret_names = kept_secrets | options.secrets.keys()
    env = _environment(repository, options, model)
    env = {name: value for name, value in env.items() if name not in secret_names}
    key_names = sorted({API_KEY, API_KEYS} & (secret_names | env.keys()))
    for name in key_names:
        _check_api_key(name, access, env)

    gpu = options.gpu or (None if current else DEFAULT_GPU)
    arguments = {
        "repository": repository,
        "framework": "custom",
        # Under the ASR task, the container takes every `inputs` for base64, text included.
        "task": "custom",
        "accelerator": gpu and "gpu",
        "instance_type": gpu and f"nvidia-{gpu.lower().removeprefix('nvidia-')}",
        "instance_size": gpu and "x1",
        **_replicas(options, current["compute"]["scaling"] if current else {}),
        "scale_to_zero_timeout": options.scale_to_zero,
        "env": env,
        "secrets": dict(options.secrets) or None,
    }
    return EndpointSettings(access, arguments, bool(key_names), _warnings(options, current))


def _environment(
    repository: str, options: EndpointOptions, model: Mapping[str, Any]
) -> dict[str, str]:
    env = {ROUTES: "true", **(model.get("env") or {})}
    if model.get("repository") != repository:  # They were of another model.
        env = {name: value for name, value in env.items() if name not in (VOICES, PROFILE)}
    env |= {variable("served_model_name"): repository, **options.env}
    if options.routes is not None:
        env[ROUTES] = str(options.routes).lower()
    return env


def _check_api_key(name: str, access: str, env: Mapping[str, str]) -> None:
    if access != "public":
        raise InvalidRequestError(
            f"{name} cannot be used on an endpoint that is {access}: a request has one bearer "
            "token, and that must be Hugging Face's. Leave the key out, or use --access public."
        )
    if not has_routes(env):
        raise InvalidRequestError(
            f"A plain handler sees no headers, so {name} would guard nothing. Use --routes."
        )


def _replicas(options: EndpointOptions, scaling: Mapping[str, Any]) -> dict[str, int]:
    least = 0 if options.scale_to_zero else options.min_replicas
    if least is None:
        least = scaling.get("minReplica", 1)
    most = options.max_replicas or max(least, scaling.get("maxReplica", 1))
    if most < least:
        raise InvalidRequestError(f"--max-replicas must be at least --min-replicas, {least}.")
    return {"min_replica": least, "max_replica": most}


def _warnings(options: EndpointOptions, current: Mapping[str, Any] | None) -> list[str]:
    warnings = []
    if current and options.region:
        warnings.append("The endpoint stays where it is: --region applies only to a new one.")
    if current and "huggingface" not in current["model"]["image"]:
        warnings.append("The endpoint keeps its own image, which may not load handler.py.")
    if options.voice_store and "://" not in options.voice_store:
        warnings.append("The voice store is a folder, and an endpoint's own disk does not last.")
    return warnings
