"""Puts a ready engine in the place of a default model, through the table of back ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast
from unittest.mock import patch

from speechkit import SpeechKit
from speechkit.core.protocols import Recognizer, Synthesizer
from speechkit.core.settings import Settings
from speechkit.models.backend import Backend, Task
from speechkit.runtime import registry


@contextmanager
def standing_in(settings: Settings, task: Task, engine: Synthesizer | Recognizer) -> Iterator[None]:
    """A kit with these settings that loads its default meanwhile gets `engine`."""
    name, asked = registry.model_name(task, settings), getattr(settings, f"{task}_engine")
    row = Backend("stand-in", asked, task, lambda model: model.name == name, lambda _: engine)
    with patch.object(registry, "BACKENDS", [row, *registry.BACKENDS]):
        yield


def load_stand_in(kit: SpeechKit, task: Task, engine: Synthesizer | Recognizer) -> None:
    """The kit must not have used its default for this task yet."""
    with standing_in(kit.settings, task, engine):
        kit.bridge.call(kit.runtime.catalog.default_engine(task).get())


def default_recognizer(kit: SpeechKit) -> Recognizer:
    return cast(Recognizer, kit.bridge.call(kit.runtime.catalog.default_engine("asr").get()))
