"""speechkit voices"""

from typing import Annotated

from typer import Option, echo

from speechkit.cli.console import console
from speechkit.cli.flags import CodecModel, TtsEngine, TtsModel, VoiceStore
from speechkit.kit import SpeechKit


def voices(
    delete: Annotated[str | None, Option(help="Delete this voice, by id or name.")] = None,
    voice_store: VoiceStore = None,
    with_built_in: Annotated[
        bool, Option("--all", help="List the model's built-in voices too, first.")
    ] = False,
    tts_model: TtsModel = None,
    tts_engine: TtsEngine = None,
    codec_model: CodecModel = None,
) -> None:
    """List the stored voices, which `enroll --name` adds to."""
    with SpeechKit(
        voice_store=voice_store, tts_model=tts_model, tts_engine=tts_engine, codec_model=codec_model
    ) as kit:
        if delete is not None:
            console.print(f"Deleted {kit.delete_voice(delete).name}")
            return
        for name in kit.voices if with_built_in and kit.settings.tts_engine != "none" else ():
            echo(f"built-in\t{name}".encode())
        for voice in kit.stored_voices():
            echo(f"{voice.id}\t{voice.name}".encode())
