"""Live servers on loopback."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import openai
import psutil
import requests

from scripts.test_models.stand_ins import load_stand_in
from speechkit import SpeechKit
from speechkit.server.run import in_background
from tests.helpers import eventually
from tests.tones import SETTINGS, tone_backends


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@dataclass
class Live:
    url: str
    kit: object = None
    engine: object = None
    process: object = None
    log: object = None

    @property
    def openai(self):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key="unused", max_retries=0)

    @property
    def socket_url(self):
        return self.url.replace("http", "ws") + "/v1/realtime"

    def as_key(self, key):
        return self.openai.with_options(api_key=key)

    def get(self, path, **options):
        return requests.get(self.url + path, **options)

    def post(self, path, **options):
        return requests.post(self.url + path, **options)

    def health(self):
        try:
            return self.get("/health").status_code
        except requests.ConnectionError:
            return None

    def metric(self, name, key="unused"):
        text = self.get("/metrics", headers=bearer(key)).text
        found = re.search(rf"^{re.escape(name)} (\S+)$", text, re.MULTILINE)
        return float(found[1]) if found else 0.0


@contextmanager
def in_thread(kit, wait=True):
    """The real server, in this process, so that a test can see its engines."""
    with in_background(kit) as url:
        live = Live(url, kit)
        eventually(lambda: live.health() == 200 or not wait, seconds=300)
        yield live


@contextmanager
def with_tones(**settings):
    """A server whose models load at once."""
    with tone_backends(), SpeechKit(**SETTINGS | settings) as kit, in_thread(kit) as live:
        yield live


@contextmanager
def borrowing(owner, synthesizer=None, **settings):
    """A kit with settings of its own, on another kit's engines."""
    kit = SpeechKit(owner.settings, **settings)
    kit.close()
    if not owner.runtime.is_ready:
        owner.warm_up()
    kit.bridge, catalog = owner.bridge, owner.runtime.catalog
    engines = {"tts": synthesizer or catalog.loaded_synthesizer, "asr": catalog.loaded_recognizer}
    for task, engine in engines.items():
        if engine:
            load_stand_in(kit, task, engine)
    kit.runtime.catalog.speaker_encoder = catalog.speaker_encoder
    kit.runtime._is_warm = True
    yield kit


@contextmanager
def as_command(folder, *arguments, **environment):
    """`speechkit serve`, in a process of its own."""
    log = folder / "server.log"
    with log.open("w") as output:
        process = psutil.Popen(
            [sys.executable, "-m", "speechkit", "serve", *map(str, arguments)],
            env=os.environ | {"PORT": "0"} | environment,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        eventually(lambda: "Listening on" in log.read_text() or process.poll() is not None, 120)
        live = Live(
            re.search(r"Listening on ([\w:/.]+)", log.read_text())[1], process=process, log=log
        )
        eventually(lambda: live.health() == 200 or process.poll() is not None, seconds=300)
        yield live
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()
