"""speechkit enroll"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from speechkit.cli.console import console, exclusive_output, warn
from speechkit.cli.options import CodecModel, TtsEngine, TtsModel
from speechkit.core.errors import InvalidRequestError
from speechkit.kit import SpeechKit


def enroll(
    recordings: Annotated[
        list[Path], Argument(help="Recordings of one speaker.", exists=True, dir_okay=False)
    ],
    text: Annotated[
        list[str] | None,
        Option("--text", "-t", help="What each recording says, in order. By default, transcribed."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the features here, instead of printing.")
    ] = None,
    tts_model: TtsModel = None,
    tts_engine: TtsEngine = None,
    codec_model: CodecModel = None,
) -> None:
    """Turn recordings into cloning features, for `say --features` and the handler."""
    texts: list[str | None] = [*text] if text else [None] * len(recordings)
    if len(texts) != len(recordings):
        raise InvalidRequestError(
            f"Give one --text for each recording: there are {len(texts)} for {len(recordings)}."
        )
    with (
        exclusive_output() as send,
        SpeechKit(tts_model=tts_model, tts_engine=tts_engine, codec_model=codec_model) as kit,
    ):
        voice = kit.enroll(list(zip(texts, recordings, strict=True)))
        for path, heard in zip(recordings, voice.texts, strict=True):
            if not text:
                console.print(f"Heard in {path}: {heard}")
        warn(voice.warnings)
        features = f"{kit.export_features(voice)}\n".encode()
        if output is None:
            send(features)
        else:
            output.write_bytes(features)
            console.print(f"Wrote the voice to {output}")
