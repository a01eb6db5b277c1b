"""The one way to write a file: under a name of its own, and renamed only when it is whole."""

import errno
import glob
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from speechkit.core.errors import InvalidRequestError

if sys.platform != "win32":
    import fcntl

_TOKEN_BYTES = 8
_NAME_CHARACTERS = 50
"""Of the target's, in a draft's name. That may have 255 bytes, and a character takes up to 4."""
# /dev/stdout and its like may lead to a regular file that the shell holds open.
_DEVICE_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


class Draft:
    """A hidden file beside its target. Closing it deletes it, unless it was committed.

    Every method may raise an OSError.
    """

    def __init__(self, target: Path, *, mode: int | None = None, follows_link: bool = True) -> None:
        """Without a `mode`, it has the mode and the owner of the file that it replaces.

        A link stays, and its file is replaced. Without `follows_link`, the link itself is.
        """
        self.target = Path(os.path.realpath(target)) if follows_link else target
        self.path = self.target.with_name(_draft_name(self.target, secrets.token_hex(_TOKEN_BYTES)))
        old = _replaced(self.target)
        if mode is None and old:
            mode = stat.S_IMODE(old.st_mode)

        def create(path: str, flags: int) -> int:
            return os.open(path, flags, 0o666 if mode is None else 0o600)

        with ExitStack() as stack:
            self.file: BinaryIO = stack.enter_context(open(self.path, "x+b", opener=create))
            stack.callback(self.path.unlink, missing_ok=True)
            stack.callback(self.file.close)  # Windows deletes no open file.
            # Some file systems have no locks, owners or modes.
            if sys.platform != "win32":
                stack.callback(os.close, holder := os.dup(self.file.fileno()))
                with suppress(OSError):
                    fcntl.flock(holder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if old:
                    with suppress(OSError):
                        os.fchown(holder, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            if mode is not None:
                with suppress(OSError):
                    self.path.chmod(mode)
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def commit(self, name: Path | None = None) -> None:
        """Gives it the target's name, or another in the same folder."""
        with self.file:
            self.file.flush()
            os.fsync(self.file.fileno())
        self.path.replace(name or self.target)

    def close(self) -> None:
        with suppress(OSError):  # The error that brought us here is the one to report.
            self._cleanup.close()


def write_file(
    path: Path, contents: bytes, *, mode: int | None = None, follows_link: bool = True
) -> None:
    """See `Draft`. A device or a pipe is written to directly."""
    if follows_link and is_device(path):
        with open_device(path) as device:
            device.write(contents)
        return
    with Draft(path, mode=mode, follows_link=follows_link) as draft:
        draft.file.write(contents)
        draft.commit()


def is_device(path: Path) -> bool:
    """Or a pipe."""
    if not path.exists() or path.is_dir():
        return False
    return not path.is_file() or path.parent in _DEVICE_FOLDERS


def open_device(path: Path) -> BinaryIO:
    return path.open("ab")  # With `>> log`, to truncate /dev/stdout would empty the log.


def remove_dead_drafts(target: Path) -> None:
    """Those that a killed process left. A live one holds a lock on its own."""
    target = Path(os.path.realpath(target))
    pattern = glob.escape(_draft_name(target, "\0")).replace("\0", "[0-9a-f]" * 2 * _TOKEN_BYTES)
    for path in target.parent.glob(pattern):
        with suppress(OSError):
            if path.stat().st_size:  # An empty one may be about to be locked.
                if sys.platform != "win32":
                    with path.open("r+b") as file:
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()


@contextmanager
def reporting_write_errors(name: Path | str, *others: type[Exception]) -> Iterator[None]:
    """`others` are a library's own errors."""
    caught: tuple[type[Exception], ...] = (OSError, *others)
    try:
        yield
    except caught as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidRequestError(f"Could not write {name}: {cause}.") from error


def _draft_name(target: Path, token: str) -> str:
    return f".{target.name[:_NAME_CHARACTERS]}.{token}.partial"


def _replaced(target: Path) -> os.stat_result | None:
    """A rename would go through where writing is not allowed, so that is refused here."""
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
