"""The `speechkit` command."""

import typer

from speechkit.cli.bench import bench
from speechkit.cli.check import check
from speechkit.cli.console import console
from speechkit.cli.deploy import deploy
from speechkit.cli.enroll import enroll
from speechkit.cli.say import say
from speechkit.cli.serve import serve
from speechkit.cli.transcribe import transcribe
from speechkit.cli.voices import voices
from speechkit.core.errors import SpeechKitError

app = typer.Typer(
    help="Speak, transcribe and clone voices. Settings also come from SPEECHKIT_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (say, transcribe, enroll, voices, serve, deploy, check, bench):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="speechkit")
    except (SpeechKitError, OSError) as error:
        console.print(f"error: {error}", style="red")
        raise SystemExit(1) from None
