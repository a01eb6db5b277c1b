from contextlib import ExitStack

import pytest

from tests.helpers import eventually
from tests.realtime.parts import calling, chat_server
from tests.serving import borrowing, in_thread


@pytest.fixture(scope="session")
def _chat():
    with chat_server() as server:
        yield server


@pytest.fixture
def chat(_chat):
    _chat.reset()
    return _chat


@pytest.fixture
def serve(cpu_kit, chat):
    """Makes servers of the CPU default, with the scripted chat model.

    Unless `is_new`, a server has seen already that the model answers at once.
    """
    with ExitStack() as stack:

        def make(engines=cpu_kit, is_new=False, **settings):
            kit = stack.enter_context(borrowing(engines, **{"chat_url": chat.url} | settings))
            if not is_new:
                kit.runtime._chat_traits.unconfirmed[None] = 0
            return stack.enter_context(in_thread(kit))

        yield make


@pytest.fixture
def listener(serve):
    with calling(server := serve(), extra_query={"intent": "transcription"}) as caller:
        assert caller.until("session.created")["session"]["type"] == "transcription"
        caller.server = server
        yield caller


@pytest.fixture
def caller(serve):
    server = serve()
    with calling(server) as caller:
        caller.until("session.created")
        caller.server = server
        yield caller
    eventually(lambda: server.metric("speechkit_conversations") == 0)
