import socket
import tempfile
from dataclasses import dataclass
from functools import partialmethod
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
import ray
import requests
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from ray import serve
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from speechkit.core.errors import EngineError, SetupError
from speechkit.deploy.ray import REPLICA_HEADER, Replica, build
from tests.helpers import REFERENCE, eventually, is_alive, prose

pytestmark = pytest.mark.slow

LOOPBACK = "127.0.0.1"
KEY = "a-key-for-no-log"
SHORT = {"input": "Hi there", "temperature": 0, "response_format": "pcm"}


@dataclass
class Cluster:
    url: str
    folder: Path

    def ask(self, path, method="GET", **options):
        headers = {"authorization": f"Bearer {KEY}", "x-request-id": "ours"}
        return requests.request(method, self.url + path, headers=headers, **options)

    def speak(self, stream=False, **fields):
        return self.ask("/v1/audio/speech", "POST", json=SHORT | fields, stream=stream)

    def metric(self, replica, name):
        text = served_by(replica, lambda: self.ask("/metrics")).text
        samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
        return sum(sample.value for sample in samples if sample.name == name)

    def replicas(self):
        """The process of each running replica, by its id."""
        details = serve.context._get_global_client().get_serve_details()
        found = details["applications"]["default"]["deployments"]["speechkit"]["replicas"]
        return {r["replica_id"]: psutil.Process(r["pid"]) for r in found if r["state"] == "RUNNING"}


def served_by(replica, request):
    """Repeats a request until Ray routes it to this replica. None may fail on the way."""
    for _ in range(500):
        reply = request()
        assert reply.status_code == 200, reply.text
        if reply.headers[REPLICA_HEADER] == replica:
            return reply
    pytest.fail(f"Nothing reached {replica}.")


@pytest.fixture(scope="module")
def settings(orpheus_settings):
    return orpheus_settings | {"tts_engine": "transformers", "asr_engine": "none"}


@pytest.fixture(scope="module")
def local_ray():
    """Ray on loopback only, which its options alone do not give. Yields its folder."""

    def bind_replicas_to_loopback():
        from ray.serve._private import replica

        bind = replica.add_port_to_grpc_server  # Always called with every interface.
        replica.add_port_to_grpc_server = lambda server, _: bind(server, "127.0.0.1:0")

    # Not pytest's folder, which is too long a path for Ray's Unix sockets.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        # Otherwise Ray replaces 127.0.0.1 with the address it finds by aiming a socket at 8.8.8.8.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        # This process asks the clouds' metadata addresses, even with no dashboard or usage stats.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        # The node autoscaler, which has a fixed port and nothing to do here.
        patch.setattr("ray._private.node.Node.start_monitor", lambda _: None)
        parameters = ray._private.parameter.RayParams
        with_free_port = partialmethod(parameters.__init__, dashboard_agent_listen_port=0)
        patch.setattr(parameters, "__init__", with_free_port)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        try:
            ray.init(
                address="local",
                num_cpus=2,
                num_gpus=0,
                resources={"TPU": 0},  # A TPU's details come from a metadata address too.
                include_dashboard=False,
                object_store_memory=80 * 2**20,
                runtime_env={"worker_process_setup_hook": bind_replicas_to_loopback},
                _node_ip_address=LOOPBACK,
                _temp_dir=folder,
            )
            yield Path(folder)
        finally:
            ray.shutdown()


@pytest.fixture(scope="module")
def cluster(local_ray, settings, tmp_path_factory):
    arguments = {"gpus": "0", "cpus": "1", "min_replicas": "2", "max_replicas": "2"}
    arguments |= settings | {"model": settings["tts_model"], "tts_model": None}
    with pytest.MonkeyPatch.context() as patch:  # Ray has started, so only the builder has these.
        patch.setenv("SPEECHKIT_API_KEY", KEY)
        patch.setenv("SPEECHKIT_VOICE_STORE", str(tmp_path_factory.mktemp("shared")))
        application = build(arguments)
    # Bound without listening, so that the proxy can share the port and no one else is given it.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind((LOOPBACK, 0))
        port = reserved.getsockname()[1]
        serve.start(http_options={"host": LOOPBACK, "port": port})
    try:
        serve.run(application)
        yield Cluster(f"http://{LOOPBACK}:{port}", local_ray)
    finally:
        serve.shutdown()


@pytest.mark.full
def test_every_replica_is_warm_and_on_loopback(cluster):
    replicas = cluster.replicas()
    assert len(replicas) == 2
    for replica, process in replicas.items():
        served_by(replica, lambda: cluster.ask("/health"))
        hosts = {c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN}
        assert {host.removeprefix("::ffff:") for host in hosts} == {LOOPBACK}


@pytest.mark.full
def test_audio_streams_and_a_hang_up_stops_it(cluster):
    finished = "speechkit_real_time_factor_count"  # It grows just before a reply's last chunk.
    before = {replica: cluster.metric(replica, finished) for replica in cluster.replicas()}
    with cluster.speak(input=prose(2000), stream=True) as reply:
        assert reply.status_code == 200
        assert next(reply.iter_content(None))
    replica = reply.headers[REPLICA_HEADER]
    eventually(lambda: cluster.metric(replica, "speechkit_queue_requests") == 0)
    assert cluster.metric(replica, finished) == before[replica]

    served_by(replica, cluster.speak)
    assert cluster.metric(replica, finished) > before[replica]


@pytest.mark.full
def test_a_conversation_reaches_a_replica(cluster):
    url = cluster.url.replace("http", "ws") + "/v1/realtime"
    with connect(url, additional_headers={"authorization": f"Bearer {KEY}"}) as call:
        assert "session.created" in call.recv(60)
        call.send('{"type": "response.create"}')
        assert "SPEECHKIT_CHAT_URL" in call.recv(60)
    with pytest.raises(InvalidStatus, match="401"):
        connect(url)


@pytest.mark.full
def test_a_voice_stored_through_one_replica_is_spoken_by_the_other(cluster):
    form = {"name": "Ada", "transcript": "Hello world"}
    files = {"audio_sample": (REFERENCE / "hello.wav").read_bytes()}
    stored = cluster.ask("/v1/audio/voices", "POST", data=form, files=files)
    assert stored.status_code == 200
    (other,) = cluster.replicas().keys() - {stored.headers[REPLICA_HEADER]}
    cloned = served_by(other, lambda: cluster.speak(voice=stored.json()["id"]))
    # The tiny model speaks less by the frames of a recording in its prompt.
    assert 0 < len(cloned.content) < len(cluster.speak().content)


@pytest.mark.full
def test_the_builder_s_key_guards_the_replicas_and_is_in_no_log(cluster):
    refused = requests.get(f"{cluster.url}/v1/models")
    assert refused.status_code == 401
    assert refused.headers[REPLICA_HEADER] in cluster.replicas()
    assert cluster.ask("/v1/models").headers["x-request-id"] == "ours"

    def logs():
        files = (cluster.folder / "session_latest/logs").rglob("*")
        return b"".join(file.read_bytes() for file in files if file.is_file())

    eventually(lambda: b"ours GET /v1/models 200" in logs())
    assert KEY.encode() not in logs()
    assert KEY not in str(serve.context._get_global_client().get_serve_details())


@pytest.mark.full
def test_service_goes_on_when_a_replica_is_killed(cluster):
    (killed, process), (survivor, _) = cluster.replicas().items()
    audio = cluster.speak().content
    process.kill()
    eventually(lambda: not is_alive(process))
    for _ in range(3):
        reply = cluster.speak()
        assert (reply.status_code, len(reply.content)) == (200, len(audio))
        assert reply.headers[REPLICA_HEADER] == survivor

    def is_replaced():
        reply = cluster.ask("/health")
        assert reply.status_code == 200  # A replica that is still loading would say 503.
        return reply.headers[REPLICA_HEADER] not in (killed, survivor)

    eventually(is_replaced, seconds=300)


def test_the_health_check_fails_only_if_the_models_cannot_be_reloaded(settings, monkeypatch):
    replica = Replica("", settings)
    kit, synthesizer = replica.kit, replica.kit.runtime.catalog.default_engine("tts")

    def kill_engine():
        monkeypatch.setattr(
            synthesizer.loaded, "engine", Mock(synthesizer.loaded.engine, is_dead=True)
        )

    def fail():
        raise SetupError("The weights are gone.")

    with TestClient(replica.api):
        first = synthesizer.loaded
        kill_engine()
        replica.check_health()
        eventually(lambda: synthesizer.loaded is not first and kit.runtime.is_ready, 120)
        replica.check_health()

        monkeypatch.setattr(synthesizer, "_load", fail)
        kill_engine()
        eventually(lambda: replica.api.state.service.failure)
        with pytest.raises(SetupError, match="weights are gone"):
            replica.check_health()
    replica.close()


def test_the_engines_close_with_the_replica(settings):
    replica = Replica("", settings)
    kit = replica.kit
    assert kit.runtime.is_ready
    replica.__del__()
    assert kit.runtime.catalog.loaded_synthesizer is None
    with pytest.raises(EngineError, match="closed"):
        kit.speak("Hi")


def test_a_replica_has_a_gpu_and_scales():
    deployment = build({"max_replicas": "9", "target_ongoing_requests": "5"})._bound_deployment
    scaling = deployment._deployment_config.autoscaling_config
    assert deployment.ray_actor_options["num_gpus"] == 1
    assert deployment.max_ongoing_requests == 64
    assert (scaling.min_replicas, scaling.max_replicas) == (1, 9)
    assert scaling.target_ongoing_requests == 5


def test_replicas_without_a_shared_store_are_warned_of(monkeypatch, caplog):
    monkeypatch.delenv("SPEECHKIT_VOICE_STORE")
    build({"max_replicas": 1})
    build({"voice_store": "s3://bucket/voices"})
    assert "SPEECHKIT_VOICE_STORE" not in caplog.text
    build({})
    assert "SPEECHKIT_VOICE_STORE" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"api_key": KEY}, "SPEECHKIT_API_KEY"),
        ({"api_keys": f"acme={KEY}"}, "SPEECHKIT_API_KEYS"),
        ({"gpus": "0.5"}, "gpus"),
        ({"min_replicas": "5"}, "max_replicas"),
        ({"max_requests": "8"}, "target_ongoing_requests"),
        ({"dtype": "int4"}, "SPEECHKIT_DTYPE"),
        ({"replicas": "2"}, "REPLICAS"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, cause):
    with pytest.raises(SetupError, match=cause) as refusal:
        build(arguments)
    assert KEY not in str(refusal.value)
