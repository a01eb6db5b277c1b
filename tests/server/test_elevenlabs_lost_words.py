"""ElevenLabs' clients read neither headers nor warnings."""

import pytest

from tests.server.test_lost_words import QUOTED, TEXT, live  # noqa: F401
from tests.server.text_sockets import text_socket


@pytest.mark.parametrize("route", ["", "/with-timestamps"])
def test_a_whole_file_that_lost_words_is_an_error(live, route):  # noqa: F811
    reply = live.post(f"/v1/text-to-speech/low{route}", json={"text": TEXT})
    assert reply.status_code == 500 and QUOTED in reply.json()["detail"]["message"]


def test_lost_words_close_a_socket_once_its_other_contexts_have_ended(live):  # noqa: F811
    with text_socket(live, multi=True) as client:
        client.send(" ", context_id="other")
        client.send(TEXT, context_id="cut", close_context=True)
        assert QUOTED in client.until("error", "cut")["message"]
        client.send(context_id="other", close_context=True)
        client.until("isFinal", "other")
        assert client.until_closed() == 1011
