from contextlib import ExitStack
from functools import partial

import pytest

from scripts.test_data.videos import in_turn, write_video
from speechkit import SpeechKit
from tests.dub.parts import RATE, hum, in_capitals
from tests.helpers import STORY
from tests.realtime.parts import chat_server
from tests.tones import SETTINGS, tone_backends


@pytest.fixture
def tones():
    """Makes kits whose speech is a tone, as long as its text."""
    with tone_backends(), ExitStack() as kits:
        yield lambda **settings: kits.enter_context(SpeechKit(**SETTINGS | settings))


@pytest.fixture
def orpheus(scripted, tiny_orpheus):
    return partial(scripted, tts_model=str(tiny_orpheus))


@pytest.fixture
def chat():
    with chat_server() as server:
        server.answer = in_capitals
        yield server


@pytest.fixture(scope="session")
def humming(tmp_path_factory):
    """A video of 12 s, whose sound is one low tone."""
    return write_video(tmp_path_factory.mktemp("humming") / "hum.mp4", hum(12, 2), RATE)


@pytest.fixture(scope="session")
def dialogue(spoken, other_voices, tmp_path_factory):
    """A video in which a man and a woman take turns, and when each turn starts."""
    clips = [(other_voices[0], spoken)[turn % 2](STORY[turn]) for turn in range(4)]
    sound, starts = in_turn(clips, 16_000, [1, 0.8, 0.8, 0.8, 1])
    return write_video(tmp_path_factory.mktemp("dialogue") / "talk.mp4", sound, 16_000), starts
