"""Runs work in a child process that the system holds to a cap on CPU time and on memory."""

import logging
import multiprocessing
import resource
import signal
import sys
from contextlib import contextmanager

import psutil
import pytest

from speechkit.core.errors import SpeechKitError
from tests.serving import Live, with_tones

CPU_SECONDS = 2
MORE_BYTES = 300 * 10**6

needs_caps = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the caps.")


def outcome(work, *arguments):
    """What `work` gives, or the error with which it refuses. Any other end fails the test."""
    with _child(_work, work, arguments) as pipe:
        return pipe.recv()


@contextmanager
def server(**settings):
    """The caps are on all that it does once it is ready. It must log no error."""
    with _child(_serve, settings) as pipe:
        yield Live(pipe.recv())
        pipe.send("done")
        assert pipe.recv() == []


@contextmanager
def _child(target, *arguments):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "speechkit.cli.narration"])
    ours, theirs = context.Pipe()
    process = context.Process(target=target, args=(theirs, *arguments))
    process.start()
    theirs.close()
    try:
        yield ours
    except (EOFError, OSError):
        process.join(5)
        assert process.exitcode != -signal.SIGPROF, f"It took over {CPU_SECONDS} s of CPU."
        raise
    finally:
        process.kill()
        process.join()


def _cap():
    most = psutil.Process().memory_info().data + MORE_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    # Unlike RLIMIT_CPU it starts now, and counts fractions. Its signal ends the process.
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)


def _work(pipe, work, arguments):
    _cap()
    try:
        pipe.send(work(*arguments))
    except SpeechKitError as error:
        pipe.send(error)


def _serve(pipe, settings):
    with with_tones(**settings) as live:
        errors, handler = [], logging.Handler(logging.ERROR)
        handler.emit = lambda record: errors.append(handler.format(record))
        for name in ("", "speechkit", "uvicorn"):
            logging.getLogger(name).addHandler(handler)
        _cap()
        pipe.send(live.url)
        pipe.recv()
        pipe.send(errors)
