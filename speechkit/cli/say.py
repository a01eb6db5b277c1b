"""speechkit say"""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any

from typer import Argument, Exit, Option

from speechkit.audio.write.encode import StreamEncoder
from speechkit.audio.write.file_writer import AudioFileWriter
from speechkit.audio.write.formats import FORMATS, check_format, format_for_path
from speechkit.cli.console import EXIT_CUT, console, exclusive_output, progress_bar, warn
from speechkit.cli.flags import SAY_FLAGS, STANDARD_STREAM, Values, settle_model, with_options
from speechkit.core.cloning import ClonedVoice
from speechkit.core.errors import InvalidRequestError
from speechkit.core.options import CAPTION_FORMATS, SpeechOptions
from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.formats.transcripts import render_captions
from speechkit.kit import SpeechKit
from speechkit.text.encoding import decode_text


@with_options(SpeechOptions, "How to speak", settings=SAY_FLAGS)
def say(
    text: Annotated[str | None, Argument(help="The text. Without it, standard input.")] = None,
    output: Annotated[
        Path, Option("--output", "-o", help="The audio file, or - for standard output.")
    ] = Path("speech.wav"),
    file: Annotated[Path | None, Option("--file", "-f", help="Read the text from here.")] = None,
    encoding: Annotated[str | None, Option(help="Of the file, if it is not Unicode.")] = None,
    format: Annotated[
        str | None, Option(help=f"{', '.join(FORMATS)}. By default, the output's suffix.")
    ] = None,
    features: Annotated[Path | None, Option(help="A voice that `enroll` wrote.")] = None,
    reference_audio: Annotated[Path | None, Option(help="A recording to clone.")] = None,
    reference_text: Annotated[
        str | None, Option(help="What it says. By default, transcribed.")
    ] = None,
    method: Annotated[str, Option(help="How to clone it: m1 or m2.")] = "m2",
    timestamps: Annotated[
        Path | None, Option(help="Write the words' times to this .json, .srt or .vtt file.")
    ] = None,
    *,
    settings: Values,
    options: Values,
) -> None:
    """Speak a text of any length into an audio file."""
    if sum(choice is not None for choice in (options["voice"], features, reference_audio)) > 1:
        raise InvalidRequestError("Give only one of --voice, --features and --reference-audio.")
    if reference_text is not None and reference_audio is None:
        raise InvalidRequestError("--reference-text needs --reference-audio.")
    if options["language"] is not None and not (options["verify"] or timestamps):
        raise InvalidRequestError(
            "--language is for --verify and --timestamps; see --translate-to."
        )
    captions_format = _captions_format(timestamps, file) if timestamps else None
    words = _read_text(text, file, encoding)
    options["timestamps"] = timestamps is not None
    SpeechOptions.of(options)  # A wrong one is refused before a model loads.
    settle_model("tts_model", settings, options)
    piped = str(output) == STANDARD_STREAM
    samples = 0
    with (
        _piped_audio(format) if piped else _audio_file(output, format) as write,
        SpeechKit(**settings) as kit,
    ):
        if cloned := _cloned_voice(kit, features, reference_audio, reference_text, method):
            options["voice"] = cloned
        with (
            kit.stream(words, live=piped, **options) as stream,
            progress_bar("Speaking") as show,
        ):
            for chunk in stream:
                write(chunk)
                samples += len(chunk)
                show(stream.report.progress)
    report = stream.report
    for part in report.checked_parts:
        if check := part.check:
            console.print(
                f"{part.start:7.1f} s  score {check.score:.2f}  tries {check.tries}",
                shorten(part.text, 50),
            )
    warn(report.warnings)
    if timestamps and captions_format:
        timestamps.write_bytes(render_captions(report.captions, captions_format).encode())
        console.print(f"Wrote {timestamps}")
    if not piped:
        console.print(f"Wrote {samples / OUTPUT_RATE:.1f} s of speech to {output}")
    if report.finish_reason != "stop" or not report.passed:
        raise Exit(EXIT_CUT)


def _captions_format(path: Path, source: Path | None) -> str:
    """Checked before the work."""
    if (format := path.suffix.lower().lstrip(".")) not in CAPTION_FORMATS:
        raise InvalidRequestError("--timestamps must name a .json, .srt or .vtt file.")
    if not path.parent.is_dir() or path.is_dir():
        raise InvalidRequestError(f"{path} cannot be written: it needs a folder to be in.")
    if source is not None and path.resolve() == source.resolve():
        raise InvalidRequestError("The captions would overwrite the text.")
    return format


def _read_text(text: str | None, file: Path | None, encoding: str | None) -> str:
    if file is not None and text is not None:
        raise InvalidRequestError("Give the text or --file, not both.")
    if file is not None and str(file) != STANDARD_STREAM:
        text = decode_text(file.read_bytes(), str(file), encoding)
    elif text is None or text == STANDARD_STREAM:
        if sys.stdin.isatty():
            console.print("Type the text, then press Ctrl-D.")
        text = decode_text(sys.stdin.buffer.read(), "Standard input", encoding)
    if not text.strip():
        raise InvalidRequestError("There is no text to speak.")
    return text


def _cloned_voice(
    kit: SpeechKit, features: Path | None, audio: Path | None, text: str | None, method: Any
) -> ClonedVoice | None:
    if features is not None:
        return kit.import_features(decode_text(features.read_bytes(), str(features)))
    if audio is None:
        return None
    voice = kit.enroll([(text.strip() if text else None, audio)], method=method)
    if not text:
        console.print(f"Heard in {audio}: {voice.texts[0]}")
    warn(voice.warnings)
    return voice


@contextmanager
def _audio_file(path: Path, format: str | None) -> Iterator[Callable[[Samples], None]]:
    writer = AudioFileWriter(path, OUTPUT_RATE, format or format_for_path(path))
    try:
        with writer:
            yield writer.write
    except BaseException:
        if writer.partial_path is not None and writer.partial_path.exists():
            console.print(f"The speech so far is in {writer.partial_path}")
        raise


@contextmanager
def _piped_audio(format: str | None) -> Iterator[Callable[[Samples], None]]:
    check_format(format or "wav", OUTPUT_RATE)
    if sys.stdout.isatty():
        raise InvalidRequestError("Standard output is a terminal. Pipe it, or give -o FILE.")

    with (
        exclusive_output() as send,
        closing(StreamEncoder(format or "wav", OUTPUT_RATE)) as encoder,
    ):
        yield lambda samples: send(encoder.push(samples))
        send(encoder.finish())
