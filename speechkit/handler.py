"""EndpointHandler: the synchronous shell that Inference Endpoints loads."""

import logging
import os
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from speechkit.core.collector import short_pauses
from speechkit.core.settings import Settings
from speechkit.core.version import version
from speechkit.kit import SpeechKit
from speechkit.runtime.repository import settings_for_repository
from speechkit.wire.handler.dispatch import answer
from speechkit.wire.handler.reply import error_reply
from speechkit.wire.handler.request import parse_request

logger = logging.getLogger(__name__)


class EndpointHandler:
    """The handler that a Hugging Face Inference Endpoint loads, and calls with each request.

    Making one loads the models and runs each once. Any number of threads may then call it.

    Args:
        path: The folder of the model to serve. Without one, the settings choose the models.
        **overrides: Settings, which take precedence over the `SPEECHKIT_*` variables.

    Raises:
        SpeechKitError: A setting is wrong, or a model cannot be loaded.
    """

    def __init__(self, path: str | os.PathLike[str] = "", **overrides: Any) -> None:
        logger.info("speechkit %s", version())
        self.kit = SpeechKit(settings_for_repository(os.fspath(path), Settings.load(**overrides)))
        try:
            self.kit.warm_up()
            if self.kit.settings.routes:
                from speechkit.server.container import take_over_routes

                take_over_routes(self.kit)
        except BaseException:
            self.kit.close()
            raise
        # Last, since the container's server is found among the objects that this hides.
        self._serving = ExitStack()
        self._serving.enter_context(short_pauses(self.kit.runtime.open_streams))

    def __call__(self, data: dict[str, Any]) -> Any:
        """Answer a request dict with a reply dict, or with a list of them if `inputs` is a list.

        It never raises: a request that fails gets `{"error": text}`.
        """
        try:
            request = parse_request(data, self.kit.settings)
            return self.kit.bridge.call(answer(self.kit.runtime, request))
        except Exception as error:
            return error_reply(error, data)

    def enroll_user(self, enrollment_pairs: Sequence[Any], language: str | None = None) -> str:
        """Turn recordings of a voice into the string that requests send as `cloning_features`.

        Args:
            enrollment_pairs: Pairs of a text and a recording of it, in base64 or as bytes.
                A text of None is transcribed. One that is not what is said gives a `UserWarning`.
            language: The recordings' language, which chooses their recognizer.

        Raises:
            SpeechKitError: A recording is unreadable or past a limit, or the model cannot clone.
        """
        data = {"enroll_user": True, "enrollments": enrollment_pairs, "language": language}
        request = parse_request(data, self.kit.settings)
        reply: Any = self.kit.bridge.call(answer(self.kit.runtime, request))
        for note in reply["warnings"]:
            warnings.warn(note, stacklevel=2)
        return str(reply["cloning_features"])

    def close(self) -> None:
        """End the engines' processes, as at exit, and give Python's collector its settings back."""
        self._serving.close()
        self.kit.close()
