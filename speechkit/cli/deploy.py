"""speechkit deploy"""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from speechkit.cli.check import run_check
from speechkit.cli.console import console, warn
from speechkit.cli.flags import Values, field_flags, with_flags
from speechkit.core.errors import InvalidRequestError, SetupError
from speechkit.deploy.bundle import BundleOptions, Changes, plan_changes, read_folder, write_folder
from speechkit.deploy.endpoint_settings import API_KEY, VOICE_STORE, EndpointOptions
from speechkit.deploy.plan import DeployPlan, make_plan
from speechkit.deploy.provisioning import CLIENT_SETS_THRESHOLD
from speechkit.deploy.rollout import Rollout

SENSITIVE_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
REPORT_SECONDS = 60


@with_flags(endpoint=field_flags(EndpointOptions), files=field_flags(BundleOptions))
def deploy(
    *,
    repository: Annotated[str | None, Argument(help="A model repository: owner/name.")] = None,
    to: Annotated[Path | None, Option(help="Only write the files, into this folder.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan; change nothing.")] = False,
    commit: Annotated[bool, Option("--commit", help="Commit to main: no pull request.")] = False,
    files: Values,
    endpoint: Values,
    env: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A variable.")] = None,
    secret: Annotated[
        list[str] | None, Option(metavar="NAME[=VALUE]", help="NAME alone reads your environment.")
    ] = None,
    timeout: Annotated[float, Option(min=0, metavar="MINUTES", help="How long to wait.")] = 45,
    check: Annotated[bool, Option(help="Run `speechkit check` on the endpoint.")] = True,
) -> None:
    """Put the handler into a model repository, and create or update its Inference Endpoint."""
    if (repository is None) == (to is None):
        raise InvalidRequestError("Give either a repository or --to FOLDER.")
    bundle = BundleOptions(**files)
    store = {} if bundle.voice_store is None else {VOICE_STORE: bundle.voice_store}
    variables, secrets = read_variables("--env", env) | store, read_variables("--secret", secret)
    options = EndpointOptions(**endpoint, env=variables, secrets=secrets)
    if to is not None:
        if commit or options != EndpointOptions(env=store):
            raise InvalidRequestError("--to only writes files, so it takes no endpoint options.")
        write_bundle(to, bundle, dry_run)
        return

    plan = make_plan(str(repository), options, bundle, commit)
    show_plan(plan, options, commit)
    if dry_run:
        console.print("This was a dry run: nothing has changed.")
        return
    url = apply_plan(plan, options.region, commit, timeout)
    print(url, flush=True)
    if check and not plan.caller_token:
        warn([f"The endpoint was not checked, as that needs its {API_KEY} in your environment."])
    elif check and not run_check(url, plan.caller_token):
        raise Exit(1)


def read_variables(option: str, entries: list[str] | None) -> dict[str, str]:
    """The errors quote no entry that could be a secret given without its name."""
    variables = {}
    for entry in entries or ():
        name, equals, value = entry.partition("=")
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise InvalidRequestError(f"{option} takes NAME=VALUE, or NAME alone.")
        value = value if equals else os.environ.get(name, "")
        if not value and (not equals or option == "--secret"):
            shown = name if re.fullmatch("[A-Z_][A-Z0-9]*_[A-Z0-9_]+", name) else "NAME"
            raise InvalidRequestError(f"{option} {shown} has no value, here or in the environment.")
        variables[name] = value
    return variables


def write_bundle(folder: Path, options: BundleOptions, dry_run: bool) -> None:
    contents = read_folder(folder)
    changes = plan_changes(contents, contents.manifest, options)
    show_changes(str(folder), changes)
    if dry_run:
        console.print("This was a dry run: nothing has changed.")
    else:
        write_folder(folder, changes)
    if options.voice_store:
        console.print(f"Set {VOICE_STORE} on the endpoint: the files do not hold settings.")


def show_changes(place: str, changes: Changes) -> None:
    console.print(f"Files in {place}:" if changes else f"The files in {place} are up to date.")
    package = [path for path in changes.write if path.startswith("speechkit/")]
    for path in changes.write:
        if path not in package:
            console.print(f"  write {path}")
    if package:
        console.print(f"  write {len(package)} in speechkit/")
    for path in changes.delete:
        console.print(f"  delete {path}")
    for note in changes.notes:
        console.print(f"  {note}")


def show_plan(plan: DeployPlan, options: EndpointOptions, commit: bool) -> None:
    way = "by a commit to main" if commit else "by a pull request"
    show_changes(
        f"{plan.repository.name} ({way if plan.changes else plan.revision[:8]})", plan.changes
    )
    arguments = plan.settings.arguments
    verb = "Create" if plan.current is None else "Update"
    if plan.current and plan.current.status == "paused":
        verb = "Update and resume"
    lines = [
        *plan.hardware.lines,
        f"replicas: {arguments['min_replica']} to {arguments['max_replica']}",
    ]
    if plan.scaling.threshold and arguments["max_replica"] > 1:
        lines.append(f"adds a replica above {plan.scaling.threshold:g} pending requests for each")
    if options.scale_to_zero:
        lines.append(f"scales to zero after {options.scale_to_zero} idle minutes")
    elif arguments["min_replica"]:
        lines.append("billed until you pause it, even when idle")
    for name, value in arguments["env"].items():
        lines.append(f"{name}={'***' if SENSITIVE_NAME.search(name) else value}")
    lines += [f"{name}=*** (secret)" for name in options.secrets]
    console.print(f"{verb} the {plan.settings.access} endpoint {plan.endpoint}:")
    for line in lines:
        console.print(f"  {line}")
    warn(plan.warnings)


def apply_plan(plan: DeployPlan, region: str | None, commit: bool, minutes: float) -> str:
    revision = plan.revision
    if plan.changes:
        revision, page = plan.repository.commit(revision, plan.changes, pull_request=not commit)
        console.print(f"{'Committed' if commit else 'Opened'} {page}")
    threshold, rollout = plan.scaling.threshold, None
    if plan.current is None:
        plan.endpoint.create(plan.settings, revision, region, threshold)
    else:
        updated_at = plan.endpoint.update(plan.settings, revision, threshold).updated_at
        state, restarts = plan.current.status, plan.restarts(revision)
        rollout = Rollout(state, updated_at.timestamp(), restarts, plan.caller_token)
    console.print(f"Starting commit {revision[:8]}. Its logs are at {plan.endpoint.page}")
    url = plan.endpoint.wait(minutes, progress_lines(), plan.settings.secrets.values(), rollout)
    if rollout and rollout.is_unconfirmed:
        warn(["The endpoint showed no restart, so the replica that answers may be the old one."])
    if threshold and not CLIENT_SETS_THRESHOLD and plan.settings.arguments["max_replica"] > 1:
        try:
            plan.endpoint.set_threshold(threshold)
        except SetupError as error:  # The endpoint runs and is billed, so its URL still matters.
            warn([f"{error} Set {threshold:g} pending requests on its settings page."])
    return url


def progress_lines() -> Callable[[str], None]:
    """Prints each new state, and the same one each minute."""
    start = time.monotonic()
    last = None

    def report(state: str) -> None:
        nonlocal last
        seconds = int(time.monotonic() - start)
        if last != (now := (state, seconds // REPORT_SECONDS)):
            console.print(f"  {seconds // 60}:{seconds % 60:02} {state}")
            last = now

    return report
