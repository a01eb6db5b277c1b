"""The files that go beside the weights, and which of them may be written there."""

import hashlib
import re
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ValidationError
from typer import Option

from speechkit.core.errors import ConflictError, SetupError
from speechkit.core.extras import STORE_PACKAGES
from speechkit.core.version import stamped_source
from speechkit.core.writer import reporting_write_errors, write_file
from speechkit.deploy.profile_writer import NewProfile, new_profile
from speechkit.models.checkpoints.files import CONFIG_FILES, read_config
from speechkit.models.checkpoints.gguf_files import are_only_ggufs
from speechkit.models.checkpoints.profile_file import PROFILE_FILE
from speechkit.models.vllm_asr.architectures import NAMES, NOT_IN_VLLM_019, architectures
from speechkit.voices.filesystem import backend_packages

PACKAGE = Path(__file__).parents[1]
WHEEL_FILES = PACKAGE / "deploy" / "files"
CARD = "README.md"
CARD_BESIDE = "README.speechkit.md"
MANIFEST = "speechkit-manifest.json"
ROOT_FILES = ("handler.py", "requirements.txt", CARD, CARD_BESIDE)

PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json", "tokens.txt")
"""The files that transformers 4, transformers 5 and sherpa-onnx save beside a recognizer."""

Extra = Literal["nemo", "s3", "gcs", "azure", "diarize"]
OPT_IN_PACKAGES = {"nemo": "nemo-toolkit", "diarize": "resemblyzer", **STORE_PACKAGES}


@dataclass(frozen=True)
class BundleOptions:
    """What the user gave. None means not given."""

    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace your files of the same names, but not README.md.")
    ] = False
    voice_store: Annotated[str | None, Option(help="The fsspec URL of stored voices.")] = None
    nemo: Annotated[bool | None, Option("--nemo/--no-nemo", help="Install NeMo.")] = None
    diarize: Annotated[
        bool | None, Option("--diarize/--no-diarize", help="Install the speaker encoder.")
    ] = None


class Manifest(BaseModel):
    """What a deploy wrote, so that the next can tell those files from the user's."""

    extras: list[Extra] = []
    files: dict[str, str] = {}

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / MANIFEST).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            raise SetupError(f"{MANIFEST} is damaged. Delete it, and deploy again.") from None


@dataclass(frozen=True)
class Contents:
    """What a repository or a folder holds: each path's blob id, and the last deploy's manifest."""

    blobs: Mapping[str, str]
    manifest: Manifest
    vllm_asr: str | None
    """The model's architecture, if it is one of vLLM's recognizers."""
    new_profile: NewProfile | None

    def is_ours(self, path: str) -> bool:
        return path in self.blobs and self.blobs[path] == self.manifest.files.get(path)

    def would_lose(self, path: str, content: bytes) -> bool:
        """Whether writing this would replace something of the user's."""
        blob = self.blobs.get(path)
        return blob not in (None, blob_id(content)) and not self.is_ours(path)

    @property
    def has_nemo_model(self) -> bool:
        return any(path.endswith(".nemo") and "/" not in path for path in self.blobs)

    @property
    def has_adapter(self) -> bool:
        return "adapter_config.json" in self.blobs and "config.json" not in self.blobs

    @property
    def has_recognizer(self) -> bool:
        has_processor = any(name in self.blobs for name in PROCESSOR_FILES)
        return self.has_nemo_model or has_processor or self.vllm_asr is not None


@dataclass
class Changes:
    write: dict[str, bytes] = field(default_factory=dict)
    delete: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.write or self.delete)

    def applied_to(self, blobs: Mapping[str, str]) -> dict[str, str]:
        kept = {path: blob for path, blob in blobs.items() if path not in self.delete}
        return kept | {path: blob_id(content) for path, content in self.write.items()}


def blob_id(content: bytes) -> str:
    """Git's hash of a file. The Hub lists these, so nothing is downloaded to compare."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def _choose_extras(contents: Contents, earlier: Manifest, options: BundleOptions) -> set[Extra]:
    """The opt-in requirements. What is not given stays as the earlier deploy had it."""
    given: dict[str, bool | None] = {"nemo": options.nemo, "diarize": options.diarize}
    if options.voice_store is not None:
        needed = backend_packages(options.voice_store)
        given |= {extra: package in needed for extra, package in STORE_PACKAGES.items()}
    kept = {*earlier.extras, *(["nemo"] if contents.has_nemo_model else [])}
    return {e for e in get_args(Extra) if (e in kept if given.get(e) is None else given[e])}


def bundle_files(extras: Set[Extra]) -> dict[str, bytes]:
    root = WHEEL_FILES if WHEEL_FILES.is_dir() else PACKAGE.parent
    if not (root / "model_card.md").is_file():
        raise SetupError("This copy of speechkit is a deployed one. Deploy from an installed one.")
    requirements = (root / "requirements.txt").read_bytes()
    for extra in extras:
        block = rb"(?m)^# %b==.*\n(# .*\n)*" % OPT_IN_PACKAGES[extra].encode()
        requirements = re.sub(block, lambda found: found[0].replace(b"# ", b""), requirements)
    files = {
        "handler.py": (root / "handler.py").read_bytes(),
        "requirements.txt": requirements,
        CARD: (root / "model_card.md").read_bytes(),
    }
    for file in sorted(PACKAGE.rglob("*")):
        path = file.relative_to(PACKAGE.parent)
        is_cache = any(part == "__pycache__" or part.startswith(".") for part in path.parts)
        if file.is_file() and not is_cache and not file.is_relative_to(WHEEL_FILES):
            files[path.as_posix()] = file.read_bytes()
    return files | {"speechkit/core/version.py": stamped_source()}


def plan_changes(contents: Contents, earlier: Manifest, options: BundleOptions) -> Changes:
    changes, extras = Changes(), _choose_extras(contents, earlier, options)
    files = bundle_files(extras)
    # A recognizer's or an adapter's languages are read from its README.md, so ours must not be it.
    if contents.has_recognizer or contents.has_adapter or contents.would_lose(CARD, files[CARD]):
        files[CARD_BESIDE] = files.pop(CARD)
        changes.notes.append(f"{CARD} is left to you; speechkit's model card is {CARD_BESIDE}.")
    if contents.vllm_asr in NOT_IN_VLLM_019:
        changes.notes.append(
            f"The default container's vLLM 0.19.1 cannot load {NAMES[contents.vllm_asr]}. "
            "Use speechkit's own image."
        )
    if are_only_ggufs([path for path in contents.blobs if "/" not in path]):
        changes.notes.append(
            "Its only weights are GGUFs, and an endpoint has no llama.cpp to run them. "
            "Deploy the checkpoint that they were converted from."
        )

    if theirs := [path for path, content in files.items() if contents.would_lose(path, content)]:
        names = ", ".join(theirs)
        if not options.overwrite:
            raise ConflictError(
                f"These files are yours, or were edited after the last deploy: {names}. "
                "Pass --overwrite to replace them."
            )
        changes.notes.append(f"--overwrite replaces your {names}.")

    for path in sorted(contents.manifest.files.keys() & contents.blobs.keys() - files.keys()):
        if not (path in ROOT_FILES or path.startswith("speechkit/")):
            continue  # Whatever a manifest says, the weights are never ours to delete.
        if contents.is_ours(path):
            changes.delete.append(path)
        elif path != CARD:
            changes.notes.append(f"{path} is no longer used. It stays, because it was edited.")

    manifest = Manifest(extras=sorted(extras), files={p: blob_id(c) for p, c in files.items()})
    files[MANIFEST] = manifest.model_dump_json(indent=1).encode() + b"\n"
    if profile := contents.new_profile:  # It is the user's to edit, so the manifest omits it.
        files = {PROFILE_FILE: profile.content} | files
        changes.notes.append(profile.note)
    changes.write = {p: c for p, c in files.items() if contents.blobs.get(p) != blob_id(c)}
    return changes


def read_folder(folder: Path) -> Contents:
    if folder.exists() and not folder.is_dir():
        raise SetupError(f"{folder} is not a folder.")
    if (folder / PACKAGE.name).resolve() == PACKAGE.resolve():
        raise SetupError(f"{folder} holds the speechkit that is being copied. Name another folder.")
    blobs = {file.name: "" for file in folder.glob("*")}  # Weights are too large to hash.
    for file in [*map(folder.joinpath, (*ROOT_FILES, MANIFEST)), *folder.glob("speechkit/**/*")]:
        if file.is_file():
            blobs[file.relative_to(folder).as_posix()] = blob_id(file.read_bytes())
    manifest = Manifest.read(folder)
    return Contents(blobs, manifest, find_vllm_asr(folder), new_profile(str(folder), folder))


def find_vllm_asr(folder: Path) -> str | None:
    with suppress(SetupError):  # The handler will say what is wrong with the config.
        names = architectures(*(read_config(folder, name) for name in CONFIG_FILES))
        return next((name for name in names if name in NAMES), None)
    return None


def write_folder(folder: Path, changes: Changes) -> None:
    for path in changes.delete:
        (folder / path).unlink()
    for path, content in changes.write.items():  # The manifest comes last.
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        with reporting_write_errors(file):
            # Writing through a link would change the Hub's cache.
            write_file(file, content, follows_link=False)
