"""The voice store's files, in a folder or on any fsspec backend.

In a folder and on S3, exactly one of two writers of a name wins. Any other fsspec backend is as
safe as its `pipe_file(mode="create")`.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from speechkit.core.errors import SpeechKitError, StoreError
from speechkit.core.extras import STORE_PACKAGES, install_advice
from speechkit.core.writer import TemporaryOutput, write_file

BACKEND_PACKAGES = {
    **dict.fromkeys(("s3", "s3a"), "s3fs"),
    **dict.fromkeys(("gs", "gcs"), "gcsfs"),
    **dict.fromkeys(("az", "abfs", "abfss"), "adlfs"),
}

LOST_RACE_CODES = ("PreconditionFailed", "ConditionalRequestConflict")
"""S3's codes for a write that came second and for one that overlapped another."""

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700

_FILE_NAME = re.compile(r"([0-9a-f]{32})\.tar")
_FOLDERS = ("", "consents/", "owners/*/", "owners/*/consents/")


def backend_packages(url: str) -> set[str]:
    """What a store in one of the large clouds needs beside fsspec, which chains URLs by `::`."""
    protocols = (link.partition("://")[0] for link in url.split("::") if "://" in link)
    return {BACKEND_PACKAGES[protocol] for protocol in protocols if protocol in BACKEND_PACKAGES}


class VoiceFiles:
    """One folder's files by key. Every failure of the backend leaves here as a StoreError."""

    def __init__(self, url: str) -> None:
        self._open = cache(partial(_open_backend, url))
        # S3 says so itself, and a role may be allowed its prefix without the bucket.
        self._unchecked_buckets = backend_packages(url) - {"s3fs"}
        self._folder = ""

    def within(self, folder: str) -> "VoiceFiles":
        inner = copy(self)
        inner._folder = f"{self._folder}/{folder}"
        return inner

    def sizes(self) -> dict[str, int]:
        """Each file's bytes, by its key."""
        with _backend_errors("list"):
            filesystem, root = self._locate()
            filesystem.invalidate_cache()
            try:
                entries = filesystem.ls(root, detail=True)
            except FileNotFoundError as error:
                self._require_bucket(error)
                return {}
        names = (_FILE_NAME.fullmatch(entry["name"].rpartition("/")[2]) for entry in entries)
        return {name[1]: entry["size"] for name, entry in zip(names, entries, strict=True) if name}

    def read(self, key: str, limit: int | None = None) -> bytes | None:
        """The file's bytes, or None if there is no such file. A folder of its name is none."""
        with _backend_errors("read"):
            filesystem, path = self._locate(key)
            try:
                return bytes(filesystem.cat_file(path, start=0 if limit else None, end=limit))
            except FileNotFoundError as error:
                self._require_bucket(error)
                return None
            except OSError:
                if filesystem.isdir(path):
                    return None
                if limit and filesystem.size(path) == 0:  # S3 refuses a range of an empty object.
                    return b""
                raise

    def add(self, key: str, data: bytes) -> bool:
        """Write the whole file or nothing. False if there is one already."""
        with _backend_errors("write to"):
            filesystem, path = self._locate(key)
            is_local = filesystem.protocol[0] == "file"
            if is_local:
                self._make_folder()
                if Path(path).is_dir():
                    raise StoreError(f"The voice store has a folder named {key}.tar in the way.")
            try:
                if is_local:
                    _add_local_file(Path(path), data)
                else:
                    filesystem.pipe_file(path, data, mode="create")
            except Exception as error:
                # The winner's file may not be there yet, or no longer, so its absence says nothing.
                has_lost = isinstance(error, FileExistsError) or _code(error) in LOST_RACE_CODES
                if has_lost or filesystem.exists(path):
                    return False
                raise
        return True

    def replace(self, key: str, data: bytes) -> None:
        with _backend_errors("write to"):
            filesystem, path = self._locate(key)
            if filesystem.protocol[0] == "file":
                write_file(Path(path), data, mode=PRIVATE_FILE, follows_link=False)
            else:
                filesystem.pipe_file(path, data)

    def remove(self, key: str) -> None:
        with _backend_errors("delete from"), suppress(FileNotFoundError):
            filesystem, path = self._locate(key)
            filesystem.rm_file(path)

    def _make_folder(self) -> None:
        """A folder that is there already may have other uses, so its mode stays."""
        folder = Path(self._open()[1])
        folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        for name in self._folder.split("/")[1:]:
            (folder := folder / name).mkdir(PRIVATE_FOLDER, exist_ok=True)

    def _require_bucket(self, error: FileNotFoundError) -> None:
        """Backends report a missing bucket as they do a missing file."""
        filesystem, root = self._open()
        if self._unchecked_buckets and filesystem.exists(root.lstrip("/").partition("/")[0]):
            self._unchecked_buckets.clear()
        elif self._unchecked_buckets or _code(error) == "NoSuchBucket":
            raise StoreError(
                "The voice store's bucket does not exist (NoSuchBucket). "
                "Check SPEECHKIT_VOICE_STORE."
            )

    def _locate(self, key: str | None = None) -> tuple[Any, str]:
        """The file system, and the path of the key's file or of the folder."""
        filesystem, root = self._open()
        folder = root.rstrip("/") + self._folder
        return filesystem, folder if key is None else f"{folder}/{key}.tar"


def _open_backend(url: str) -> tuple[Any, str]:
    import fsspec

    url = url if "://" in url else Path(url).expanduser().absolute().as_posix()
    try:
        filesystem, root = fsspec.url_to_fs(url, use_listings_cache=False, skip_instance_cache=True)
    except (ImportError, ValueError) as error:
        packages, protocol = sorted(backend_packages(url)), url.partition("://")[0]
        # fsspec learns of abfss only from adlfs, so without that it raises a ValueError.
        if isinstance(error, ImportError) or not all(map(find_spec, packages)):
            package = " and ".join(packages) or "its fsspec backend"
            advice = [install_advice(e) for e, p in STORE_PACKAGES.items() if p in packages]
            need = f"To keep voices at {protocol}://, install {package}."
            raise StoreError(" ".join([need, *advice])) from None
        if packages:
            raise StoreError(
                f"{packages[0]} refused the voice store's URL, or found no account or "
                "credentials for it in the environment."
            ) from None
        raise StoreError("The voice store's URL is not one that fsspec knows.") from None
    if filesystem.protocol[0] == "file":
        _make_private(Path(root))
    return filesystem, root


def _make_private(root: Path) -> None:
    """Releases up to 26f1c24 left the recordings readable by every user of the machine."""
    for file in (file for folder in _FOLDERS for file in root.glob(f"{folder}*.tar")):
        with suppress(OSError):  # It may be another user's, or on a read-only disk.
            if _FILE_NAME.fullmatch(file.name) and file.is_file() and file.stat().st_mode & 0o077:
                file.chmod(PRIVATE_FILE)


def _add_local_file(path: Path, data: bytes) -> None:
    with TemporaryOutput(path, mode=PRIVATE_FILE, follows_link=False) as draft:
        draft.file.write(data)
        draft.flush()
        try:
            os.link(draft.path, path)
        except FileExistsError:
            raise
        except OSError:  # Some mounts have no hard links.
            from filelock import FileLock

            with FileLock(path.with_name(".lock"), timeout=30):
                if path.exists():
                    raise FileExistsError from None
                draft.commit()


def _code(error: Exception) -> str | None:
    """S3's own name for the fault."""
    response = getattr(error.__cause__ or error, "response", None)
    return response.get("Error", {}).get("Code") if isinstance(response, dict) else None


@contextmanager
def _backend_errors(action: str) -> Iterator[None]:
    try:
        yield
    except SpeechKitError:
        raise
    except Exception as error:
        # The backend's own words may quote a URL or a key, so only its codes are passed on.
        causes = [type(error).__name__]
        if code := _code(error):
            causes.append(code)
        elif isinstance(error, OSError) and isinstance(error.errno, int):
            causes.append(os.strerror(error.errno))
        raise StoreError(f"Could not {action} the voice store ({': '.join(causes)}).") from None
