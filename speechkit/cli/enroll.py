"""speechkit enroll"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from speechkit.cli.console import console, exclusive_output, warn
from speechkit.cli.flags import TTS_FLAGS, Values, with_flags
from speechkit.core.errors import InvalidRequestError
from speechkit.kit import SpeechKit
from speechkit.voices import StoredVoice


@with_flags(settings=TTS_FLAGS)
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
    name: Annotated[str | None, Option(help="Store the voice under this name instead.")] = None,
    *,
    settings: Values,
) -> None:
    """Turn recordings into a stored voice, or into cloning features."""
    if name is not None and output is not None:
        raise InvalidRequestError("Give --name or --output, not both.")
    texts: list[str | None] = [*text] if text else [None] * len(recordings)
    if len(texts) != len(recordings):
        raise InvalidRequestError(
            f"Give one --text for each recording: there are {len(texts)} for {len(recordings)}."
        )
    with exclusive_output() as send, SpeechKit(**settings) as kit:
        pairs = list(zip(texts, recordings, strict=True))
        voice = kit.enroll(pairs) if name is None else kit.create_voice(name, pairs)
        for path, heard in () if text else zip(recordings, voice.texts, strict=True):
            console.print(f"Heard in {path}: {heard}")
        if isinstance(voice, StoredVoice):
            send(f"{voice.id}\n".encode())
            return
        warn(voice.warnings)
        features = f"{kit.export_features(voice)}\n".encode()
        if output is None:
            send(features)
        else:
            output.write_bytes(features)
            console.print(f"Wrote the voice to {output}")
