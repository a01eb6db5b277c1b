"""The examples in the README, the model card and docs/ run, and the pages fit the product."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from speechkit import Settings, SpeechKit
from speechkit.core.settings import variable
from speechkit.models.checkpoints.files import find_checkpoint
from speechkit.models.whisper.checkpoint import Checkpoint
from speechkit.models.whisper.loader import CPU_MODEL
from speechkit.models.whisper.profile import read_profile
from tests.agents.parts import RECIPES
from tests.helpers import REFERENCE, ROOT, b64, resolve
from tests.realtime.parts import chat_server
from tests.serving import borrowing, in_thread

PAGES = [ROOT / "README.md", ROOT / "model_card.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(sh|python|json) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NEEDS_MORE_THAN_A_MACHINE = ("hub", "cluster", "docker")
RECIPE = "agents-"
"""Starts the name of an example that tests/agents runs, in the clients' own environment."""
EXAMPLES = [
    pytest.param(*example, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, example in enumerate(FENCE.findall(page.read_text()))
    if example[1] not in NEEDS_MORE_THAN_A_MACHINE and not example[1].startswith(RECIPE)
]
# A server runs until it is ready, and is then stopped. The tests are running already.
COMMANDS = f"""
root={shlex.quote(str(ROOT))}
launch() {{
    if [ "${{2-}}" = serve ]; then set -- python "$root/tests/serve_briefly.py" "$@"; fi
    command "$@"
}}
speechkit() {{ launch speechkit "$@"; }}
scripts/run() {{ launch "$root/scripts/run" "$@"; }}
scripts/test() {{ test -x "$root/scripts/test"; }}
"""


@pytest.mark.slow
@pytest.mark.parametrize(("language", "needs", "code"), EXAMPLES)
def test_an_example_runs(language, needs, code, request, scripted, orpheus_settings, tmp_path):
    if needs == "whisper-profile":
        (file := tmp_path / "speechkit.json").write_text(code)
        checkpoint = Checkpoint(CPU_MODEL, find_checkpoint(CPU_MODEL), read_profile(file))
        assert checkpoint.own_languages == ("ig", "pcm")
        return
    assert needs in ("", "orpheus", "profile", "server", "server-orpheus", "server-chat")
    if needs == "profile":
        (file := tmp_path / "speechkit.json").write_text(code)
        given = json.loads(code)
        with SpeechKit(**orpheus_settings, profile=str(file)) as kit:
            for names in (given.get("voices") or given["extra_voices"]).values():
                assert {*names} <= {*kit.voices}
        return
    if language == "json":
        code = code.replace("<base64 audio>", b64((REFERENCE / "hello.wav").read_bytes()))
        code = code.replace("<features>", resolve("@features/one_pair.b64").strip())
        replies = scripted()[0](json.loads(code))
        for reply in replies if isinstance(replies, list) else [replies]:
            assert (reply.get("error"), reply["warnings"]) == (None, [])
        return

    shutil.copy(REFERENCE / "hello.wav", tmp_path)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SPEECHKIT_VOICE_STORE": str(tmp_path / "voices"),
        "SPEECHKIT_PORT": "0",
        # Some examples listen to what they say, and exit with an error if it is misheard.
        "SPEECHKIT_TTS_MODEL": str(request.getfixturevalue("steady_piper")),
        "HF_TOKEN": "unused",
    }
    if needs == "orpheus":
        environment["SPEECHKIT_TTS_ENGINE"] = "transformers"
        environment["SPEECHKIT_PROFILE"] = "hypa"
        environment["SPEECHKIT_TTS_MODEL"] = orpheus_settings["tts_model"]
        environment["SPEECHKIT_CODEC_MODEL"] = orpheus_settings["codec_model"]
    with ExitStack() as stack:
        chat = stack.enter_context(chat_server())
        code = re.sub(r"(?<=SPEECHKIT_CHAT_URL=)\S+", chat.url, code)
        if needs.startswith("server"):
            kit = scripted()[0].kit if "orpheus" in needs else request.getfixturevalue("cpu_kit")
            if needs == "server-chat":
                kit = stack.enter_context(borrowing(kit, chat_url=chat.url))
            url = stack.enter_context(in_thread(kit)).url
            code = code.replace("http://127.0.0.1:8000", url).replace("https://YOUR-ENDPOINT", url)
        if language == "python":
            command = [sys.executable, "-c", code]
        else:
            command = ["bash", "-eo", "pipefail", "-c", COMMANDS + code]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_is_python(name):
    """Only `scripts/test --full` runs them."""
    compile(RECIPES[name], name, "exec")


def test_the_recipes_name_the_versions_that_are_tested():
    pins = (ROOT / "constraints/agents.txt").read_text().splitlines()
    rows = re.findall(r"\| ([\d.]+) \| `([\w-]+)", (ROOT / "docs/agents.md").read_text())
    assert len(rows) == 4
    assert {f"{package}=={version}" for version, package in rows} <= set(pins)


def test_every_setting_is_documented_and_no_other():
    documented = set(re.findall(r"SPEECHKIT_[A-Z0-9_]+", (ROOT / "docs/settings.md").read_text()))
    assert documented == {*map(variable, Settings.model_fields), "SPEECHKIT_HOST", "SPEECHKIT_PORT"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs
