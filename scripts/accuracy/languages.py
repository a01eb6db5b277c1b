"""How much speech gets the right language, in recordings of one language and of several.

    python -m scripts.accuracy.languages CORPUS... [--model ID] [--engine NAME] [--count 20]

Each CORPUS holds clips and a manifest.jsonl with `file` and `language`. The clips lose their
silent ends, and are joined with 0.3 s between them. Every other clip of a mixed recording is
English. Speech in a language that the model supports poorly is right if it is taken for any such.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from scripts.accuracy.thresholds import add_set_flag, changed
from scripts.test_data.corpus import Clip, joined, read_clips, trimmed
from scripts.test_models.stand_ins import default_recognizer
from speechkit import SpeechKit, Transcript
from speechkit.audio.write.encode import encode
from speechkit.core.thresholds import LanguageThresholds
from speechkit.core.transcript import RECOGNITION_RATE as RATE

GAP_SECONDS = 0.3
CLIPS_EACH = 4


def transcribe(kit: SpeechKit, row: Sequence[Clip], language: str | None = None) -> Transcript:
    audio = encode(joined([clip.samples for clip in row], GAP_SECONDS), RATE, "wav")
    return kit.transcribe(audio, language=language)


def milliseconds_by_outcome(
    row: Sequence[Clip], transcript: Transcript, supported: Sequence[str]
) -> Counter[bool]:
    """The time of segments that are in the right language, and of those that are not."""
    times: Counter[bool] = Counter()
    start = 0.0
    for clip in row:
        end = start + len(clip.samples) / RATE
        for segment in transcript.segments:
            both_unsupported = clip.language not in supported and segment.language not in supported
            overlap = max(0, min(end, segment.end) - max(start, segment.start))
            times[segment.language == clip.language or both_unsupported] += round(1000 * overlap)
        start = end + GAP_SECONDS
    return times


def says_foreign(transcript: Transcript) -> bool:
    return any("sounds like" in warning for warning in transcript.warnings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="+")
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--engine", default="ctranslate2")
    parser.add_argument("--count", type=int, default=20, help="of the mixed recordings")
    add_set_flag(parser, LanguageThresholds)
    given = parser.parse_args()
    draw = np.random.default_rng(0)
    clips = [clip._replace(samples=trimmed(clip.samples)) for clip in read_clips(*given.corpus)]
    clips = [clips[index] for index in draw.permutation(len(clips))]
    by_language = {c.language: [d for d in clips if d.language == c.language] for c in clips}
    plain = [
        own[first : first + CLIPS_EACH]
        for own in by_language.values()
        for first in range(0, min(len(own), given.count * CLIPS_EACH // 2), CLIPS_EACH)
    ]
    pools = [by_language["en"], [clip for clip in clips if clip.language != "en"]]
    mixed = [
        [(pool := pools[(number + n) % 2])[draw.integers(len(pool))] for n in range(3)]
        for number in range(given.count)
    ]
    with SpeechKit(asr_model=given.model, asr_engine=given.engine) as kit:
        recognizer = default_recognizer(kit)
        thresholds = changed(recognizer.abilities.language_thresholds, given)
        recognizer.abilities = replace(recognizer.abilities, language_thresholds=thresholds)
        supported = recognizer.abilities.supported_languages or ()
        for name, rows in (("One language", plain), ("Mixed", mixed)):
            total: Counter[bool] = Counter()
            changing = warned = 0
            for row in rows:
                transcript = transcribe(kit, row)
                total += (own := milliseconds_by_outcome(row, transcript, supported))
                changing += len(transcript.languages) > 1
                warned += (is_warned := says_foreign(transcribe(kit, row, row[0].language)))
                if own[False] > 500 or is_warned != (rows is mixed):
                    heard = [f"{each.language} {each.start:.1f}" for each in transcript.segments]
                    said = [f"{clip.language} {len(clip.samples) / RATE:.1f}" for clip in row]
                    print(f"  {said} was heard as {heard}; warned: {is_warned}", flush=True)
            print(
                f"{name}: {100 * total[True] / total.total():.1f}% of speech right. Of "
                f"{len(rows)} recordings, {changing} got several languages, and {warned} a "
                "warning when the first was given."
            )


if __name__ == "__main__":
    main()
