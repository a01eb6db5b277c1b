"""speechkit enroll, and speechkit voices"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TypeAlias

from typer import Argument, Exit, Option, echo

from speechkit.cli.console import EXIT_CUT, console, exclusive_output, warn
from speechkit.cli.flags import TTS_FLAGS, Values, with_flags
from speechkit.cli.outputs import Kind, Outputs, Overwrite, named_file
from speechkit.core.errors import InvalidRequestError
from speechkit.core.settings import Settings
from speechkit.core.warnings import has_loss
from speechkit.kit import SpeechKit
from speechkit.runtime.fingerprints import named_files
from speechkit.voices.enroll import (
    CHECK_TRANSCRIPT_HELP,
    LANGUAGE_HELP,
    WrongTranscriptError,
    refusing,
)

FEATURES_MODE = 0o600
"""Whoever can read them can speak in that voice."""

CheckTranscript: TypeAlias = Annotated[bool, Option(help=CHECK_TRANSCRIPT_HELP)]
RecordingLanguage: TypeAlias = Annotated[str | None, Option(help=LANGUAGE_HELP)]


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
    language: RecordingLanguage = None,
    check_transcript: CheckTranscript = True,
    overwrite: Overwrite = False,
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
    outputs = Outputs([*recordings, *named_files(loaded := Settings.load(**settings))], overwrite)
    if (output := named_file(output)) is None:
        outputs.claim_standard_output()
    else:
        outputs.claim(output, Kind.FEATURES)
    with exclusive_output() as send, SpeechKit(loaded) as kit, naming_transcript_flag():
        pairs = list(zip(texts, recordings, strict=True))
        if name is None:
            voice = kit.enroll(pairs, language=language, check_transcript=check_transcript)
            said, notes, result = voice.texts, voice.warnings, kit.export_features(voice)
        else:
            files = [(words, path.read_bytes()) for words, path in pairs]
            work = kit.runtime.create_voice(name, files, None, refusing(check_transcript), language)
            stored, notes = kit.bridge.call(work)
            said, result = stored.texts, stored.id
        for path, heard in () if text else zip(recordings, said, strict=True):
            console.print(f"Heard in {path}: {heard}")
        warn(notes)
        if output is None:
            send(f"{result}\n".encode())
        else:
            outputs.write(output, Kind.FEATURES, f"{result}\n".encode(), FEATURES_MODE)
    if has_loss(notes):
        raise Exit(EXIT_CUT)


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


@contextmanager
def naming_transcript_flag() -> Iterator[None]:
    try:
        yield
    except WrongTranscriptError as error:
        raise WrongTranscriptError.because(error.mismatch, "give --no-check-transcript") from None
