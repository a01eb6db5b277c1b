"""The bundle in a local folder."""

from pathlib import Path

from speechkit.core.errors import SetupError
from speechkit.deploy.bundle import MANIFEST, ROOT_FILES, Changes, Contents, Manifest, blob_id


def read_folder(folder: Path) -> Contents:
    if folder.exists() and not folder.is_dir():
        raise SetupError(f"{folder} is not a folder.")
    blobs = {file.name: "" for file in folder.glob("*")}  # Weights are too large to hash.
    for file in [*map(folder.joinpath, (*ROOT_FILES, MANIFEST)), *folder.glob("speechkit/**/*")]:
        if file.is_file():
            blobs[file.relative_to(folder).as_posix()] = blob_id(file.read_bytes())
    manifest = Manifest.parse((folder / MANIFEST).read_bytes()) if MANIFEST in blobs else Manifest()
    return Contents(blobs, manifest)


def write_folder(folder: Path, changes: Changes) -> None:
    for path in changes.delete:
        (folder / path).unlink()
    for path, content in changes.write.items():  # The manifest comes last.
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        # It may be a link into the Hub's cache, which must not change.
        file.unlink(missing_ok=True)
        file.write_bytes(content)
