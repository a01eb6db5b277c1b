"""Options that several commands share."""

from typing import Annotated

from typer import Option

TtsModel = Annotated[
    str | None,
    Option("--tts-model", "--model", help="An Orpheus Hub id or folder, or a Piper voice."),
]
TtsEngine = Annotated[
    str | None, Option("--tts-engine", "--engine", help="auto, vllm, transformers or piper.")
]
CodecModel = Annotated[str | None, Option(help="SNAC's Hub id or folder.")]
