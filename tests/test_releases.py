"""A program that was written against a release keeps working."""

from pathlib import Path

import pytest

from tests.public_names import public_names

RELEASES = sorted((Path(__file__).parent / "data" / "releases").glob("*.txt"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda file: file.stem)
def test_every_released_name_argument_flag_and_route_is_still_there(release):
    released, current = release.read_text().splitlines(), set(public_names())
    assert len(released) > 100
    assert [fact for fact in released if fact not in current] == []
