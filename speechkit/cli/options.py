"""Options that several commands share."""

from typing import Annotated

from typer import Option

STANDARD_STREAM = "-"

TtsModel = Annotated[
    str | None,
    Option("--tts-model", "--model", help="An Orpheus Hub id or folder, or a Piper voice."),
]
TtsEngine = Annotated[
    str | None, Option("--tts-engine", "--engine", help="auto, vllm, transformers or piper.")
]
CodecModel = Annotated[str | None, Option(help="SNAC's Hub id or folder.")]
AsrModel = Annotated[
    str | None, Option(help="A Whisper or NeMo Hub id or folder, or a .nemo file.")
]
AsrEngine = Annotated[str | None, Option(help="auto, vllm, ctranslate2 or nemo.")]
VoiceStore = Annotated[str | None, Option(help="The folder or fsspec URL of stored voices.")]
