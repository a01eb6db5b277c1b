"""The version of the code that is running."""

from functools import cache
from pathlib import Path

STAMP = ""
"""The version, in a wheel, an sdist or a deployed bundle. A checkout leaves it empty."""


@cache
def version() -> str:
    """A checkout asks git, since an editable install's metadata is stale after the next commit."""
    if STAMP:
        return STAMP
    import versioningit

    try:
        return versioningit.get_version(Path(__file__).parents[2])
    except versioningit.Error:  # The package's folder was copied out of its project.
        return "0.2+unknown"


def stamped_source() -> bytes:
    """Returns this file with the version written in, for a copy that has no git history."""
    return Path(__file__).read_bytes().replace(b'\nSTAMP = ""', f'\nSTAMP = "{version()}"'.encode())
