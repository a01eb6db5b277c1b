"""Options that several commands share."""

from typing import Annotated

from typer import Option

from speechkit.runtime.backends import engine_names

STANDARD_STREAM = "-"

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
