"""The `speechkit` command."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from speechkit.cli.bench import bench
from speechkit.cli.check import check
from speechkit.cli.console import EXIT_INTERRUPTED, console, warn
from speechkit.cli.deploy import deploy
from speechkit.cli.dub import dub
from speechkit.cli.say import say
from speechkit.cli.serve import serve
from speechkit.cli.transcribe import transcribe
from speechkit.cli.voices import enroll, voices
from speechkit.core.errors import SpeechKitError
from speechkit.core.settings import unknown_variables
from speechkit.core.suggest import near_miss
from speechkit.core.version import version
from speechkit.runtime.lazy import is_any_loading


class _Commands(TyperGroup):
    """Typer's own suggestions include names that only look alike."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _only_near_misses():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _only_near_misses():
            return super().invoke(ctx)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands and (close := near_miss(args[0], self.commands)):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {close!r}?")
        return super().resolve_command(ctx, args)


@contextmanager
def _only_near_misses() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Its class is Click's or Typer's, by version.
        if similar := (details := vars(error)).get("possibilities"):
            close = near_miss(details.get("option_name") or details["command_name"], similar)
            details["possibilities"] = [close] if close else None
        raise


app = typer.Typer(
    cls=_Commands,
    suggest_commands=False,
    help="Speak, transcribe, dub and clone. Settings also come from SPEECHKIT_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (say, transcribe, dub, enroll, voices, serve, deploy, check, bench):
    app.command()(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"speechkit {version()}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    warn(unknown_variables())
    if os.getenv("SPEECHKIT_PORT", "").startswith("tcp://"):
        del os.environ["SPEECHKIT_PORT"]  # Kubernetes sets it, for a service named speechkit.


def main() -> None:
    try:
        app(prog_name="speechkit")
    except (SpeechKitError, OSError) as error:
        console.print(f"error: {error}", style="red")
        raise SystemExit(1) from None
    except SystemExit as end:
        # A load cannot be stopped, and torch aborts if Python shuts down under it.
        if end.code == EXIT_INTERRUPTED and is_any_loading():
            sys.stdout.flush()
            os._exit(EXIT_INTERRUPTED)
        raise
