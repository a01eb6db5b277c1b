"""speechkit voices"""

from typing import Annotated

from typer import Option, echo

from speechkit.cli.console import console
from speechkit.cli.flags import TTS_FLAGS, Values, with_flags
from speechkit.kit import SpeechKit


@with_flags(settings=TTS_FLAGS)
def voices(
    delete: Annotated[str | None, Option(help="Delete this voice, by id or name.")] = None,
    with_built_in: Annotated[
        bool, Option("--all", help="List the model's built-in voices first, with languages.")
    ] = False,
    owner: Annotated[
        str | None, Option(help="An API key's name: its voices, in place of the shared ones.")
    ] = None,
    *,
    settings: Values,
) -> None:
    """List the stored voices, with their consents. `enroll --name` adds one."""
    with SpeechKit(**settings) as kit:
        if delete is not None:
            console.print(f"Deleted {kit.delete_voice(delete, owner).name}")
            return
        if with_built_in and kit.settings.tts_engine != "none":
            for name, languages in kit.voice_languages.items():
                echo(f"built-in\t{name}\t{','.join(languages)}".rstrip("\t").encode())
        for voice in kit.stored_voices(owner):
            # A consent may be any text that a caller sent, with tabs or a terminal's commands.
            consent = "".join(each if each.isprintable() else " " for each in voice.consent or "")
            echo(f"{voice.id}\t{voice.name}\t{consent}".rstrip("\t").encode())
