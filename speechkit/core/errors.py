"""The one family of errors. Each front end maps `code` in one place."""

import logging
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from typing import Self

logger = logging.getLogger(__name__)


class SpeechKitError(Exception):
    """An error whose message is meant for the caller. `param` names the field at fault."""

    code = "error"
    _fault: str | None = None

    def __init__(
        self,
        message: str,
        *,
        param: str | None = None,
        code: str | None = None,
        quoting: str | None = None,
    ) -> None:
        """`quoting` is another program's words. They may repeat a user's, so no log has them."""
        super().__init__(f"{message}: {quoting}" if quoting else message)
        self.summary = message
        self.param = param
        if code is not None:
            self.code = code

    @classmethod
    def about(cls, param: str, fault: str) -> Self:
        """An error whose message starts with the field's name, which `spelled` may change."""
        error = cls(f"{param} {fault}", param=param)
        error._fault = fault
        return error


class InvalidRequestError(SpeechKitError):
    """The caller's input is wrong."""

    code = "invalid_request"

    @classmethod
    def unless(cls, rules: Iterable[tuple[str, bool, str]]) -> None:
        """Raise for the first broken rule: a field, whether it holds, and what it must be."""
        for name, holds, rule in rules:
            if not holds:
                raise cls.about(name, f"must be {rule}.")


class MissingTextError(InvalidRequestError):
    """There is nothing to speak."""


class LimitError(InvalidRequestError):
    """The input is past a limit, which the message names."""

    code = "limit_exceeded"


class TooLargeError(LimitError):
    """The upload itself is past its limit."""

    code = "too_large"


class NotFoundError(InvalidRequestError):
    code = "not_found"


class ConflictError(InvalidRequestError):
    """The name is taken, or something stored depends on what is to be deleted."""

    code = "conflict"


class ForbiddenError(InvalidRequestError):
    """This caller may not do that."""

    code = "forbidden"


class StoreError(SpeechKitError):
    """The voice store failed, or holds something that cannot be read."""

    code = "store_error"


class UnsupportedError(SpeechKitError):
    """The loaded engine cannot do this. The message names one that can."""

    code = "unsupported"


class NoSpeakerEncoderError(UnsupportedError):
    """Nothing is installed that tells voices apart."""


class SetupError(SpeechKitError):
    """A setting, a model or the installation is wrong."""

    code = "setup_error"


class EngineError(SpeechKitError):
    """A model failed on valid input."""

    code = "engine_error"


class ChatError(EngineError):
    """The chat model's server failed, stalled or refused."""

    code = "chat_error"


class NoAudioError(EngineError):
    """The model ended without one frame of audio."""

    code = "no_audio"

    def __init__(self, prompt_tokens: int, generated_tokens: int) -> None:
        super().__init__("Model generated no audio tokens.")
        self.prompt_tokens = prompt_tokens
        self.generated_tokens = generated_tokens


@contextmanager
def spelled(names: Mapping[str, str]) -> Iterator[None]:
    """Make errors name a field as the caller wrote it. `names` maps our names to the caller's."""
    try:
        yield
    except SpeechKitError as error:
        if error.param is None or error.param not in names:
            raise
        renamed = copy(error)  # Callers may share one error.
        renamed.param = names[error.param]
        if error._fault is not None:
            renamed.args = (f"{renamed.param} {error._fault}",)
        raise renamed from None


def code_of(error: BaseException) -> str:
    return error.code if isinstance(error, SpeechKitError) else "internal_error"


def describe(error: BaseException) -> str:
    """A message that is never empty, since clients take an empty one for success."""
    message = str(error).strip() or type(error).__name__
    return message.encode(errors="backslashreplace").decode()  # It may quote a lone surrogate.


def log_unexpected(error: BaseException) -> None:
    """Log where a bug struck, without its message, which may quote a user's text."""
    if not isinstance(error, SpeechKitError):
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error("Unexpected %s:\n%s", type(error).__name__, frames)
