"""The Hub's and Inference Endpoints' APIs, as far as a deploy uses them, on loopback."""

import base64
import hashlib
import json
import re
import socket
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants, file_download, hf_api

from tests.helpers import answering

TOKEN = "hf_mock"
WEIGHTS = {"config.json": b"{}", "model.safetensors": b"weights"}
EPOCH = 1_767_225_600
PRICES = {"t4": 0.5, "l4": 0.8, "a10g": 1, "l40s": 1.8, "a100": 2.5, "h200": 5, "z9": 7}
REGIONS = {"us": ("aws", "us-east-1"), "eu": ("aws", "eu-west-1")}


def git_hash(content):
    return hashlib.sha1(f"blob {len(content)}".encode() + b"\0" + content).hexdigest()


class RefusalError(Exception):
    def __init__(self, status, message, code=""):
        self.reply = status, {"error": message}, {"X-Error-Code": code}


class MockHub:
    def __init__(self, url):
        self.url = url
        self.trees = {}  # By commit.
        self.heads = {}  # By repository.
        self.pull_requests = []
        self.endpoints = {}
        self.states = []  # What an endpoint goes through after a change; then it runs.
        self.resting_state = "running"  # What a deploy finds.
        self.health = []  # Its health route's first answers.
        self.old_answers = 0  # How often the old replica still answers after an update.
        self.updates = 0
        self.prices = dict(PRICES)
        self.statuses = {}  # By GPU and continent, where it is not available.
        self.quotas = {}  # By GPU: the limit, and how many are used.
        self.ignored = set()
        self.refusals = {}  # By a route's name.
        self.calls = []

    def push(self, repository, files):
        self.heads[repository] = self.add_tree(self.main(repository) | files)

    def add_tree(self, files):
        sha = f"{len(self.trees) + 1:x}".rjust(40, "a")
        self.trees[sha] = files
        return sha

    def main(self, repository):
        return self.trees.get(self.heads.get(repository), {})

    @property
    def changes(self):
        return [name for name in self.calls if name in ("commit", "create", "update", "resume")]

    def answer(self, method, target, token, body):
        repository = r"(\w+/[\w.-]+)"
        routes = {
            "whoami": "GET /api/whoami-v2",
            "validate": "POST /api/validate-yaml",
            "auth_check": f"GET /api/models/{repository}/auth-check",
            "info": rf"GET /api/models/{repository}(?:/revision/(\w+))?",
            "tree": rf"GET /api/models/{repository}/tree/(\w+)",
            "preupload": f"POST /api/models/{repository}/preupload/main",
            "commit": f"POST /api/models/{repository}/commit/main",
            "download": rf"(?:GET|HEAD) /{repository}/resolve/(\w+)/(.+)",
            "create": r"POST /v2/endpoint/(\w+)",
            "get": f"GET /v2/endpoint/{repository}",
            "update": f"PUT /v2/endpoint/{repository}",
            "resume": f"POST /v2/endpoint/{repository}/resume",
            "by_continent": r"GET /v2/compute/\w+",
            "by_cloud": r"GET /v2/provider/\w+",
            "probe": "GET /live/health",
            "models": "GET /live/v1/models",
        }
        url = urlsplit(target)
        self.body, self.query = body, url.query
        try:
            if token != f"Bearer {TOKEN}":
                raise RefusalError(401, "Invalid credentials")
            for name, pattern in routes.items():
                if match := re.fullmatch(pattern, f"{method} {unquote(url.path)}"):
                    if name in self.refusals:
                        raise RefusalError(*self.refusals[name])
                    self.calls.append(name)
                    reply = getattr(self, name)(*match.groups())
                    return reply if isinstance(reply, tuple) else (200, reply, {})
            raise RefusalError(404, "No such route")
        except RefusalError as refusal:
            return refusal.reply

    def whoami(self):
        return {"type": "user", "name": "ada"}

    def validate(self):
        return {}

    def auth_check(self, repository):
        if repository not in self.heads:
            raise RefusalError(404, "Repository not found", "RepoNotFound")
        return {}

    def info(self, repository, revision):
        sha = self.heads[repository] if revision in (None, "main") else revision
        if sha not in self.trees:
            raise RefusalError(404, "Invalid rev id", "RevisionNotFound")
        files = [{"rfilename": p, "blobId": git_hash(c)} for p, c in self.trees[sha].items()]
        return {"id": repository, "sha": sha, "siblings": files}

    def tree(self, repository, sha):
        files = self.trees[sha].items()
        return [{"type": "file", "path": p, "size": len(c), "oid": git_hash(c)} for p, c in files]

    def download(self, repository, sha, path):
        content = self.trees[sha := self.heads[repository] if sha == "main" else sha][path]
        return 200, content, {"ETag": f'"{git_hash(content)}"', "X-Repo-Commit": sha}

    def preupload(self, repository):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        return {
            "files": [
                {"path": p, "uploadMode": "regular", "shouldIgnore": p in self.ignored}
                for p in paths
            ]
        }

    def commit(self, repository):
        header, *operations = map(json.loads, self.body.splitlines())
        if header["value"]["parentCommit"] != self.heads[repository]:
            raise RefusalError(412, "A commit has happened since")
        files = dict(self.main(repository))
        for operation in operations:
            path = operation["value"]["path"]
            if operation["key"] == "deletedFile":
                del files[path]
            else:
                files[path] = base64.b64decode(operation["value"]["content"])
        sha = self.add_tree(files)
        reply = {"commitOid": sha, "commitUrl": f"{self.url}/{repository}/commit/{sha}"}
        if "create_pr=1" in self.query:
            self.pull_requests.append(sha)
            reply["pullRequestUrl"] = (
                f"{self.url}/{repository}/discussions/{len(self.pull_requests)}"
            )
        else:
            self.heads[repository] = sha
        return reply

    def compute(self, gpu):
        limit, used = self.quotas.get(gpu, (8, 0))
        return {
            "accelerator": "gpu",
            "architecture": f"Nvidia {gpu.upper()}",
            "instanceType": f"nvidia-{gpu}",
            "instanceSize": "x1",
            "numAccelerators": 1,
            "pricePerHour": self.prices[gpu],
            "quota": {"maxAccelerators": limit, "usedAccelerators": used},
        }

    def status(self, gpu, continent):
        return self.statuses.get((gpu, continent), "available")

    def by_continent(self):
        def listed(gpu):
            regions = [{"geoRegionName": c, "computeStatus": self.status(gpu, c)} for c in REGIONS]
            rest = {"geoRegions": regions, "deprecated": False, "reserved": False}
            return self.compute(gpu) | rest

        return {"computes": [listed(gpu) for gpu in self.prices]}

    def by_cloud(self):
        def listed(continent):
            computes = [
                self.compute(g) | {"status": self.status(g, continent)} for g in self.prices
            ]
            return {"name": REGIONS[continent][1], "status": "available", "computes": computes}

        regions = [listed(continent) for continent in REGIONS]
        return {"vendors": [{"name": "aws", "status": "available", "regions": regions}]}

    def create(self, namespace):
        endpoint = json.loads(self.body)
        self.endpoints[key := f"{namespace}/{endpoint['name']}"] = endpoint
        return self.describe(key, "pending")

    def get(self, key):
        if key not in self.endpoints:
            raise RefusalError(404, "Endpoint not found")
        is_waiting = self.calls[-2] in ("create", "update", "resume", "get", "probe", "models")
        state = self.states.pop(0) if self.states and is_waiting else self.resting_state
        if state == "outage":
            raise RefusalError(502, "Bad gateway")
        return self.describe(key, state)

    def update(self, key):
        endpoint, change = self.endpoints[key], json.loads(self.body)
        self.updates += 1
        self.resting_state = "running"
        endpoint["model"].update(change.get("model", {}))  # It replaces `env` and `secrets` whole.
        endpoint["compute"]["scaling"].update(change["compute"].pop("scaling", {}))
        endpoint["compute"].update(change["compute"])
        return self.describe(key, "updating")

    def resume(self, key):
        del self.endpoints[key]["paused"]
        return self.describe(key, "pending")

    def probe(self):
        return self.health.pop(0) if self.health else 200, {}, {}

    def models(self):
        """The time is when the replica started. Each update is an hour after the last."""
        is_old, self.old_answers = self.old_answers > 0, max(0, self.old_answers - 1)
        return {"data": [{"created": EPOCH + 3600 * (self.updates - is_old) + 300}]}

    def describe(self, key, state):
        endpoint = self.endpoints[key]
        secrets = dict.fromkeys(endpoint["model"].get("secrets", {}))
        updated_at = datetime.fromtimestamp(EPOCH + 3600 * self.updates, UTC)
        status = {
            "state": "paused" if "paused" in endpoint else state,
            "url": None if state == "pending" else f"{self.url}/live",
            "errorMessage": "CUDA out of memory" if "failed" in state.lower() else None,
            "createdAt": "2026-01-01T00:00:00.000Z",
            "updatedAt": f"{updated_at:%Y-%m-%dT%H:%M:%S}.000Z",
        }
        model = endpoint["model"] | {"secrets": secrets}
        return endpoint | {"model": model, "status": status, "healthRoute": "/health"}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization")
        status, reply, headers = self.server.hub.answer(self.command, self.path, token, body)
        if not isinstance(reply, bytes):
            reply, headers = (
                json.dumps(reply).encode(),
                headers | {"Content-Type": "application/json"},
            )
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(reply)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply)

    do_GET = do_HEAD = do_POST = do_PUT = answer  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def mock_hub(monkeypatch, folder):
    """Points the real client at a mock. Any other address is refused, and fails the test."""
    with answering(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        hub = server.hub = MockHub(f"http://127.0.0.1:{server.server_port}")
        strays = allow_only(server.server_address, monkeypatch)
        for name, value in {
            "ENDPOINT": hub.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
            "INFERENCE_ENDPOINTS_ENDPOINT": f"{hub.url}/v2",
            "HF_TOKEN_PATH": str(folder / "no-token"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        template = "HUGGINGFACE_CO_URL_TEMPLATE"  # Version 0.36 keeps a copy of it.
        monkeypatch.setattr(file_download, template, getattr(constants, template), raising=False)
        monkeypatch.setattr(hf_api.api, "endpoint", hub.url)  # The client behind `model_info`.
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.delenv("HUGGING_FACE_HUB_TOKEN", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield hub
    assert not strays


def allow_only(address, monkeypatch):
    """Returns the list that other addresses go into, unresolved and unconnected."""
    strays = []
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def admit(target):
        if target != address:
            strays.append(target)
            pytest.fail(f"{target} is not the mock")  # The client would retry an OSError.

    def guarded_resolve(host, port, *arguments, **options):
        admit((host, port))
        return resolve(host, port, *arguments, **options)

    def guarded_connect(self, target):
        admit(target)
        return connect(self, target)

    monkeypatch.setattr(socket, "getaddrinfo", guarded_resolve)
    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    return strays
