"""speechkit say"""

import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any

from typer import Argument, Exit, Option

from speechkit.audio.write.formats import FORMATS, check_format, format_for_path
from speechkit.audio.write.tagging import HOLD_CHAPTERS
from speechkit.cli.console import EXIT_CUT, console, exclusive_output, progress_bar, warn
from speechkit.cli.dub import print_voices
from speechkit.cli.flags import (
    READING_FLAGS,
    SAY_FLAGS,
    STANDARD_STREAM,
    Values,
    apply_model_flag,
    with_options,
)
from speechkit.cli.narration import LIMIT, Narration
from speechkit.cli.outputs import Outputs, Overwrite, named_file
from speechkit.cli.resuming import finish_journal, resumable
from speechkit.cli.speech_files import (
    ChapterFiles,
    Encoding,
    OneFile,
    SpeechOutput,
    StandardOutput,
)
from speechkit.cli.voices import CheckTranscript, RecordingLanguage, naming_transcript_flag
from speechkit.core.bridge import Stream
from speechkit.core.errors import InvalidRequestError
from speechkit.core.option_values import ClonedVoice
from speechkit.core.options import CAPTION_FORMATS, SpeechOptions
from speechkit.core.settings import Settings
from speechkit.core.speech import OUTPUT_RATE
from speechkit.core.tags import Tags
from speechkit.core.warnings import has_loss
from speechkit.core.writer import is_device
from speechkit.dub.result import Dub
from speechkit.kit import SpeechKit
from speechkit.runtime.fingerprints import named_files
from speechkit.speak.mode import SpeakMode
from speechkit.speak.result import SpeechReport, SpokenPart
from speechkit.speak.script import Mark
from speechkit.text.encoding import decode_text
from speechkit.voices.enroll import refusing

BOOK_LOUDNESS = -18
"""Spoken-word services ask for this many LUFS."""
RESUMABLE_ABOVE_CHARACTERS = 2000
"""A text that is not in a file can be resumed only if it is longer."""
BOOKS = "Books"


@with_options(SpeechOptions, "How to speak", settings=[*SAY_FLAGS, *READING_FLAGS])
def say(
    text: Annotated[str | None, Argument(help="The text. Without it, standard input.")] = None,
    output: Annotated[
        Path, Option("--output", "-o", help="The audio file, or - for standard output.")
    ] = Path("speech.wav"),
    file: Annotated[
        Path | None, Option("--file", "-f", help="An EPUB, HTML, Markdown, text or subtitle file.")
    ] = None,
    encoding: Annotated[str | None, Option(help="Of the file, if it is not Unicode.")] = None,
    format: Annotated[
        str | None, Option(help=f"{', '.join(FORMATS)}. By default, the output's suffix.")
    ] = None,
    bit_rate: Annotated[str | None, Option(help="In kbit/s, such as 64.")] = None,
    features: Annotated[Path | None, Option(help="A voice that `enroll` wrote.")] = None,
    reference_audio: Annotated[Path | None, Option(help="A recording to clone.")] = None,
    reference_text: Annotated[
        str | None, Option(help="What it says. By default, transcribed.")
    ] = None,
    reference_language: RecordingLanguage = None,
    check_transcript: CheckTranscript = True,
    method: Annotated[str, Option(help="How to clone it: m1 or m2.")] = "m2",
    timestamps: Annotated[
        Path | None, Option(help="Write the words' times to this .json, .srt or .vtt file.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only print the words that would reach the voice.")
    ] = False,
    overwrite: Overwrite = False,
    split_chapters: Annotated[
        bool, Option("--split-chapters", help="Write a file for each.", rich_help_panel=BOOKS)
    ] = False,
    title: Annotated[str | None, Option(help="In place of its own.", rich_help_panel=BOOKS)] = None,
    author: Annotated[
        str | None, Option(help="In place of its own.", rich_help_panel=BOOKS)
    ] = None,
    cover: Annotated[Path | None, Option(help="A picture.", rich_help_panel=BOOKS)] = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Make every part again.", rich_help_panel=BOOKS)
    ] = False,
    no_loudness: Annotated[
        bool,
        Option(
            "--no-loudness", help=f"Do not bring it to {BOOK_LOUDNESS} LUFS.", rich_help_panel=BOOKS
        ),
    ] = False,
    *,
    settings: Values,
    options: Values,
) -> None:
    """Speak a text of any length, or a whole book, into an audio file."""
    if sum(choice is not None for choice in (options["voice"], features, reference_audio)) > 1:
        raise InvalidRequestError("Give only one of --voice, --features and --reference-audio.")
    if reference_text is not None and reference_audio is None:
        raise InvalidRequestError("--reference-text needs --reference-audio.")
    if timestamps and timestamps.suffix.lower()[1:] not in CAPTION_FORMATS:
        raise InvalidRequestError("--timestamps must name a .json, .srt or .vtt file.")
    if piped := named_file(output) is None:
        output = Path(STANDARD_STREAM)
    if split_chapters and piped:
        raise InvalidRequestError("--split-chapters needs a file's name, as in -o book.mp3.")
    is_book = file is not None and str(file) != STANDARD_STREAM and not piped
    if is_book and options["loudness"] is None and not no_loudness:
        options["loudness"] = BOOK_LOUDNESS
    apply_model_flag("tts_model", settings, options)
    # Whatever is wrong with these is refused before a model loads.
    speech = SpeechOptions.of(options | {"timestamps": timestamps is not None})
    narration = Narration.read(text, file, encoding, speech, loaded := Settings.load(**settings))
    if split_chapters and isinstance(narration.source, Dub):
        raise InvalidRequestError("Subtitles have no chapters for --split-chapters.")
    is_from_stdin = text in (None, STANDARD_STREAM) and str(file or "-") == STANDARD_STREAM
    inputs = [sys.stdin if is_from_stdin else file, features, reference_audio, cover]
    outputs = Outputs([*inputs, *named_files(loaded)], overwrite)
    if dry_run:
        outputs.claim_standard_output()
        _print_words(narration, speech, loaded)
        raise Exit(EXIT_CUT if has_loss(narration.warnings) else 0)
    tags = narration.tags(title, author, cover)
    output = _in_its_folder(output, file, format) if split_chapters else output
    coding = _encoding(output, format, bit_rate)
    sink: SpeechOutput
    if split_chapters:
        titles = narration.chapter_titles
        sink = ChapterFiles(outputs, coding, timestamps, output, tags or Tags(), titles)
    elif piped:
        sink = StandardOutput(outputs, coding, timestamps)
    else:
        sink = OneFile(outputs, coding, timestamps, output, tags)
    warn(notes := [*narration.warnings, *_lost_tags(coding, tags, split_chapters, piped)])
    is_long = is_book or narration.characters > RESUMABLE_ABOVE_CHARACTERS
    is_resumable = is_long and not piped and not is_device(output)
    with (
        SpeechKit(loaded) as kit,
        resumable(output, kit, fresh, is_book) if is_resumable else nullcontext() as journal,
    ):
        if journal:
            sink.resume_from(journal, str(file.resolve() if file and is_book else narration.source))
        with sink:
            reference = (reference_text, reference_audio)
            languages = (reference_language, speech.language)
            if cloned := _cloned_voice(
                kit, features, reference, languages, method, check_transcript
            ):
                speech = replace(speech, voice=cloned)
                notes += cloned.warnings
            if isinstance(timed := narration.source, Dub):
                report = _speak_at_times(kit, timed, speech, sink)
            else:
                report = _speak(kit, narration, speech, sink)
            _print_review(report)
        report.warnings.add(*notes)
        if has_loss(notes):
            report.finish_reason = "length"
        sink.write_captions(report)
        is_whole = report.finish_reason == "stop" and report.passed is not False
        if journal:
            finish_journal(journal, is_whole)
    if not is_whole:
        raise Exit(EXIT_CUT)


def _speak(
    kit: SpeechKit, narration: Narration, options: SpeechOptions, sink: SpeechOutput
) -> SpeechReport:
    has_chapters = isinstance(sink, ChapterFiles) or len(narration.chapter_titles) > 1
    report, done, total = SpeechReport(), 0, narration.characters
    mode = SpeakMode(is_live=isinstance(sink, StandardOutput), limit=LIMIT)
    source = kit.runtime.speech.stream(
        narration.script(options, has_chapters), report, mode, sink.journal
    )
    with Stream(kit.bridge, source) as stream, progress_bar("Speaking") as show:
        for item in stream:
            if isinstance(item, SpokenPart):
                done += len(item.text)
                show(report.progress if isinstance(narration.source, str) else done / total)
            elif isinstance(item, Mark):
                sink.start_chapter(item.label or "")
            else:
                sink.write(item)
    return report


def _speak_at_times(
    kit: SpeechKit, timed: Dub, options: SpeechOptions, sink: SpeechOutput
) -> SpeechReport:
    source = kit.runtime.read_at_times(timed, options, report := SpeechReport(), sink.journal)
    with Stream(kit.bridge, source) as stream, progress_bar("Speaking") as show:
        for samples in stream:
            sink.write(samples)
            show(timed.progress)
    if any(timed.voices):
        print_voices(timed)
    return report


def _print_words(narration: Narration, options: SpeechOptions, settings: Settings) -> None:
    report = SpeechReport()
    with exclusive_output() as send, SpeechKit(settings) as kit:
        words = kit.runtime.speech.words(
            narration.script(options, has_chapters=False), report, SpeakMode(limit=LIMIT)
        )
        with Stream(kit.bridge, words) as lines:
            for line in lines:
                send(f"{line}\n".encode())
    warn([*narration.warnings, *report.warnings])


def _print_review(report: SpeechReport) -> None:
    for part in report.checked_parts:
        if check := part.check:
            score = "words not checked" if check.score is None else f"score {check.score:.2f}"
            console.print(
                f"{part.start:7.1f} s  {score}  tries {check.tries}", shorten(part.text, 50)
            )
    warn(report.warnings)


def _encoding(output: Path, format: str | None, bit_rate: str | None) -> Encoding:
    format = format or ("wav" if str(output) == STANDARD_STREAM else format_for_path(output))
    bits = None
    if bit_rate is not None:
        if not (digits := bit_rate.lower().removesuffix("bps").removesuffix("k")).isdecimal():
            raise InvalidRequestError("--bit-rate must be in kbit/s, such as 64.")
        bits = int(digits) * (1000 if len(digits) < 5 else 1)
    check_format(format, OUTPUT_RATE, bits)
    return Encoding(format, bits)


def _lost_tags(coding: Encoding, tags: Tags | None, is_split: bool, piped: bool) -> list[str]:
    if (
        tags is None
        or (coding.format in HOLD_CHAPTERS and not piped)
        or (is_split and not tags.cover)
    ):
        return []
    return ["Only an .m4b or an .mp3 file holds chapters and a cover."]


def _in_its_folder(folder: Path, file: Path | None, format: str | None) -> Path:
    """An output with no audio suffix is the folder for the chapters' files."""
    if any(folder.suffix.lower() in each.suffixes for each in FORMATS.values()):
        return folder
    check_format(format := format or "mp3", OUTPUT_RATE)
    folder.mkdir(exist_ok=True)
    return folder / f"{file.stem if file else 'speech'}{FORMATS[format].suffixes[0]}"


def _cloned_voice(
    kit: SpeechKit,
    features: Path | None,
    reference: tuple[str | None, Path | None],
    languages: tuple[str | None, str | None],
    method: Any,
    check_transcript: bool,
) -> ClonedVoice | None:
    """`languages` are the recording's, and that of the text to speak."""
    text, audio = reference
    if features is not None:
        return kit.import_features(decode_text(features.read_bytes(), str(features)))
    if audio is None:
        return None
    with naming_transcript_flag():
        pair = (text.strip() if text else None, audio)
        enroll = kit.runtime.enroller.enroll_for_caller
        voice = kit.bridge.call(enroll([pair], method, refusing(check_transcript), *languages))
    if not text:
        console.print(f"Heard in {audio}: {voice.texts[0]}")
    warn(voice.warnings)
    return voice
