"""Copies of the working tree in repositories of their own, and commands run as a user would."""

import os
import shutil
import subprocess

from tests.helpers import ROOT

ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONPATH", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE")
    and not name.startswith("GIT_")  # Under a git hook, these would point at the checkout.
}
if "PIP_INDEX_URL" in ENVIRONMENT:  # uv does not read pip's settings.
    ENVIRONMENT.setdefault("UV_DEFAULT_INDEX", ENVIRONMENT["PIP_INDEX_URL"])


def run(*command, cwd, **variables):
    env = ENVIRONMENT | variables
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def git(folder, *arguments, **variables):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return run("git", *author, *arguments, cwd=folder, GIT_CONFIG_GLOBAL=os.devnull, **variables)


def snapshot(folder):
    """Copies the working tree, so that uncommitted changes are tested too."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for path in listed.split("\0"):
        if (ROOT / path).is_file():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / path, folder / path)


def commit(folder, time="2027-01-01T00:00:00Z"):
    """Commits all that the folder holds, first making it a repository if it is not one."""
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "--message", "Snapshot", GIT_COMMITTER_DATE=time)
