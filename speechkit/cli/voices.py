"""speechkit voices"""

from typing import Annotated

from typer import Option, echo

from speechkit.cli.console import console
from speechkit.cli.flags import VoiceStore
from speechkit.kit import SpeechKit


def voices(
    delete: Annotated[str | None, Option(help="Delete this voice, by id or name.")] = None,
    voice_store: VoiceStore = None,
) -> None:
    """List the stored voices, which `enroll --name` adds to."""
    with SpeechKit(voice_store=voice_store) as kit:
        if delete is not None:
            console.print(f"Deleted {kit.delete_voice(delete).name}")
            return
        for voice in kit.stored_voices():
            echo(f"{voice.id}\t{voice.name}".encode())
