"""Ends a vLLM worker when the process that owns it dies, even by SIGKILL.

Workers import this module because it is named as their extension. The engine's core process
follows a dead worker by itself.
"""

import os
import threading
import time
from contextlib import suppress

import psutil

OWNER_VARIABLE = "SPEECHKIT_ENGINE_OWNER"
POLL_SECONDS = 1.0


class WorkerExtension:
    """Adds nothing to the worker: importing the module is the point."""


def _exit_with(owner: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
    os._exit(1)


def _watch_owner() -> None:
    # A worker on another machine, under Ray, has no such ancestor.
    for ancestor in psutil.Process().parents():
        if str(ancestor.pid) == os.environ.get(OWNER_VARIABLE):
            threading.Thread(target=_exit_with, args=(ancestor,), daemon=True).start()


_watch_owner()
