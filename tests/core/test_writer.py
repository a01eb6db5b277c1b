import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from speechkit.core import writer
from speechkit.core.writer import TemporaryOutput, remove_dead_drafts, write_file

KILLED = """
import os, pathlib, sys
from speechkit.core.writer import TemporaryOutput
draft = TemporaryOutput(pathlib.Path(sys.argv[1]))
os._exit(0)
"""


def test_writers_of_one_file_never_mix_or_fail(tmp_path):
    path, versions = tmp_path / "a", [bytes([number]) * 100_000 for number in range(40)]

    def write_and_read(contents):
        remove_dead_drafts(path)
        write_file(path, contents)
        return path.read_bytes()

    with ThreadPoolExecutor(8) as pool:
        assert {*pool.map(write_and_read, versions)} <= {*versions}
    assert [*tmp_path.iterdir()] == [path]


def test_only_a_dead_process_s_draft_is_removed(tmp_path):
    path = tmp_path / "a[1].wav"
    subprocess.run([sys.executable, "-c", KILLED, path], check=True)
    (dead,) = tmp_path.iterdir()
    (mine := tmp_path / ".a[1].wav.mine.partial").write_text("Mine")
    with TemporaryOutput(path) as live:
        remove_dead_drafts(path)
        assert not dead.exists() and {*tmp_path.iterdir()} == {mine, live.path}


def test_a_draft_that_is_removed_before_it_is_locked_is_made_again(tmp_path, monkeypatch):
    path, lock = tmp_path / "a", writer._lock

    def late(file):
        monkeypatch.undo()
        remove_dead_drafts(path)
        return lock(file)

    monkeypatch.setattr(writer, "_lock", late)
    write_file(path, b"whole")
    assert path.read_bytes() == b"whole"


@pytest.mark.parametrize("name", ["a" * 255, "ọ" * 85])
def test_the_longest_name_can_be_written(name, tmp_path):
    write_file(tmp_path / name, b"whole")
    assert [*tmp_path.iterdir()] == [tmp_path / name]


def test_a_file_keeps_its_mode_unless_it_is_given_one(tmp_path):
    (path := tmp_path / "a").touch()
    path.chmod(0o664)
    write_file(path, b"shared")
    assert path.stat().st_mode & 0o777 == 0o664
    with TemporaryOutput(path, mode=0o600) as draft:
        assert draft.path.stat().st_mode & 0o777 == 0o600
        draft.commit()
    assert path.stat().st_mode & 0o777 == 0o600
