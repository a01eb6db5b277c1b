"""speechkit transcribe"""

import sys
from contextlib import nullcontext
from dataclasses import replace
from io import BufferedReader
from pathlib import Path
from typing import Annotated, BinaryIO

from typer import Argument, Exit, Option

from speechkit.audio.read.pipe import Pipe
from speechkit.cli.console import EXIT_CUT, console, exclusive_output, progress_bar, warn
from speechkit.cli.flags import (
    ASR_FLAGS,
    MODELS_FLAG,
    STANDARD_STREAM,
    Speakers,
    Values,
    apply_model_flag,
    known_speakers,
    speaker_files,
    with_options,
)
from speechkit.cli.live_transcript import can_follow, print_live
from speechkit.cli.outputs import KeptFileError, Kind, Outputs, Overwrite, named_file
from speechkit.core.errors import InvalidRequestError, spelled
from speechkit.core.options import TranscribeOptions
from speechkit.core.settings import Settings
from speechkit.core.transcript import Transcript
from speechkit.formats.transcripts import (
    SUBTITLE_FORMATS,
    TRANSCRIPT_FORMATS,
    check_transcript_format,
    render,
)
from speechkit.kit import SpeechKit
from speechkit.runtime.fingerprints import named_files

FORMAT_BY_SUFFIX = {".json": "verbose_json", ".srt": "srt", ".vtt": "vtt"}


@with_options(TranscribeOptions, "How to transcribe", settings=[*ASR_FLAGS, MODELS_FLAG])
def transcribe(
    files: Annotated[list[Path], Argument(help="Audio or video files, or - for standard input.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A file, or a folder for several recordings.")
    ] = None,
    format: Annotated[
        str | None,
        Option(help=f"{', '.join(TRANSCRIPT_FORMATS)}. By default, the output's suffix, or text."),
    ] = None,
    speaker: Speakers = None,
    live: Annotated[
        bool | None,
        Option(help="Print the words of - as they are spoken. By default, if the pipe is live."),
    ] = None,
    overwrite: Overwrite = False,
    *,
    settings: Values,
    options: Values,
) -> None:
    """Write down what recordings say."""
    output = named_file(output)
    format = format or FORMAT_BY_SUFFIX.get(output.suffix.lower() if output else "", "text")
    check_transcript_format(format)
    options["known_speakers"] = known = known_speakers(speaker)
    with spelled({"known_speakers": "--speaker"}):
        asked = TranscribeOptions.of(options | {"known_speakers": tuple(known.items())})
    if format == "json" and asked.names_speakers:
        format = "diarized_json"
    options["diarize"] |= format == "diarized_json"
    apply_model_flag("asr_model", settings, options)
    loaded = Settings.load(**settings)
    sources = [sys.stdin if str(file) == STANDARD_STREAM else file for file in files]
    outputs = Outputs([*sources, *speaker_files(speaker).values(), *named_files(loaded)], overwrite)
    targets, status = _targets(files, output, format), 0
    is_followed = _may_follow(files, targets, format, asked, live)
    is_batch = targets != [output]
    if not (jobs := _claimed(files, targets, outputs, is_batch)):
        return
    piping = Pipe(sys.stdin.fileno()) if is_followed else nullcontext()
    with exclusive_output() as send, piping as pipe, SpeechKit(loaded) as kit:
        if pipe and (live or pipe.is_live()):
            is_whole = print_live(kit, pipe, replace(asked, model=options["model"]), send)
            raise Exit(0 if is_whole else EXIT_CUT)
        stdin = BufferedReader(pipe) if pipe else None
        if format in SUBTITLE_FORMATS:
            chosen = replace(asked, model=options["model"])
            abilities = kit.bridge.call(kit.runtime.transcription.abilities(chosen))
            options["word_times"] |= abilities.word_times
        for file, target in jobs:
            try:
                transcript = _transcribe(kit, file, stdin, options)
                warn(f"{file}: {warning}" for warning in transcript.warnings)
                if target is None:
                    send(render(transcript, format).encode())
                else:
                    outputs.write(target, Kind.TRANSCRIPT, render(transcript, format).encode())
            except InvalidRequestError as error:  # One bad file must not cost the others.
                console.print(f"error: {file}: {error}", style="red")
                status = 1
                continue
            if transcript.finish_reason != "stop":
                status = status or EXIT_CUT
    raise Exit(status)


def _may_follow(
    files: list[Path],
    targets: list[Path | None],
    format: str,
    asked: TranscribeOptions,
    live: bool | None,
) -> bool:
    is_plain = (files, targets, format) == ([Path(STANDARD_STREAM)], [None], "text")
    if live and not (is_plain and can_follow(asked)):
        raise InvalidRequestError(
            "--live prints plain text from - alone, with no -o, speakers or split channels."
        )
    is_wanted = is_plain and can_follow(asked) and live is not False
    return is_wanted and bool(live or not sys.stdin.seekable())


def _transcribe(kit: SpeechKit, file: Path, stdin: BinaryIO | None, options: Values) -> Transcript:
    source = (stdin or sys.stdin.buffer) if str(file) == STANDARD_STREAM else file
    with kit.stream_transcript(source, **options) as stream, progress_bar(file.name) as show:
        for _ in stream:
            show(stream.transcript.progress)
    return stream.transcript


def _targets(files: list[Path], output: Path | None, format: str) -> list[Path | None]:
    """Where each transcript goes. None is standard output."""
    if output is None:
        if len(files) > 1 and format in SUBTITLE_FORMATS:
            raise InvalidRequestError("Subtitles for several recordings need -o FOLDER.")
        return [None] * len(files)
    if len(files) == 1 and not output.is_dir():
        return [output]
    is_named_as_file = output.suffix.lower() in (*FORMAT_BY_SUFFIX, ".txt")
    if not output.is_dir() and (is_named_as_file or output.exists()):
        raise InvalidRequestError("With several recordings, -o must name a folder.")
    output.mkdir(parents=True, exist_ok=True)
    suffix = format if format in SUBTITLE_FORMATS else "txt" if format == "text" else "json"
    return [output / f"{file.stem}.{suffix}" for file in files]


def _claimed(
    files: list[Path], targets: list[Path | None], outputs: Outputs, is_batch: bool
) -> list[tuple[Path, Path | None]]:
    """The recordings to transcribe, each with its target."""
    if None in targets:
        outputs.claim_standard_output()
    jobs = []
    for file, target in zip(files, targets, strict=True):
        try:
            if target is not None:
                outputs.claim(target, Kind.TRANSCRIPT)
            jobs.append((file, target))
        except KeptFileError:
            if not is_batch:
                raise
            warn([f"Skipped {file}, since {target} is there already. --overwrite replaces it."])
    return jobs
