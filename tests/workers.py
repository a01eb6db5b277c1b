"""Shares a whole run between two pytest-xdist workers, so that nothing costly is made twice."""

import os

import pytest

WORKERS = 2
"""Each may hold two vLLM engines. More would not fit in 16 GB."""
GROUP_OF_FIXTURE = {
    "vllm_handler": "engines",
    "vllm_server": "engines",
    "vllm_whisper_kit": "engines",
    "smol": "engines",  # One of its tests also needs vllm_handler.
    "tiny_nemo": "nemo",
}
"""Tests that use one of these run in one worker. So do the other tests of one file."""

if "PYTEST_XDIST_WORKER" in os.environ:  # The other core is busy, so threads would only wait.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_xdist_auto_num_workers(config):
    """None for a few chosen tests: each worker would have to import and load everything."""
    is_chosen = config.args_source == pytest.Config.ArgsSource.ARGS or config.option.keyword
    return 0 if is_chosen else WORKERS


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if not hasattr(config, "workerinput"):
        return
    groups = {}
    for item in items:
        groups.setdefault(name := _group(item), []).append(item)
        item.add_marker(pytest.mark.xdist_group(name))
    items[:] = [
        item for name in sorted(groups, key=lambda n: _turn(n, groups[n])) for item in groups[name]
    ]


def _group(item):
    # A fixture such as `whisper_kit` has other fixtures' names as its parameters.
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}
    shared = (group for fixture, group in GROUP_OF_FIXTURE.items() if fixture in names)
    return next(shared, item.nodeid.partition("::")[0])


def _turn(name, items):
    """Tests with engines of their own end before the shared engines, which stay, take memory.

    The quick tests come last, so that the workers end together.
    """
    marks = {mark.name for item in items for mark in item.iter_markers()}
    if "vllm" in marks:
        return 1 if name == "engines" else 0
    return 2 if "slow" in marks else 3
