"""The one way to write a file: under a name of its own, and renamed only when it is whole."""

import errno
import glob
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

from speechkit.core.errors import InvalidRequestError

if sys.platform != "win32":
    import fcntl

_TOKEN_BYTES = 8
_NAME_CHARACTERS = 50
"""How much of the target's name a draft's keeps. A name has 255 bytes, and a character up to 4."""
# /dev/stdout and its like may lead to a regular file that the shell holds open.
_DEVICE_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


class TemporaryOutput:
    """A hidden file beside its target. Closing it deletes it, unless it was committed.

    Every method may raise an OSError.
    """

    def __init__(self, target: Path, *, mode: int | None = None, follows_link: bool = True) -> None:
        """Without a `mode`, it has the mode and the owner of the file that it replaces.

        A link stays, and its file is replaced. Without `follows_link`, the link itself is.
        """
        self.target = Path(os.path.realpath(target)) if follows_link else target
        old = _replaced(self.target)
        if mode is None and old:
            mode = stat.S_IMODE(old.st_mode)
        self.path, self.file = _new_draft(self.target, 0o666 if mode is None else 0o600)
        with ExitStack() as stack:
            stack.callback(self.path.unlink, missing_ok=True)
            stack.callback(self.file.close)  # Windows deletes no open file.
            if sys.platform != "win32":
                # This keeps the lock from the file's closing until its renaming.
                stack.callback(os.close, holder := os.dup(self.file.fileno()))
                if old:
                    with suppress(OSError):  # Some file systems have no owners or modes.
                        os.fchown(holder, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            if mode is not None:
                with suppress(OSError):
                    self.path.chmod(mode)
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def flush(self) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())

    def commit(self, name: Path | None = None) -> None:
        """Gives it the target's name, or another in the same folder."""
        with self.file:
            self.flush()
        self.path.replace(name or self.target)

    def close(self) -> None:
        with suppress(OSError):  # The error that brought us here is the one to report.
            self._cleanup.close()


def write_file(
    path: Path, contents: bytes, *, mode: int | None = None, follows_link: bool = True
) -> None:
    """Write a whole file through a `TemporaryOutput`, or directly to a device or a pipe."""
    if follows_link and is_device(path):
        with open_device(path) as device:
            device.write(contents)
        return
    with TemporaryOutput(path, mode=mode, follows_link=follows_link) as draft:
        draft.file.write(contents)
        draft.commit()


def is_device(path: Path) -> bool:
    """Whether the path is a device or a pipe, which cannot be replaced by renaming."""
    if not path.exists() or path.is_dir():
        return False
    return not path.is_file() or path.parent in _DEVICE_FOLDERS


def open_device(path: Path) -> BinaryIO:
    return path.open("ab")  # With `>> log`, to truncate /dev/stdout would empty the log.


def remove_dead_drafts(target: Path) -> None:
    """Delete the target's drafts that a killed process left. A live one keeps its own locked."""
    target = Path(os.path.realpath(target))
    pattern = glob.escape(_draft_name(target, "\0")).replace("\0", "[0-9a-f]" * 2 * _TOKEN_BYTES)
    for path in target.parent.glob(pattern):
        with suppress(OSError), ExitStack() as stack:
            if sys.platform != "win32":
                fcntl.flock(stack.enter_context(path.open("r+b")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()


@contextmanager
def reporting_write_errors(name: Path | str, *others: type[Exception]) -> Iterator[None]:
    """Turn an OSError, or one of a library's `others`, into an error that names the file."""
    caught: tuple[type[Exception], ...] = (OSError, *others)
    try:
        yield
    except caught as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidRequestError(f"Could not write {name}: {cause}.") from error


def _new_draft(target: Path, mode: int) -> tuple[Path, BinaryIO]:
    """Make a locked draft, anew if another run takes it for a dead one before it is locked."""
    while True:
        path = target.with_name(_draft_name(target, secrets.token_hex(_TOKEN_BYTES)))
        file = open(path, "x+b", opener=partial(os.open, mode=mode))  # noqa: SIM115
        if _lock(file) and path.exists():
            return path, file
        file.close()


def _lock(file: BinaryIO) -> bool:
    """Lock the file, if its file system has locks. False if another process holds the lock."""
    try:
        if sys.platform != "win32":
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


def _draft_name(target: Path, token: str) -> str:
    return f".{target.name[:_NAME_CHARACTERS]}.{token}.partial"


def _replaced(target: Path) -> os.stat_result | None:
    """The status of the file to replace. A read-only one is refused, as a rename would not be."""
    try:
        status = target.lstat()
    except FileNotFoundError:
        return None
    if stat.S_ISLNK(status.st_mode):
        return None
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is a folder" if target.is_dir() else "it is not a file")
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    return status
