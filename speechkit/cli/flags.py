"""Flags that several commands share, and those that come from the declared options."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, TypeAlias

from typer import Option

from speechkit.core.declaration import KINDS, Options
from speechkit.core.errors import spelled
from speechkit.runtime.backends import engine_names

STANDARD_STREAM = "-"

Command: TypeAlias = Callable[..., None]

TtsModel = Annotated[
    str | None,
    Option("--tts-model", "--model", help="An Orpheus Hub id or folder, or a Piper voice."),
]
TtsEngine = Annotated[
    str | None, Option("--tts-engine", "--engine", help=", ".join(engine_names("tts")))
]
CodecModel = Annotated[str | None, Option(help="SNAC's Hub id or folder.")]
AsrModel = Annotated[
    str | None, Option(help="A Whisper or NeMo Hub id or folder, or a .nemo file.")
]
AsrEngine = Annotated[str | None, Option(help=", ".join(engine_names("asr")))]
VoiceStore = Annotated[str | None, Option(help="The folder or fsspec URL of stored voices.")]


def flags(declaration: type[Options]) -> dict[str, str]:
    return {name: "--" + name.replace("_", "-") for name in declaration.declared()}


def with_flags(declaration: type[Options], title: str) -> Callable[[Command], Command]:
    """Gives a command's `**options` a flag for each declared option that it has no argument for."""

    def decorate(command: Command) -> Command:
        own = signature(command).parameters
        parameters = [each for each in own.values() if each.kind != each.VAR_KEYWORD]
        for name, option in declaration.declared().items():
            if name not in own and option.kind in KINDS:
                flag = Option(
                    flags(declaration)[name], help=option.field.description, rich_help_panel=title
                )
                annotation = Annotated[option.kind | None, flag]  # type: ignore[name-defined]
                parameters.append(
                    Parameter(
                        name,
                        Parameter.KEYWORD_ONLY,
                        default=option.field.default,
                        annotation=annotation,
                    )
                )
        wrapped: Any = spelled(flags(declaration))(command)
        wrapped.__signature__ = Signature(parameters)
        wrapped.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapped  # type: ignore[no-any-return]

    return decorate
