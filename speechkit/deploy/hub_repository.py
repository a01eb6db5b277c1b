"""The bundle in a model repository on the Hub."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import RevisionNotFoundError

from speechkit.core.errors import NotFoundError, SetupError
from speechkit.deploy.bundle import MANIFEST, Changes, Contents, Manifest, find_vllm_asr
from speechkit.deploy.hub_client import hub_errors
from speechkit.deploy.profile_writer import new_profile
from speechkit.models.checkpoints.files import CONFIG_FILES
from speechkit.models.orpheus.identify import DESCRIBING_FILES


@dataclass(frozen=True)
class Revision(Contents):
    sha: str


@dataclass(frozen=True)
class Repository:
    api: HfApi
    name: str

    def read(self, revision: str | None = None) -> Revision:
        with hub_errors(f"read {self.name}", if_refused="The token needs read access to it."):
            self.api.auth_check(self.name)  # A gated repository lists its files to anyone.
            try:
                info = self.api.model_info(self.name, revision=revision, files_metadata=True)
            except RevisionNotFoundError:
                raise NotFoundError(f"{self.name} has no revision {revision}.") from None
            blobs = {file.rfilename: file.blob_id or "" for file in info.siblings or ()}
            with TemporaryDirectory() as files:
                for name in blobs.keys() & {MANIFEST, *CONFIG_FILES, *DESCRIBING_FILES}:
                    self.api.hf_hub_download(self.name, name, revision=info.sha, local_dir=files)
                manifest = Manifest.read(Path(files))
                about = find_vllm_asr(Path(files)), new_profile(self.name, Path(files))
        return Revision(blobs, manifest, *about, str(info.sha))

    def commit(self, parent: str, changes: Changes, pull_request: bool) -> tuple[str, str]:
        """The new commit's sha, and the page that shows it."""
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationDelete(path) for path in changes.delete),
            *(CommitOperationAdd(path, content) for path, content in changes.write.items()),
        ]
        advice = "The token needs write access to it. If it is not yours, deploy a copy of it."
        with hub_errors(f"write to {self.name}", if_refused=advice):
            commit = self.api.create_commit(
                self.name,
                operations,
                commit_message="Deploy the speechkit handler",
                create_pr=pull_request,
                parent_commit=parent,  # What may be overwritten was decided on this commit.
            )
        # The client passes over files that the repository ignores, without an error.
        if lost := sorted(changes.write.keys() - self.read(commit.oid).blobs.keys()):
            raise SetupError(f"The Hub left out {', '.join(lost)}. See {self.name}'s .gitignore.")
        return commit.oid, commit.pr_url or commit.commit_url
