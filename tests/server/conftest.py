from contextlib import ExitStack

import pytest

from tests.serving import in_thread


@pytest.fixture(scope="session")
def cpu_server(cpu_kit):
    with in_thread(cpu_kit) as live:
        yield live


@pytest.fixture(scope="session")
def vllm_server(vllm_handler):
    with in_thread(vllm_handler.kit) as live:
        yield live


@pytest.fixture(params=["cpu_server", pytest.param("vllm_server", marks=pytest.mark.vllm)])
def server(request):
    """The CPU default, and Orpheus on vLLM."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def scripted_server(scripted, tmp_path):
    """Makes servers of Orpheus with a scripted language model. They share one voice store.

    One that must hear needs `asr_engine="auto"`, which loads Whisper-tiny.
    """
    with ExitStack() as servers:

        def make(script=None, **settings):
            settings = {
                "voice_store": tmp_path / "voices",
                "asr_engine": "none",
                "asr_model": "openai/whisper-tiny",
            } | settings
            handler, engine = scripted(**settings)
            live = servers.enter_context(in_thread(handler.kit))
            engine.inner.script = script or engine.inner.script
            engine.calls.clear()
            live.engine = engine
            return live

        yield make
