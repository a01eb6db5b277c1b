"""`speechkit deploy`, with the real huggingface_hub against a mock of both APIs."""

import json
import re
import sys
from importlib import import_module

import huggingface_hub
import pytest

from speechkit.cli import main
from speechkit.deploy import provisioning, rollout
from speechkit.deploy.bundle import MANIFEST
from speechkit.deploy.gpus import GPUS
from speechkit.models.orpheus.profile import read_profile
from tests.deploy.mock_hub import TOKEN, WEIGHTS, git_hash, mock_hub
from tests.helpers import ROOT

pytestmark = pytest.mark.compat

REPO = "ada/My_Orpheus.v5"
ENDPOINT = "ada/my-orpheus-v5"
CARD = (ROOT / "model_card.md").read_bytes()
SECRET = "s3cr3t-value"
IS_OLD_CLIENT = huggingface_hub.__version__.startswith("0.")


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    monkeypatch.setattr(provisioning, "POLL_SECONDS", 0)
    monkeypatch.setattr(rollout, "GRACE_POLLS", 4)
    with mock_hub(monkeypatch, tmp_path) as hub:
        hub.push(REPO, WEIGHTS)
        yield hub


@pytest.fixture
def checks(monkeypatch):
    """The calls of the check, which has its own tests."""
    calls = []
    module = import_module("speechkit.cli.deploy")
    monkeypatch.setattr(module, "run_check", lambda *call: calls.append(call) or True)
    return calls


@pytest.fixture
def deploy(monkeypatch, capsys, checks):
    """Runs the command in this process, where the mock's guard holds, and returns its output."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["speechkit", "deploy", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        output = "".join(capsys.readouterr())
        assert ended.value.code == status, output
        assert SECRET not in output and TOKEN not in output
        return output

    return run


def running_files(hub):
    return hub.trees[hub.endpoints[ENDPOINT]["model"]["revision"]]


def installs(files, package):
    return f"\n{package}".encode() in files["requirements.txt"]


def test_a_private_endpoint_runs_a_pull_request_and_is_checked(hub, deploy, checks):
    hub.states = ["pending", "outage", "initializing"]
    hub.health = [503]
    output = deploy(REPO)

    endpoint = hub.endpoints[ENDPOINT]
    assert hub.main(REPO) == WEIGHTS
    assert hub.pull_requests == [endpoint["model"]["revision"]]
    assert endpoint["type"] == "private"
    assert endpoint["model"]["task"] == "custom"
    assert endpoint["model"]["image"] == {"huggingface": {}}
    assert endpoint["model"]["env"] == {
        "SPEECHKIT_ROUTES": "true",
        "SPEECHKIT_SERVED_MODEL_NAME": REPO,
    }
    assert endpoint["compute"]["instanceType"] == "nvidia-l4"
    files = running_files(hub)
    assert files["README.md"] == CARD
    assert files.keys() > {"handler.py", "speechkit/server/playground/index.html", *WEIGHTS}
    assert not installs(files, "s3fs") and not installs(files, "nemo")
    assert all(text in output for text in ("discussions/1", "initializing", f"{hub.url}/live"))
    assert hub.calls.count("probe") == 2
    assert checks == [(f"{hub.url}/live", TOKEN)]


def test_every_option_reaches_the_endpoint(hub, deploy, checks, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    options = (
        "--commit --name talk --namespace lab --gpu a10g --region aws/eu-west-1 --max-replicas 3 "
        "--scale-to-zero 20 --voice-store s3://bucket/voices --env A=b=c --nemo --plain --no-check "
        f"--secret AWS_SECRET_ACCESS_KEY --secret OTHER={SECRET}2 --env MY_TOKEN={SECRET}"
    )
    deploy(REPO, *options.split())

    endpoint = hub.endpoints["lab/talk"]
    assert endpoint["model"]["revision"] == hub.heads[REPO] and not hub.pull_requests
    assert endpoint["provider"] == {"vendor": "aws", "region": "eu-west-1"}
    assert endpoint["compute"]["instanceType"] == "nvidia-a10g"
    scaling = {"minReplica": 0, "maxReplica": 3, "scaleToZeroTimeout": 20}
    assert endpoint["compute"]["scaling"] == scaling
    assert endpoint["model"]["env"] == {
        "SPEECHKIT_ROUTES": "false",
        "SPEECHKIT_SERVED_MODEL_NAME": REPO,
        "SPEECHKIT_VOICE_STORE": "s3://bucket/voices",
        "A": "b=c",
        "MY_TOKEN": SECRET,
    }
    assert endpoint["model"]["secrets"] == {"AWS_SECRET_ACCESS_KEY": SECRET, "OTHER": f"{SECRET}2"}
    assert installs(hub.main(REPO), "s3fs==") and installs(hub.main(REPO), "nemo-toolkit==")
    assert not checks


def test_a_continent_is_given_as_this_client_wants_it(hub, deploy):
    deploy(REPO, "--region", "eu")
    endpoint = hub.endpoints[ENDPOINT]
    if IS_OLD_CLIENT:
        assert endpoint["provider"] == {"vendor": "aws", "region": "eu-west-1"}
    else:
        assert endpoint["compute"]["geoRegion"] == "eu" and "provider" not in endpoint


def test_an_update_keeps_what_was_not_given_and_opens_no_second_pull_request(hub, deploy):
    first = "--gpu L40S --scale-to-zero 20 --voice-store s3://b --env A=1 --nemo --plain"
    deploy(REPO, *first.split(), "--secret", f"KEY={SECRET}")
    expected = json.loads(json.dumps(hub.endpoints[ENDPOINT]))
    expected["compute"]["scaling"]["maxReplica"] = 4
    expected["model"]["env"]["B"] = "2"

    deploy(REPO, "--max-replicas", 4, "--env", "B=2")
    assert hub.endpoints[ENDPOINT] == expected
    assert hub.changes == ["commit", "create", "update"]

    deploy(REPO, "--no-nemo", "--routes")
    assert installs(running_files(hub), "s3fs") and not installs(running_files(hub), "nemo")
    assert hub.endpoints[ENDPOINT]["model"]["env"]["SPEECHKIT_ROUTES"] == "true"


def test_new_weights_on_main_reach_the_endpoint(hub, deploy):
    deploy(REPO)
    hub.push(REPO, {"model.safetensors": b"better"})
    deploy(REPO)
    assert running_files(hub)["model.safetensors"] == b"better"


def test_a_deleted_pull_request_is_opened_again(hub, deploy):
    deploy(REPO)
    hub.endpoints[ENDPOINT]["model"]["revision"] = "f" * 40
    deploy(REPO)
    assert "handler.py" in running_files(hub)


def test_a_paused_endpoint_is_resumed(hub, deploy):
    deploy(REPO, "--commit")
    hub.endpoints[ENDPOINT]["paused"] = True
    assert "resume" in deploy(REPO, "--commit")
    assert hub.changes == ["commit", "create", "update", "resume"]


def test_an_earlier_deploys_files_are_updated_or_removed(hub, deploy):
    old = {"handler.py": b"old", "README.md": b"old card", "speechkit/gone.py": b"old"}
    manifest = {"files": {path: git_hash(content) for path, content in (old | WEIGHTS).items()}}
    hub.push(REPO, old | {MANIFEST: json.dumps(manifest).encode()})
    deploy(REPO, "--commit")
    files = hub.main(REPO)
    assert files["handler.py"] == (ROOT / "handler.py").read_bytes()
    assert files["README.md"] == CARD
    assert "speechkit/gone.py" not in files
    assert files.items() > WEIGHTS.items()


def test_a_users_files_need_overwrite_and_their_readme_stays_even_then(hub, deploy):
    hub.push(REPO, dict.fromkeys(("handler.py", "requirements.txt", "README.md"), b"mine"))
    output = deploy(REPO, status=1)
    assert "handler.py, requirements.txt" in output and "--overwrite" in output
    assert not hub.changes

    deploy(REPO, "--overwrite")
    files = running_files(hub)
    assert b"EndpointHandler" in files["handler.py"]
    assert (files["README.md"], files["README.speechkit.md"]) == (b"mine", CARD)


def test_a_dry_run_prints_the_plan_and_changes_nothing(hub, deploy, checks):
    output = deploy(REPO, "--dry-run", "--gpu", "T4", "--secret", f"KEY={SECRET}")
    for text in (
        "write handler.py",
        "pull request",
        f"private endpoint {ENDPOINT}",
        "KEY=***",
        "float16",
    ):
        assert text in output
    assert not hub.changes and not checks


@pytest.mark.parametrize(
    ("repository", "card", "voices", "label"),
    [
        ("ada/Hypa-Orpheus-3b-TTS-VC", b"", 114, "{voice}: "),
        ("ada/orpheus-3b-0.1-ft-yoruba", b"", 0, "{voice}: "),
        ("ada/tamil", b"---\nbase_model: maya-research/Veena\n---\n", 0, "<spk_{voice}> "),
    ],
)
def test_the_profile_goes_with_the_weights(hub, deploy, repository, card, voices, label, tmp_path):
    hub.push(repository, WEIGHTS | {"config.json": b'{"model_type": "llama"}', "README.md": card})
    assert "speechkit.json gives" in deploy(repository, "--name", "talk", "--commit")
    (file := tmp_path / "speechkit.json").write_bytes(hub.main(repository)["speechkit.json"])
    profile = read_profile(file)
    assert (len(profile.abilities.voices), profile.prompt.voice_label) == (voices, label)
    assert repository in profile.models


def test_an_edited_profile_stays_and_a_bad_one_stops_the_deploy(hub, deploy):
    own = b'{"extends": "canopy", "voices": ["Ada"]}'
    hub.push(REPO, WEIGHTS | {"config.json": b'{"model_type": "llama"}', "speechkit.json": own})
    deploy(REPO, "--commit", "--overwrite")
    assert hub.main(REPO)["speechkit.json"] == own
    assert "one of canopy" in deploy(REPO, "--env", "SPEECHKIT_PROFILE=hipa", status=1)
    hub.push(REPO, {"speechkit.json": own.replace(b"voices", b"voice")})
    assert f"{REPO}/speechkit.json is wrong at voice" in deploy(REPO, status=1)


def test_another_models_endpoint_is_switched_only_on_request(hub, deploy):
    hub.push("ada/orpheus-3b-0.1-ft", WEIGHTS)
    deploy("ada/orpheus-3b-0.1-ft", "--name", "talk", "--env", "SPEECHKIT_VOICES=tara")
    assert "serves ada/orpheus-3b-0.1-ft" in deploy(REPO, "--name", "talk", status=1)
    deploy(REPO, "--name", "talk", "--overwrite")
    model = hub.endpoints["ada/talk"]["model"]
    assert model["repository"] == REPO and "SPEECHKIT_VOICES" not in model["env"]


def test_a_public_endpoint_is_checked_with_its_own_key(hub, deploy, checks):
    deploy(REPO, "--access", "public", "--secret", f"SPEECHKIT_API_KEY={SECRET}")
    assert hub.endpoints[ENDPOINT]["type"] == "public"
    assert "not checked" in deploy(REPO)
    assert checks == [(f"{hub.url}/live", SECRET)]
    assert "guard nothing" in deploy(REPO, "--plain", status=1)
    assert "is public" in deploy(REPO, "--access", "private", status=1)


def test_or_with_one_of_its_named_keys(hub, deploy, checks):
    deploy(REPO, "--access", "public", "--secret", f"SPEECHKIT_API_KEYS=acme={SECRET},b=other")
    assert checks == [(f"{hub.url}/live", SECRET)]


def test_an_update_risks_no_secret(hub, deploy):
    deploy(REPO, "--secret", "A=one")
    assert "also has the secrets A" in deploy(REPO, "--secret", "B=two", status=1)
    deploy(REPO, "--secret", "A=one", "--secret", "B=two")
    assert hub.endpoints[ENDPOINT]["model"]["secrets"] == {"A": "one", "B": "two"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (f"--secret SPEECHKIT_API_KEY={SECRET}", "one bearer token"),
        (f"--access public --env SPEECHKIT_API_KEY={SECRET}", "given with --secret"),
        (f"--secret SPEECHKIT_API_KEYS=acme={SECRET}", "SPEECHKIT_API_KEYS cannot be used"),
        (f"--access public --env SPEECHKIT_API_KEYS=acme={SECRET}", "given with --secret"),
        (f"--secret {SECRET}", "NAME=VALUE"),
        ("--secret NOT_SET_ANYWHERE", "NOT_SET_ANYWHERE has no value"),
        ("--env SPEECHKIT_DTYPE=int3", "SPEECHKIT_DTYPE"),
        ("--env SPEECHKIT_VOICE=tara", "SPEECHKIT_VOICE:"),
        ("--env SPEECHKIT_TTS_MODLE=a/b", "Did you mean SPEECHKIT_TTS_MODEL?"),
        ("--gpu L5", "L40S"),
        ("--name My_Name", "--name"),
        ("--region mars", "--region"),
        ("--min-replicas 3 --max-replicas 2", "at least"),
        ("--min-replicas 1 --scale-to-zero 15", "0 to scale to zero"),
        ("--to folder", "either"),
    ],
)
def test_bad_options_are_refused_before_any_change(hub, deploy, options, cause):
    assert cause in deploy(REPO, *options.split(), status=1)
    assert not hub.changes


@pytest.mark.parametrize(
    ("token", "cause"), [("", "no Hugging Face token"), ("hf_old", "not valid")]
)
def test_a_token_is_needed(deploy, monkeypatch, token, cause):
    monkeypatch.setenv("HF_TOKEN", token)
    assert cause in deploy(REPO, status=1)


@pytest.mark.parametrize(
    ("route", "refusal", "cause"),
    [
        ("auth_check", (403, "Restricted", "GatedRepo"), "Accept its terms"),
        ("auth_check", (404, "Not found", "RepoNotFound"), "does not exist"),
        ("preupload", (403, "Forbidden"), "needs write access"),
        ("get", (403, "Forbidden"), "manage ada's Inference Endpoints"),
    ],
)
def test_the_hubs_refusals_are_explained(hub, deploy, route, refusal, cause):
    hub.refusals[route] = refusal
    assert cause in deploy(REPO, status=1)
    assert not hub.changes


def test_a_refusal_that_quotes_a_secret_is_shown_without_it(hub, deploy):
    hub.refusals["create"] = (400, f"Quota exceeded for {SECRET}")
    assert "Quota exceeded for ***" in deploy(REPO, "--secret", f"KEY={SECRET}", status=1)


def test_a_file_that_the_hub_ignores_stops_the_deploy(hub, deploy):
    hub.ignored = {"requirements.txt"}
    assert "left out requirements.txt" in deploy(REPO, status=1)
    assert not hub.endpoints


def test_a_failed_endpoint_gives_its_cause_and_its_logs(hub, deploy, checks):
    hub.states = ["initializing", "failed"]
    output = deploy(REPO, status=1).partition("error:")[2]
    assert "CUDA out of memory" in output and "/ada/endpoints/my-orpheus-v5" in output
    assert not checks


def test_the_wait_ends(hub, deploy):
    hub.states = ["initializing"] * 2
    assert "still initializing" in deploy(REPO, "--timeout", 0, status=1)


def test_a_failed_check_fails_the_command(deploy, monkeypatch):
    monkeypatch.setattr(import_module("speechkit.cli.deploy"), "run_check", lambda *_: False)
    deploy(REPO, status=1)


def plan(deploy, options="", repository=REPO, status=0):
    return deploy(repository, "--dry-run", *options.split(), status=status)


def scaling(hub):
    return hub.endpoints[ENDPOINT]["compute"]["scaling"]


@pytest.mark.parametrize(
    ("variable", "needs_nemo"),
    [
        ("ASR_MODEL=nvidia/parakeet", True),
        ("ASR_MODEL=/repository/asr", True),
        ("ASR_MODEL=/data/own.nemo", True),
        ("ASR_ENGINE=nemo", True),
        ("MODELS=en_US-john-medium,fast=nvidia/parakeet", True),
        ("ASR_MODEL=openai/whisper", False),
    ],
)
def test_a_recognizer_in_a_variable_brings_its_extra(hub, deploy, variable, needs_nemo):
    hub.push("nvidia/parakeet", {"parakeet.nemo": b"", "config.json": b"{}"})
    hub.push("openai/whisper", WEIGHTS)
    hub.push(REPO, {"asr/own.nemo": b""})
    deploy(REPO, "--env", f"SPEECHKIT_{variable}")
    assert installs(running_files(hub), "nemo") == needs_nemo


def test_what_an_endpoint_has_already_brings_its_packages(hub, deploy):
    hub.push("nvidia/parakeet", {"parakeet.nemo": b""})
    deploy(REPO, "--env", "SPEECHKIT_VOICE_STORE=gs://bucket")
    assert installs(running_files(hub), "gcsfs") and not installs(running_files(hub), "nemo")

    changed = {"SPEECHKIT_ASR_MODEL": "nvidia/parakeet", "SPEECHKIT_VOICE_STORE": "az://voices"}
    hub.endpoints[ENDPOINT]["model"]["env"] |= changed
    assert "with --no-nemo it cannot be loaded" in plan(deploy, "--no-nemo")
    deploy(REPO)
    files = running_files(hub)
    assert installs(files, "nemo") and installs(files, "adlfs") and not installs(files, "gcsfs")


def test_a_recognizer_that_cannot_be_read_is_told(deploy):
    output = plan(deploy, "--env SPEECHKIT_ASR_MODEL=ada/typo")
    assert "Could not read ada/typo" in output and "pass --nemo" in output
    assert "Could not read ***" in plan(deploy, f"--secret SPEECHKIT_ASR_MODEL=ada/{SECRET}")


def test_the_default_card_is_priced_and_the_cheapest_that_streams_is_named(hub, deploy):
    output = plan(deploy)
    assert "$0.80 an hour" in output and "live streams: none" in output
    assert "The L4 cannot stream" in output and "0.43 of real time" in output
    assert re.search(r"--gpu L40S, with about \d+ streams for \$1.80 an hour.$", output, re.M)

    hub.quotas["l40s"] = (0, 0)
    assert "more quota" in plan(deploy)
    hub.statuses["l40s", "eu"] = "not_available"
    assert "--gpu A100" in plan(deploy, "--region eu")
    hub.prices["h200"] = 1.5
    assert "--gpu H200" in plan(deploy)


def test_the_examples_use_the_card_that_the_plan_names(deploy):
    (card,) = re.findall(r"cheapest that can is (--gpu \w+)", plan(deploy))
    for page in ("README.md", "model_card.md", "docs/deploying.md"):
        examples = re.findall(r"(?m)^\S+ deploy \S+/.*", (ROOT / page).read_text())
        assert examples and all(card in example for example in examples), page


def test_a_card_that_streams_or_is_unknown_gets_no_warning(deploy):
    able, unknown = plan(deploy, "--gpu A100"), plan(deploy, "--gpu nvidia-z9")
    assert f"about {GPUS['nvidia-a100'].streams} for each replica" in able and "$2.50" in able
    assert "live streams: unknown" in unknown and "$7.00" in unknown
    assert "warning" not in able + unknown
    assert "live streams: none, as a plain" in plan(deploy, "--gpu A100 --plain")


@pytest.mark.parametrize(
    ("file", "options", "is_warned"),
    [
        ("processor_config.json", "", False),
        ("voice.onnx.json", "", False),
        ("notes.txt", "--env SPEECHKIT_TTS_ENGINE=none", False),
        ("notes.txt", "--env SPEECHKIT_TTS_MODEL=en_US-ljspeech-medium", False),
        ("processor_config.json", "--env SPEECHKIT_TTS_MODEL=ada/orpheus", True),
    ],
)
def test_only_orpheus_gets_its_warnings(hub, deploy, file, options, is_warned):
    hub.push(REPO, {file: b"{}"})
    output = plan(deploy, f"--gpu T4 {options}")
    assert "$0.50" in output
    assert [text in output for text in ("cannot stream", "float16")] == [is_warned] * 2


def test_an_update_is_judged_by_the_card_that_the_endpoint_has(hub, deploy):
    deploy(REPO, "--gpu", "A10G", "--region", "aws/eu-west-1")
    hub.quotas["a10g"] = (1, 1)  # Its own.
    output = plan(deploy)
    assert "nvidia-a10g x1 in aws/eu-west-1" in output and "The A10G cannot stream" in output
    assert "quota for nvidia-a10g is 1" in plan(deploy, "--min-replicas 2", status=1)

    hub.statuses = dict.fromkeys([("a10g", "eu"), ("l40s", "eu")], "deprecated")
    assert "no longer offers" in plan(deploy)
    assert "does not offer nvidia-l40s" in plan(deploy, "--gpu L40S", status=1)

    hub.statuses = {}
    hub.endpoints[ENDPOINT]["paused"] = True  # So the one in use is another's.
    assert "quota for nvidia-a10g is 1" in plan(deploy, status=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--region aws/us-east-9", "no region aws/us-east-9. It has aws/eu-west-1, aws/us-east-1"),
        ("--region oracle/us-east-1", "no region oracle/us-east-1"),
        ("--gpu nvidia-l5", "--gpu can be nvidia-a100, nvidia-a10g"),
        ("--gpu H200 --region aws/eu-west-1", "with --region aws/us-east-1"),
        ("--gpu H200 --region eu", "does not offer nvidia-h200 x1 in"),
        ("--gpu L40S --scale-to-zero 15", "ada's quota for nvidia-l40s is 2, with 2 in use"),
        ("--gpu A100 --min-replicas 3", "this endpoint needs 3"),
    ],
)
def test_hardware_that_cannot_be_had_is_refused_before_any_change(hub, deploy, options, cause):
    hub.statuses["h200", "eu"] = "not_available"
    hub.quotas = {"l40s": (2, 2), "a100": (4, 2)}
    assert cause in deploy(REPO, *options.split(), status=1)
    assert not hub.changes


def test_scarce_hardware_is_deployed_and_a_short_quota_is_told(hub, deploy):
    hub.statuses["a100", "eu"] = "low_availability"
    hub.quotas["a100"] = (4, 2)
    assert "room for 2 of the 3" in plan(deploy, "--gpu A100 --region eu --max-replicas 3")


def test_without_the_list_of_hardware_it_says_so_and_goes_on(hub, deploy):
    hub.refusals = dict.fromkeys(("by_continent", "by_cloud"), (500, "Broken"))
    output = deploy(REPO)
    assert "the quota were not checked" in output and "$" not in output
    assert output.index("--gpu L40S") < output.index("Opened")
    assert hub.changes == ["commit", "create"]

    hub.refusals = {}
    hub.by_continent = hub.by_cloud = lambda: {"items": []}
    assert "in a form unknown" in plan(deploy)


@pytest.mark.skipif(IS_OLD_CLIENT, reason="This client cannot list hardware.")
def test_the_mocks_hardware_is_what_the_real_client_reads():
    first, *_ = huggingface_hub.list_inference_endpoints_hardware(namespace="ada")
    assert (first.id, first.price_per_hour, first.max_accelerators) == ("nvidia-t4-x1", 0.5, 8)
    assert first.regions == {"us": "available", "eu": "available"}


def test_the_threshold_follows_the_card_until_the_user_sets_one(hub, deploy):
    assert "above 8 pending requests" in deploy(REPO, "--max-replicas", 2)
    assert scaling(hub)["measure"] == {"pendingRequests": 8}
    deploy(REPO, "--gpu", "A100")
    assert scaling(hub)["measure"] == {"pendingRequests": GPUS["nvidia-a100"].streams / 2}
    deploy(REPO, "--env", "SPEECHKIT_MAX_REQUESTS=10")
    assert scaling(hub)["measure"] == {"pendingRequests": 5}

    for theirs, is_warned in [({"pendingRequests": 30}, False), ({"hardwareUsage": 80}, True)]:
        scaling(hub)["measure"] = dict(theirs)
        assert ("keeps its autoscaling rule" in deploy(REPO, "--gpu", "H200")) == is_warned
        assert scaling(hub)["measure"] == theirs


@pytest.mark.parametrize("default", [None, 80])
def test_the_platforms_default_rule_gives_way_to_a_second_replica(hub, deploy, default):
    deploy(REPO)
    scaling(hub)["measure"] = {"hardwareUsage": default}
    deploy(REPO, "--max-replicas", 2)
    assert scaling(hub)["measure"] == {"pendingRequests": 8}


@pytest.mark.skipif(not IS_OLD_CLIENT, reason="This client sends it with the rest.")
def test_a_refused_threshold_is_told_and_the_endpoint_still_checked(hub, deploy, checks):
    hub.refusals["update"] = (400, "Bad measure")
    assert "Set 8 pending requests" in deploy(REPO, "--max-replicas", 2)
    assert checks


def test_an_update_is_checked_only_once_the_old_replica_has_gone(hub, deploy, checks):
    deploy(REPO)
    hub.states, hub.old_answers = ["running", "updating"], 9
    output = deploy(REPO, "--env", "A=1")
    assert hub.calls.count("models") == 10 and len(checks) == 2
    assert "old replica" in output and "may be the old one" not in output

    hub.old_answers = 1
    output = deploy(REPO, "--env", "A=2", "--timeout", 0, status=1)
    assert "still answering from its old replica" in output and len(checks) == 2


def test_an_update_that_restarts_nothing_waits_for_no_new_replica(hub, deploy):
    deploy(REPO, "--secret", "A=one")
    hub.old_answers = 1000
    assert "old replica" not in deploy(REPO, "--min-replicas", 0)
    assert "may be the old one" in deploy(REPO, "--secret", "A=one")


def test_a_plain_handlers_update_is_told_by_the_endpoints_state(hub, deploy):
    hub.refusals["models"] = (404, "Not Found")
    deploy(REPO, "--plain")
    hub.states = ["running", "running", "updating"]
    assert "may be the old one" not in deploy(REPO, "--env", "A=1")
    assert not hub.states
    assert "may be the old one" in deploy(REPO, "--env", "A=2")


def test_an_earlier_failure_is_not_taken_for_the_updates(hub, deploy):
    deploy(REPO)
    hub.resting_state, hub.states = "updateFailed", ["updateFailed", "updating"]
    deploy(REPO, "--env", "A=1")
    hub.resting_state, hub.states = "updateFailed", ["updating", "updateFailed"]
    assert "did not start (updateFailed)" in deploy(REPO, "--env", "A=2", status=1)


def test_a_folder_gets_the_bundle_without_the_network(hub, deploy, tmp_path):
    folder = tmp_path / "new" / "model"
    deploy("--to", folder, "--dry-run")
    assert not folder.exists()
    assert "no endpoint options" in deploy("--to", folder, "--gpu", "L4", status=1)

    deploy("--to", folder, "--voice-store", "s3://bucket")
    assert "\ns3fs==" in (folder / "requirements.txt").read_text()
    assert "up to date" in deploy("--to", folder)

    (folder / "speechkit/kit.py").write_text("# mine")
    assert "speechkit/kit.py" in deploy("--to", folder, status=1)
    assert (folder / "speechkit/kit.py").read_text() == "# mine"
    deploy("--to", folder, "--overwrite")
    assert "class SpeechKit" in (folder / "speechkit/kit.py").read_text()
    assert not hub.calls
