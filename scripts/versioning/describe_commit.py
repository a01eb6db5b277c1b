"""Tells versioningit which commit a copy of the source is. pyproject.toml formats the version.

versioningit's own methods need a tag to read an archive, and they take the commit of any repository
that the copy lies in.
"""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from versioningit import NotVCSError, VCSDescription
from versioningit.git import describe_git


def describe(*, project_dir: str | Path, params: dict[str, Any]) -> VCSDescription:
    """Returns the commit's hash and time, and how many of its ancestors the copy holds."""
    root, series = Path(project_dir), params["series"]
    if (root / ".git").exists():
        # A tag would restart the count, and only some copies would have it.
        clone = describe_git(project_dir=root, params={"default-tag": series, "exclude": ["*"]})
        return replace(clone, state="dirty" if "dirty" in clone.state else "distance")
    archival = root / ".git_archival.txt"
    if not archival.is_file() or "$Format" in (line := archival.read_text()):
        raise NotVCSError(f"{root} is neither a git clone nor an archive, so it has no version.")
    revision, seconds = line.split()
    time = datetime.fromtimestamp(int(seconds), UTC)
    fields = {"revision": revision, "committer_date": time, "distance": 0}
    return VCSDescription(tag=series, state="distance", branch=None, fields=fields)
