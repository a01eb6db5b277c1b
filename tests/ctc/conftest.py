from functools import cache

import pytest

from speechkit.models.checkpoints.cache import cached_folder


@pytest.fixture(scope="session")
def tiny_ctc(tmp_path_factory):
    """Gives the folder of each kind in scripts/test_models/ctc.py."""
    from scripts.test_models.ctc import write_ctc

    @cache
    def folder(kind):
        write_ctc(made := tmp_path_factory.mktemp(kind), kind)
        return made

    return folder


@pytest.fixture
def own_cache(tmp_path_factory, monkeypatch):
    """Keeps the graphs of tiny models, which no later run can use, out of the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(
        "speechkit.models.ctc.on_onnx.cached_folder",
        lambda _, *others: cached_folder(str(folder), *others),
    )
    return folder
