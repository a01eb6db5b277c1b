"""The one family of errors. Each front end maps `code` in one place."""


class SpeechKitError(Exception):
    """An error whose message is meant for the caller. `param` names the field at fault."""

    code = "error"

    def __init__(self, message: str, *, param: str | None = None) -> None:
        super().__init__(message)
        self.param = param


class InvalidRequestError(SpeechKitError):
    """The caller's input is wrong."""

    code = "invalid_request"


class LimitError(InvalidRequestError):
    """The input is past a limit, which the message names."""

    code = "limit_exceeded"


class UnsupportedError(SpeechKitError):
    """The loaded engine cannot do this. The message names one that can."""

    code = "unsupported"


class SetupError(SpeechKitError):
    """A setting, a model or the installation is wrong."""

    code = "setup_error"


class EngineError(SpeechKitError):
    """A model failed on valid input."""

    code = "engine_error"


class NoAudioError(EngineError):
    """The model ended without one frame of audio."""

    code = "no_audio"

    def __init__(self, prompt_tokens: int, generated_tokens: int) -> None:
        super().__init__("Model generated no audio tokens.")
        self.prompt_tokens = prompt_tokens
        self.generated_tokens = generated_tokens


def describe(error: BaseException) -> str:
    """A message that is never empty, since clients take an empty one for success."""
    return str(error).strip() or type(error).__name__
